#include "stages/synth/room.h"

#include "geom/iou.h"

#include <math.h>

#define PLACEMENT_TRIES 40
#define SIZE_SPREAD 0.15F /* each side differs from the typical one by up to this fraction */
#define CLEARANCE 0.06F   /* metres kept between neighbours */
#define QUARTER_TURN ((float)G_PI_2)
#define NO_HOST OV_KIND_COUNT

typedef enum { AT_WALL, IN_OPEN, ON_WALL, BESIDE, FACING, BEFORE, ON_TOP } Placement;

/* A request for between `least` and `most` objects. Those for which there is no space are left out. */
typedef struct {
    OvKindId kind;
    int least, most;
    Placement placement;
    OvKindId host;
} Request;

/* clang-format off */
static const Request bedroom[] = {
    {OV_KIND_BED, 1, 1, AT_WALL, NO_HOST},          {OV_KIND_NIGHT_STAND, 1, 2, BESIDE, OV_KIND_BED},
    {OV_KIND_DRESSER, 1, 1, AT_WALL, NO_HOST},      {OV_KIND_DESK, 0, 1, AT_WALL, NO_HOST},
    {OV_KIND_CHAIR, 1, 1, BEFORE, OV_KIND_DESK},    {OV_KIND_BOOKSHELF, 0, 1, AT_WALL, NO_HOST},
    {OV_KIND_PLANT, 0, 1, AT_WALL, NO_HOST},        {OV_KIND_PILLOW, 1, 2, ON_TOP, OV_KIND_BED},
    {OV_KIND_LAMP, 1, 2, ON_TOP, OV_KIND_NIGHT_STAND}, {OV_KIND_LAPTOP, 1, 1, ON_TOP, OV_KIND_DESK},
    {OV_KIND_BOX, 0, 1, ON_TOP, OV_KIND_DRESSER},   {OV_KIND_TV, 0, 1, ON_WALL, NO_HOST},
    {OV_KIND_PICTURE, 1, 2, ON_WALL, NO_HOST},      {0}};
static const Request living_room[] = {
    {OV_KIND_SOFA, 1, 2, AT_WALL, NO_HOST},         {OV_KIND_COFFEE_TABLE, 1, 1, BEFORE, OV_KIND_SOFA},
    {OV_KIND_NIGHT_STAND, 0, 1, BESIDE, OV_KIND_SOFA}, {OV_KIND_CABINET, 1, 1, AT_WALL, NO_HOST},
    {OV_KIND_BOOKSHELF, 1, 2, AT_WALL, NO_HOST},    {OV_KIND_DRESSER, 0, 1, AT_WALL, NO_HOST},
    {OV_KIND_PLANT, 1, 2, AT_WALL, NO_HOST},        {OV_KIND_CHAIR, 1, 2, IN_OPEN, NO_HOST},
    {OV_KIND_STOOL, 0, 1, IN_OPEN, NO_HOST},        {OV_KIND_PILLOW, 0, 2, ON_TOP, OV_KIND_SOFA},
    {OV_KIND_LAMP, 1, 1, ON_TOP, OV_KIND_CABINET},  {OV_KIND_LAPTOP, 0, 1, ON_TOP, OV_KIND_COFFEE_TABLE},
    {OV_KIND_TV, 1, 1, ON_WALL, NO_HOST},           {OV_KIND_PICTURE, 1, 3, ON_WALL, NO_HOST}, {0}};
static const Request office[] = {
    {OV_KIND_DESK, 2, 3, AT_WALL, NO_HOST},         {OV_KIND_CHAIR, 2, 3, BEFORE, OV_KIND_DESK},
    {OV_KIND_TABLE, 0, 1, IN_OPEN, NO_HOST},        {OV_KIND_STOOL, 1, 2, FACING, OV_KIND_TABLE},
    {OV_KIND_BOOKSHELF, 1, 2, AT_WALL, NO_HOST},    {OV_KIND_CABINET, 1, 1, AT_WALL, NO_HOST},
    {OV_KIND_PLANT, 0, 1, AT_WALL, NO_HOST},        {OV_KIND_BOX, 0, 2, IN_OPEN, NO_HOST},
    {OV_KIND_MONITOR, 2, 3, ON_TOP, OV_KIND_DESK},  {OV_KIND_LAMP, 0, 2, ON_TOP, OV_KIND_DESK},
    {OV_KIND_LAPTOP, 1, 1, ON_TOP, OV_KIND_TABLE},  {OV_KIND_WHITEBOARD, 1, 1, ON_WALL, NO_HOST},
    {OV_KIND_PICTURE, 0, 1, ON_WALL, NO_HOST},      {0}};
