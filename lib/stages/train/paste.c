#include "stages/train/paste.h"

#include "geom/iou.h"
#include "models/detector/example.h"

#include <math.h>

/* In metres. */
static const float ABOVE_FLOOR = 0.1F; /* the scene keeps its points below this */
static const float FLOOR_REACH = 1;    /* from a point of the scene to the centre of an object on the floor */
static const float HEIGHT_REACH = 0.3F; /* from a raised object's old height to its new one */
static const float PATCH_RADIUS_MIN = 0.1F, PATCH_HALF_HEIGHT = 0.08F;
static const float FLATNESS = 0.02F; /* the deviation of a support's points from their plane */
static const float CLEARANCE = 0.01F, SUNK_IN_WALL = 0.02F;

static const float PATCH_SHARE = 0.4F; /* of the object's size: how far its support must reach */
/* A patch of wall must have this variance, along and upwards, in units of its reach squared. */
static const float WALL_SPREAD = 0.15F, WALL_RISE = 0.2F;
static const float RAISED_SCALE = 0.15F;
static const float IN_THE_WAY = 0.2F;  /* on the floor: most scene points removed per pasted point */
static const float RAISED_IOU = 0.05F; /* the most with another object, such as the one that it rests on */

enum {
    FLOOR_TRIES = 8,
    RAISED_TRIES = 16,
    HEIGHT_TRIES = 64,
    PROBE_STRIDE = 16,
    PATCH_STRIDE = 4,
    PATCH_POINTS_MIN = 6
};

/* The points around a place. */
typedef struct {
    float mean[3], variance[3], covariance_xy;
} Patch;

/* The yaw changes by as much as the piece's bearing from the origin, so that in a single frame its visible
 * side still faces the camera. */
static OvMove face_origin(const OvBox *box, const float place[2], OvRandom *random)
{
    const gboolean mirror = ov_random_chance(random, 0.5);

    return (OvMove){.mirror = mirror,
                    .yaw = atan2f(place[1], place[0]) - atan2f(box->y, mirror ? -box->x : box->x),
                    .scale = 1};
}

/* Completes the move, which then takes the box's centre to `centre`. */
static void move_to(OvMove *move, const OvBox *box, const float centre[3], gboolean axis_aligned)
{
    if (axis_aligned)
        move->yaw = roundf(move->yaw / (float)G_PI_2) * (float)G_PI_2;

    const OvBox turned = ov_move_box(move, box, axis_aligned);

    move->shift[0] = centre[0] - turned.x;
    move->shift[1] = centre[1] - turned.y;
    move->shift[2] = centre[2] - turned.z;
}

static const float *any_point(const OvExample *example, OvRandom *random)
{
    return example->xyz[ov_random_below(random, (size_t)example->n_points)];
}

static gboolean place_on_floor(OvMove *move, float centre[3], const OvExample *example, const OvPiece *piece,
                               OvRandom *random)
{
    const float *near = any_point(example, random);

    for (int k = 0; k < 2; k++)
        centre[k] = near[k] + ov_random_within(random, FLOOR_REACH);
    centre[2] = piece->object.box.z - piece->cloud.floor_z + example->floor_z;
    *move = face_origin(&piece->object.box, centre, random);
    return TRUE;
}

/* The patch in an upright cylinder around a random point at about this height; FALSE if it has few points. */
static gboolean draw_patch(Patch *patch, const OvExample *example, float z, float radius, float half_height,
                           OvRandom *random)
{
    const float *at = any_point(example, random);
    int count = 0;

    for (int attempt = 1; fabsf(at[2] - z) > HEIGHT_REACH; attempt++) {
        if (attempt == HEIGHT_TRIES)
            return FALSE;
        at = any_point(example, random);
    }
    *patch = (Patch){0};
    for (int i = 0; i < example->n_points; i += PATCH_STRIDE) {
        const float *p = example->xyz[i], d[3] = {p[0] - at[0], p[1] - at[1], p[2] - at[2]};

        if (d[0] * d[0] + d[1] * d[1] >= radius * radius || fabsf(d[2]) >= half_height)
            continue;
        count++;
        patch->covariance_xy += d[0] * d[1];
        for (int k = 0; k < 3; k++) {
            patch->mean[k] += d[k];
            patch->variance[k] += d[k] * d[k];
        }
    }
    if (count < PATCH_POINTS_MIN)
        return FALSE;

    const float n = (float)count;

    patch->covariance_xy = (patch->covariance_xy - patch->mean[0] * patch->mean[1] / n) / n;
    for (int k = 0; k < 3; k++) {
        patch->variance[k] = (patch->variance[k] - patch->mean[k] * patch->mean[k] / n) / n;
        patch->mean[k] = at[k] + patch->mean[k] / n;
    }
    return TRUE;
}

static float patch_radius(const OvBox *box)
{
    return MAX(PATCH_SHARE * MAX(box->l, box->w), PATCH_RADIUS_MIN);
}

static gboolean place_on_furniture(OvMove *move, float centre[3], const OvExample *example,
                                   const OvPiece *piece, OvRandom *random)
{
    const OvBox *box = &piece->object.box;
    const float bottom = box->z - box->h / 2 - piece->cloud.floor_z + example->floor_z;
    Patch patch;

    if (!draw_patch(&patch, example, bottom, patch_radius(box), PATCH_HALF_HEIGHT, random) ||
        patch.variance[2] > FLATNESS * FLATNESS)
        return FALSE;
    *move = face_origin(box, patch.mean, random);
    move->scale += ov_random_within(random, RAISED_SCALE);
    memcpy(centre, patch.mean, sizeof patch.mean);
    centre[2] += move->scale * box->h / 2 + CLEARANCE;
    return TRUE;
}

