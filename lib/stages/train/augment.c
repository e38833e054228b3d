#include "stages/train/augment.h"

#include "base/random.h"
#include "models/detector/example.h"
#include "stages/train/paste.h"

#include <math.h>

static const float SHIFT = 0.32F;       /* metres: covers every offset from the coarsest voxel grid */
static const float FLOOR_NOISE = 0.03F; /* metres: the floor's height is only estimated */
static const float STRETCH = 0.5F;      /* share of --scale: a further scaling of z alone */

static const float CROP_AT_OBJECT = 0.75F, CROP_KEEPS = 0.5F;

/* Colour jitter: a gain on all channels, a further gain on each, and an offset. */
static const float BRIGHTNESS = 0.2F, TINT = 0.07F, COLOUR_OFFSET = 12;
/* This share of the scenes is grey, so that the network also works on points without colour. */
static const float GREY_SHARE = 0.2F;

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

    if (example->n_objects > 0 && ov_random_chance(random, CROP_AT_OBJECT)) {
        const OvBox *box = &example->objects[ov_random_below(random, (size_t)example->n_objects)].box;

        x = box->x;
        y = box->y;
    }
    x += ov_random_within(random, half / 2);
    y += ov_random_within(random, half / 2);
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

static void jitter_colours(OvExample *example, OvRandom *random)
{
    const gboolean grey = ov_random_chance(random, GREY_SHARE);
    const float brightness = 1 + ov_random_within(random, BRIGHTNESS);
    const float offset = ov_random_within(random, COLOUR_OFFSET);
    guint8 table[3][256];

    for (int k = 0; k < 3; k++) {
        const float gain = brightness * (1 + ov_random_within(random, TINT));

        for (int value = 0; value < 256; value++)
            table[k][value] = grey ? OV_NO_COLOR : (guint8)CLAMP((float)value * gain + offset, 0, 255);
    }
    for (int i = 0; i < example->n_points; i++)
        for (int k = 0; k < 3; k++)
            example->rgb[i][k] = table[k][example->rgb[i][k]];
}

gboolean ov_augment(OvExample *example, const OvDatasetCache *dataset, const OvTrainOptions *options,
                    GError **error)
{
    const OvRecipe *recipe = &options->recipe;
    const gboolean axis_aligned = options->net.axis_aligned;
    OvRandom random = ov_random(example->key, "augment", 0);

    if (recipe->crop > 0 && example->n_points > 0)
        crop(example, (float)recipe->crop, &random);
    if (!ov_paste(example, dataset, options, &random, error))
        return FALSE;

    OvMove move = {.mirror = ov_random_chance(&random, 0.5)};

    move.yaw = ov_random_within(&random, recipe->turn * G_PI / 180);
    if (axis_aligned)
        move.yaw += (float)ov_random_below(&random, 4) * (float)G_PI_2;
    move.scale = 1 + ov_random_within(&random, recipe->scale);
    for (int k = 0; k < 3; k++)
        move.shift[k] = ov_random_within(&random, SHIFT);
    ov_move_example(&move, example, axis_aligned);

    stretch_heights(example, 1 + ov_random_within(&random, STRETCH * recipe->scale));
    example->floor_z += FLOOR_NOISE * ov_random_normal(&random);
    if (example->rgb && options->net.moments)
        jitter_colours(example, &random);
    return TRUE;
}