static const Request kitchen[] = {
    {OV_KIND_TABLE, 1, 1, IN_OPEN, NO_HOST},        {OV_KIND_CHAIR, 3, 5, FACING, OV_KIND_TABLE},
    {OV_KIND_FRIDGE, 1, 1, AT_WALL, NO_HOST},       {OV_KIND_CABINET, 2, 3, AT_WALL, NO_HOST},
    {OV_KIND_STOOL, 1, 2, BEFORE, OV_KIND_CABINET}, {OV_KIND_SOFA, 0, 1, AT_WALL, NO_HOST},
    {OV_KIND_PLANT, 0, 1, AT_WALL, NO_HOST},        {OV_KIND_BOX, 1, 2, ON_TOP, OV_KIND_CABINET},
    {OV_KIND_LAPTOP, 0, 1, ON_TOP, OV_KIND_TABLE},  {OV_KIND_WHITEBOARD, 0, 1, ON_WALL, NO_HOST},
    {OV_KIND_PICTURE, 1, 2, ON_WALL, NO_HOST},      {0}};

/* Two corners of the range of colours of each finish. Fabric and assorted parts sample each channel independently. */
static const float finish_colours[OV_FINISH_COUNT][2][3] = {
    [OV_FINISH_WOOD] = {{0.33F, 0.20F, 0.12F}, {0.72F, 0.55F, 0.36F}},
    [OV_FINISH_FABRIC] = {{0.22F, 0.28F, 0.28F}, {0.78F, 0.58F, 0.72F}},
    [OV_FINISH_WHITE] = {{0.90F, 0.89F, 0.85F}, {0.98F, 0.98F, 0.98F}},
    [OV_FINISH_METAL] = {{0.50F, 0.51F, 0.54F}, {0.74F, 0.75F, 0.77F}},
    [OV_FINISH_BLACK] = {{0.07F, 0.07F, 0.08F}, {0.16F, 0.16F, 0.17F}},
    [OV_FINISH_SCREEN] = {{0.10F, 0.14F, 0.22F}, {0.25F, 0.45F, 0.68F}},
    [OV_FINISH_CARD] = {{0.62F, 0.42F, 0.26F}, {0.80F, 0.64F, 0.42F}},
    [OV_FINISH_LEAF] = {{0.14F, 0.38F, 0.16F}, {0.36F, 0.60F, 0.24F}},
    [OV_FINISH_ASSORTED] = {{0.15F, 0.20F, 0.15F}, {0.90F, 0.75F, 0.80F}}};
/* clang-format on */

static const Request *const styles[] = {bedroom, living_room, office, kitchen};

static void draw_colour(float colour[3], OvFinish finish, OvRandom *random)
{
    const gboolean any_hue = finish == OV_FINISH_FABRIC || finish == OV_FINISH_ASSORTED;
    const float(*range)[3] = finish_colours[finish];
    const float shade = ov_random_between(random, 0, 1);

    for (int c = 0; c < 3; c++)
        colour[c] =
            range[0][c] + (any_hue ? ov_random_between(random, 0, 1) : shade) * (range[1][c] - range[0][c]);
}

static float either_way(OvRandom *random, float limit)
{
    return ov_random_between(random, -limit, limit);
}

/* Puts the box at (x, y) in the frame of `anchor`, turned by `turn` from it. */
static void put(OvBox *box, const OvBox *anchor, float x, float y, float turn)
{
    const float c = cosf(anchor->yaw), s = sinf(anchor->yaw);

    box->x = anchor->x + c * x - s * y;
    box->y = anchor->y + s * x + c * y;
    box->yaw = anchor->yaw + turn;
}

