#include "stages/train/augment.h"

#include "base/random.h"
#include "geom/iou.h"
#include "models/detector/example.h"

#include <math.h>

static const float SHIFT = 0.32F;       /* metres: covers every offset from the coarsest voxel grid */
static const float FLOOR_NOISE = 0.03F; /* metres: the floor's height is only estimated */
static const float STRETCH = 0.5F;      /* share of --scale: a further scaling of z alone */
static const float ABOVE_FLOOR = 0.1F;  /* metres: pasting keeps the scene's points below this */
static const float PASTE_REACH = 1;     /* metres from a point of the scene to a pasted object's centre */
static const float IN_THE_WAY = 0.2F;   /* most scene points removed per pasted point */

static const float CROP_AT_OBJECT = 0.75F, CROP_KEEPS = 0.5F;

enum { PASTE_TRIES = 8, PROBE_STRIDE = 16 };

static gboolean chance(OvRandom *random, double probability)
{
    return ov_random_unit(random) < probability;
}

static float either_side(OvRandom *random, double limit)
{
    return ov_random_between(random, (float)-limit, (float)limit);
}

/* Draws a transform that puts the piece on the scene's floor, near one of its points. The yaw changes by as
 * much as the piece's bearing from the origin, so that in a single frame its visible side still faces the
 * camera. */
static OvMove draw_place(const OvExample *example, const OvPiece *piece, gboolean axis_aligned,
                         OvRandom *random)
{
    const float *near = example->xyz[ov_random_below(random, (size_t)example->n_points)];
    const float x = near[0] + either_side(random, PASTE_REACH),
                y = near[1] + either_side(random, PASTE_REACH);
    OvMove move = {.mirror = chance(random, 0.5), .scale = 1};
    const OvBox *box = &piece->object.box;

    move.yaw = atan2f(y, x) - atan2f(box->y, move.mirror ? -box->x : box->x);
    if (axis_aligned)
        move.yaw = roundf(move.yaw / (float)G_PI_2) * (float)G_PI_2;

    const OvBox turned = ov_move_box(&move, box, axis_aligned);

    move.shift[0] = x - turned.x;
    move.shift[1] = y - turned.y;
    move.shift[2] = example->floor_z - piece->cloud.floor_z;
    return move;
}

static gboolean displaces(const OvExample *example, const OvBox *box, int point)
{
    const float *p = example->xyz[point], dx = p[0] - box->x, dy = p[1] - box->y;

    return 4 * (dx * dx + dy * dy) <= box->l * box->l + box->w * box->w &&
           p[2] > example->floor_z + ABOVE_FLOOR && ov_box_contains(box, p, 0);
}

static gboolean has_room(const OvExample *example, const OvBox *box, int points)
{
    int in_the_way = 0;

    for (int i = 0; i < example->n_objects; i++)
        if (ov_box_intersection(box, &example->objects[i].box) > 0)
            return FALSE;
    for (int i = 0; i < example->n_points; i += PROBE_STRIDE)
        in_the_way += displaces(example, box, i) * PROBE_STRIDE;
    return (float)in_the_way <= IN_THE_WAY * (float)points;
}

static gboolean insert(OvExample *example, const OvDatasetCache *dataset, const OvPiece *piece,
                       const OvMove *move, const OvBox *box, GError **error)
{
    int kept = 0;

    for (int i = 0; i < example->n_points; i++)
        if (!displaces(example, box, i))
            ov_example_set_point(example, kept++, example, i);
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

/* Class-balanced copy-paste: the class is drawn uniformly. Nothing is pasted if no free place is found.
 */
static gboolean paste(OvExample *example, const OvDatasetCache *dataset, gboolean axis_aligned,
                      OvRandom *random, GError **error)
{
    const GArray *pieces = dataset->pieces->pdata[ov_random_below(random, dataset->pieces->len)];
    const OvPiece *piece = &g_array_index(pieces, OvPiece, ov_random_below(random, pieces->len));

    for (int attempt = 0; attempt < PASTE_TRIES; attempt++) {
        const OvMove move = draw_place(example, piece, axis_aligned, random);
        const OvBox box = ov_move_box(&move, &piece->object.box, axis_aligned);

        if (has_room(example, &box, piece->cloud.n_points))
            return insert(example, dataset, piece, &move, &box, error);
    }
    return TRUE;
}

/* The share of a length `size` around `centre` that lies within `half` of `middle`. */
static float share_within(float centre, float size, float middle, float half)
{
    return MAX(MIN(centre + size / 2, middle + half) - MAX(centre - size / 2, middle - half), 0) / size;
}

/* Crops to a square, usually around an object, since walls cost as much as furniture and give no positives.
 * Objects that keep less than CROP_KEEPS of their footprint are ignored (weight 0). */
static void crop(OvExample *example, float side, OvRandom *random)
{
    const float *point = example->xyz[ov_random_below(random, (size_t)example->n_points)], half = side / 2;
    float x = point[0], y = point[1];
    int kept = 0;

    if (example->n_objects > 0 && chance(random, CROP_AT_OBJECT)) {
        const OvBox *box = &example->objects[ov_random_below(random, (size_t)example->n_objects)].box;

        x = box->x;
        y = box->y;
    }
    x += either_side(random, half / 2);
    y += either_side(random, half / 2);
    for (int i = 0; i < example->n_points; i++)
        if (fabsf(example->xyz[i][0] - x) < half && fabsf(example->xyz[i][1] - y) < half)
            ov_example_set_point(example, kept++, example, i);
    example->n_points = kept;
    for (int i = 0; i < example->n_objects + example->n_things; i++) {
        OvObject *target = ov_example_target(example, i);
        const OvBox box = ov_box_aligned(&target->box);

        if (share_within(box.x, box.l, x, half) * share_within(box.y, box.w, y, half) < CROP_KEEPS)
            target->weight = 0;
    }
}

static void stretch_heights(OvExample *example, float factor)
{
    for (int i = 0; i < example->n_points; i++)
        example->xyz[i][2] *= factor;
    for (int i = 0; i < example->n_objects + example->n_things; i++) {
        ov_example_target(example, i)->box.z *= factor;
        ov_example_target(example, i)->box.h *= factor;
    }
    example->floor_z *= factor;
}

gboolean ov_augment(OvExample *example, const OvDatasetCache *dataset, const OvTrainOptions *options,
                    GError **error)
{
    const OvRecipe *recipe = &options->recipe;
    const gboolean axis_aligned = options->net.axis_aligned;
    OvRandom random = ov_random(example->key, "augment", 0);
    const int pasted = (int)recipe->paste + chance(&random, fmod(recipe->paste, 1));

    if (recipe->crop > 0 && example->n_points > 0)
        crop(example, (float)recipe->crop, &random);
    for (int i = 0; i < pasted && dataset->pieces->len > 0 && example->n_points > 0; i++)
        if (!paste(example, dataset, axis_aligned, &random, error))
            return FALSE;

    OvMove move = {.mirror = chance(&random, 0.5)};

    move.yaw = either_side(&random, recipe->turn * G_PI / 180);
    if (axis_aligned)
        move.yaw += (float)ov_random_below(&random, 4) * (float)G_PI_2;
    move.scale = 1 + either_side(&random, recipe->scale);
    for (int k = 0; k < 3; k++)
        move.shift[k] = either_side(&random, SHIFT);
    ov_move_example(&move, example, axis_aligned);

    stretch_heights(example, 1 + either_side(&random, STRETCH * recipe->scale));
    example->floor_z += FLOOR_NOISE * ov_random_normal(&random);
    return TRUE;
}