/* On the side of the wall that faces the origin. */
static gboolean place_on_wall(OvMove *move, float centre[3], const OvExample *example, const OvPiece *piece,
                              OvRandom *random)
{
    const OvBox *box = &piece->object.box;
    const float radius = patch_radius(box), half_height = PATCH_SHARE * box->h;
    Patch patch;

    if (!draw_patch(&patch, example, box->z - piece->cloud.floor_z + example->floor_z, radius, half_height,
                    random))
        return FALSE;

    /* The smaller eigenvalue and the longer axis of the patch's covariance, as seen from above. */
    const float spread = patch.variance[0] + patch.variance[1],
                excess = patch.variance[0] - patch.variance[1];
    const float across = spread / 2 - hypotf(excess / 2, patch.covariance_xy);
    const float wall_yaw = atan2f(2 * patch.covariance_xy, excess) / 2;

    if (across > FLATNESS * FLATNESS || spread < WALL_SPREAD * radius * radius ||
        patch.variance[2] < WALL_RISE * half_height * half_height)
        return FALSE;
    *move = face_origin(box, patch.mean, random);
    move->scale += ov_random_within(random, RAISED_SCALE);

    const OvBox turned = ov_move_box(move, box, FALSE);
    const float normal[2] = {-sinf(wall_yaw), cosf(wall_yaw)};
    const float out = copysignf(MAX(MIN(turned.l, turned.w) / 2 - SUNK_IN_WALL, 0),
                                -(normal[0] * patch.mean[0] + normal[1] * patch.mean[1]));

    move->yaw += remainderf(wall_yaw - turned.yaw - (turned.l < turned.w ? (float)G_PI_2 : 0), (float)G_PI);
    memcpy(centre, patch.mean, sizeof patch.mean);
    for (int k = 0; k < 2; k++)
        centre[k] += out * normal[k];
    return TRUE;
}

static gboolean displaces(const OvExample *example, const OvBox *box, int point)
{
    const float *p = example->xyz[point], dx = p[0] - box->x, dy = p[1] - box->y;

    return 4 * (dx * dx + dy * dy) <= box->l * box->l + box->w * box->w &&
           p[2] > example->floor_z + ABOVE_FLOOR && ov_box_contains(box, p, 0);
}

static gboolean has_room(const OvExample *example, const OvBox *box, const OvPiece *piece)
{
    const gboolean raised = piece->rests != OV_RESTS_FLOOR;
    int in_the_way = 0;

    for (int i = 0; i < example->n_objects; i++)
        if (ov_box_iou(box, &example->objects[i].box) > (raised ? RAISED_IOU : 0))
            return FALSE;
    for (int i = 0; !raised && i < example->n_points; i += PROBE_STRIDE)
        in_the_way += displaces(example, box, i) * PROBE_STRIDE;
    return (float)in_the_way <= IN_THE_WAY * (float)piece->cloud.n_points;
}

static gboolean insert(OvExample *example, const OvDatasetCache *dataset, const OvPiece *piece,
                       const OvMove *move, const OvBox *box, GError **error)
{
    int kept = example->n_points;

    for (int i = kept - 1; i >= 0; i--)
        if (displaces(example, box, i))
            ov_example_set_point(example, i, example, --kept);
    example->n_points = kept;
    if (!ov_dataset_cache_append(example, dataset, &piece->cloud, error))
        return FALSE;
    ov_move_points(move, example->xyz + kept, (size_t)piece->cloud.n_points);
    example->objects = g_renew(OvObject, example->objects, (size_t)example->n_objects + 1);
    example->objects[example->n_objects] = piece->object;
    example->objects[example->n_objects++].box = *box;
    /* Its prototype is unknown, so the zero-shot head ignores it (weight 0). */
    example->things = g_renew(OvObject, example->things, (size_t)example->n_things + 1);
    example->things[example->n_things++] = (OvObject){.box = *box};
    return TRUE;
}

static gboolean paste_one(OvExample *example, const OvDatasetCache *dataset, const GPtrArray *classes,
                          gboolean axis_aligned, OvRandom *random, GError **error)
{
    const GArray *pieces = classes->pdata[ov_random_below(random, classes->len)];
    const OvPiece *piece = &g_array_index(pieces, OvPiece, ov_random_below(random, pieces->len));
    const gboolean on_floor = piece->rests == OV_RESTS_FLOOR, on_wall = piece->rests == OV_RESTS_WALL;

    for (int attempt = 0; attempt < (on_floor ? FLOOR_TRIES : RAISED_TRIES); attempt++) {
        OvMove move;
        float centre[3];

        if (!(on_floor  ? place_on_floor
              : on_wall ? place_on_wall
                        : place_on_furniture)(&move, centre, example, piece, random))
            continue;
        move_to(&move, &piece->object.box, centre, axis_aligned);

        const OvBox box = ov_move_box(&move, &piece->object.box, axis_aligned);

        if (has_room(example, &box, piece))
            return insert(example, dataset, piece, &move, &box, error);
    }
    return TRUE;
}

gboolean ov_paste(OvExample *example, const OvDatasetCache *dataset, const OvTrainOptions *options,
                  OvRandom *random, GError **error)
{
    const double wanted[] = {options->recipe.paste, options->recipe.paste_raised};

    for (size_t raised = 0; raised < G_N_ELEMENTS(wanted); raised++) {
        const GPtrArray *classes = dataset->pieces[raised];
        const int count = (int)wanted[raised] + ov_random_chance(random, fmod(wanted[raised], 1));

        for (int i = 0; i < count && classes->len > 0 && example->n_points > 0; i++)
            if (!paste_one(example, dataset, classes, options->net.axis_aligned, random, error))
                return FALSE;
    }
    return TRUE;
}