/* The same cuboid, described from a random one of its four sides. */
static OvBox from_any_side(OvBox box, OvRandom *random)
{
    const int side = (int)ov_random_below(random, 4);

    return (OvBox){box.x,
                   box.y,
                   box.z,
                   side % 2 ? box.w : box.l,
                   side % 2 ? box.l : box.w,
                   box.h,
                   box.yaw + (float)side * QUARTER_TURN};
}

static void place_in_room(OvBox *box, Placement placement, const OvRoom *room, OvRandom *random)
{
    const OvBox walls = from_any_side((OvBox){.l = room->size[0], .w = room->size[1]}, random);

    if (placement == IN_OPEN) {
        const float x = either_way(random, 0.22F * walls.l), y = either_way(random, 0.22F * walls.w);

        put(box, &walls, x, y, either_way(random, box->l > 1 ? 0.15F : 0.8F));
        return;
    }
    const float gap = placement == ON_WALL ? 0 : ov_random_between(random, 0.01F, 0.08F);

    put(box, &walls, either_way(random, (walls.l - box->l) / 2), (walls.w - box->w) / 2 - gap, 0);
    if (placement == ON_WALL)
        box->z = ov_random_between(random, 1.35F, 1.6F);
}

static void place_by_host(OvBox *box, const Request *request, const OvObject *host, OvRandom *random)
{
    const OvBox by = request->placement == FACING ? from_any_side(host->box, random) : host->box;
    const float along = either_way(random, fmaxf(0, by.l - box->l) / 2);
    const float turn = either_way(random, 0.4F), slack = ov_random_between(random, 0, 1);

    if (request->placement == BESIDE) {
        put(box, &by, copysignf((by.l + box->l) / 2 + 0.04F + 0.1F * slack, turn), (by.w - box->w) / 2, 0);
    } else if (request->placement == ON_TOP) {
        /* Towards the back of hard surfaces; clear of the arms and back of soft ones. */
        const float surface = ov_kinds[host->kind].surface, free_depth = fmaxf(0, by.w - box->w) / 2;
        const float back = host->kind == OV_KIND_SOFA ? -0.7F : 0.5F + 0.3F * slack;

        put(box, &by, 0.7F * along, back * free_depth, turn / 2);
        box->z += by.h * surface;
    } else if (request->kind == OV_KIND_COFFEE_TABLE) {
        put(box, &by, along / 2, -(by.w + box->w) / 2 - 0.35F - 0.2F * slack, turn / 4);
    } else { /* a seat, drawn up to its host or pushed a little under it */
        put(box, &by, along,
            -(by.w + box->w) / 2 - 0.3F * slack + (request->kind == OV_KIND_CHAIR ? 0.1F : -0.05F),
            (float)G_PI + turn);
    }
}

static gboolean is_free(const OvRoom *room, const OvBox *box, const OvObject *host)
{
    const float c = fabsf(cosf(box->yaw)), s = fabsf(sinf(box->yaw)), rounding = 1e-3F;
    OvBox padded = *box;

    if (2 * fabsf(box->x) + c * box->l + s * box->w > room->size[0] + rounding ||
        2 * fabsf(box->y) + s * box->l + c * box->w > room->size[1] + rounding)
        return FALSE;
    padded.l += 2 * CLEARANCE;
    padded.w += 4 * CLEARANCE;
    for (const OvObject *other = room->objects; other < room->objects + room->object_count; other++)
        if (other != host && ov_box_iou(&padded, &other->box) > 0)
            return FALSE;
    return TRUE;
}

static const OvObject *draw_host(const OvRoom *room, OvKindId kind, OvRandom *random)
{
    const OvObject *host = NULL;
    unsigned seen = 0;

    for (int i = 0; i < room->object_count; i++)
        if (room->objects[i].kind == kind && ov_random_below(random, ++seen) == 0)
            host = &room->objects[i];
    return host;
}

static void add_object(OvRoom *room, const Request *request, OvRandom *random)
{
    float size[3];

    for (int axis = 0; axis < 3; axis++)
        size[axis] = ov_kinds[request->kind].size[axis] * (1 + either_way(random, SIZE_SPREAD));
    for (int try = 0; try < PLACEMENT_TRIES && room->object_count < OV_ROOM_MAX_OBJECTS; try++) {
        const OvObject *host = draw_host(room, request->host, random);
        OvBox box = {.z = size[2] / 2, .l = size[0], .w = size[1], .h = size[2]};

        if (request->host == NO_HOST)
            place_in_room(&box, request->placement, room, random);
        else if (host)
            place_by_host(&box, request, host, random);
        else
            return;
        if (is_free(room, &box, host)) {
            room->objects[room->object_count++] = (OvObject){request->kind, box};
            return;
        }
    }
}

/* One copy of a part, in the room's frame. */
static OvBox part_box(const OvBox *whole, const OvPartPlan *plan, int copy)
{
    OvBox box = {.l = plan->size[0] * whole->l, .w = plan->size[1] * whole->w, .h = plan->size[2] * whole->h};
    float centre[3];

    for (int axis = 0; axis < 3; copy /= plan->copies[axis++]) {
        const float first = plan->from[axis] + plan->size[axis] / 2 - 0.5F;
        const int gaps = MAX(1, plan->copies[axis] - 1);

        centre[axis] = first * (1 - 2 * (float)(copy % plan->copies[axis]) / (float)gaps);
    }
    put(&box, whole, centre[0] * whole->l, centre[1] * whole->w, 0);
    box.z = whole->z + centre[2] * whole->h;
    return box;
}

static void add_parts(OvRoom *room, int object, OvRandom *random)
{
    const OvPartPlan *plans = ov_kinds[room->objects[object].kind].parts;
    float colours[OV_FINISH_COUNT][3];

    for (OvFinish finish = 0; finish < OV_FINISH_COUNT; finish++)
        draw_colour(colours[finish], finish, random);
    for (int c = 0; c < 3; c++)
        colours[OV_FINISH_PANEL][c] = 1.22F * colours[OV_FINISH_WOOD][c];
    for (const OvPartPlan *plan = plans; plan < plans + OV_KIND_MAX_PARTS; plan++)
        for (int copy = 0; copy < plan->copies[0] * plan->copies[1] * plan->copies[2]; copy++) {
            OvPart part = {plan->shape, part_box(&room->objects[object].box, plan, copy), {0}, object};

            if (plan->finish == OV_FINISH_ASSORTED)
                draw_colour(colours[OV_FINISH_ASSORTED], OV_FINISH_ASSORTED, random);
            memcpy(part.colour, colours[plan->finish], sizeof part.colour);
            g_array_append_val(room->parts, part);
        }
}

OvRoom *ov_room_draw(unsigned style, OvRandom *random)
{
    OvRoom *room = g_new0(OvRoom, 1);

    room->size[0] = ov_random_between(random, 4.2F, 6.2F);
    room->size[1] = ov_random_between(random, 3.8F, 5.2F);
    room->size[2] = ov_random_between(random, 2.4F, 2.9F);
    for (int c = 0; c < 3; c++)
        room->wall_colour[c] = ov_random_between(random, 0.80F, 0.88F) - 0.025F * (float)c;
    draw_colour(room->floor_colour, ov_random_below(random, 3) ? OV_FINISH_CARD : OV_FINISH_METAL, random);
    for (const Request *request = styles[style % G_N_ELEMENTS(styles)]; request->most > 0; request++)
        for (int n = request->least +
                     (int)ov_random_below(random, (unsigned)(request->most - request->least + 1));
             n > 0; n--)
            add_object(room, request, random);
    room->parts = g_array_new(FALSE, FALSE, sizeof(OvPart));
    for (int object = 0; object < room->object_count; object++)
        add_parts(room, object, random);
    return room;
}

void ov_room_free(OvRoom *room)
{
    g_array_unref(room->parts);
    g_free(room);
}
