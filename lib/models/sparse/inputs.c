/* The `sparse` preset's inputs: voxels and their features, neighbour tables, and the head's anchors. */
#include "models/sparse/sparse.h"
#include "nn/staging.h"

#include <math.h>

/* A voxel's features: the occupancy of its 3 x 3 x 3 sub-voxels (parts); its height, with four sinusoidal
 * encodings of it; colour; its points' mean and covariance, and the contrast of their brightness. */
enum {
    PARTS = 3,
    HEIGHT_AT = PARTS * PARTS * PARTS,
    COLOUR_AT = 32,
    MEAN_AT = 35,
    VARIANCE_AT = 38,
    COVARIANCE_AT = 41,
    CONTRAST_AT = 44,
    CHANNELS_WITH_COLOUR = 40,
    CHANNELS_WITH_MOMENTS = 48
};

/* These bring the features to a spread of about 1. */
static const float MEAN_GAIN = 2, VARIANCE_GAIN = 4, COVARIANCE_GAIN = 6;
static const float BRIGHTNESS_GAIN = 2, HUE_GAIN = 4, CONTRAST_GAIN = 3;

/* Over a voxel's points. Positions within the voxel, and colours, run from -1 to 1. */
typedef struct {
    float count, height;
    float position[3], square[3], cross[3]; /* cross: xy, yz, zx */
    float colour[3], brightness_square;
} Sums;

int ov_sparse_channels(const OvNetSettings *settings)
{
    return settings->moments ? CHANNELS_WITH_MOMENTS : settings->colour ? CHANNELS_WITH_COLOUR : COLOUR_AT;
}

/* Sets each point's voxel, and its sub-voxel (0 to 26). */
static void locate_points(int32_t (*cell)[3], guint8 *part, const OvExample *example, double voxel)
{
    const float parts_per_metre = (float)(PARTS / voxel);
    const int32_t origin =
        PARTS * OV_CELL_LIMIT; /* makes every index positive, so that division rounds down */

    for (int i = 0; i < example->n_points; i++) {
        int index = 0;

        for (int k = 2; k >= 0; k--) {
            const float scaled = example->xyz[i][k] * parts_per_metre;
            const int32_t truncated = (int32_t)scaled;
            const guint32 fine = (guint32)(truncated - (scaled < (float)truncated) + origin);

            cell[i][k] = (int32_t)(fine / PARTS) - OV_CELL_LIMIT;
            index = index * PARTS + (int)(fine % PARTS);
        }
        part[i] = (guint8)index;
    }
}

static void describe_height(float *features, float height)
{
    features[0] = MIN(height, 3.0F);
    features[1] = sinf((float)G_PI_2 * height);
    features[2] = cosf((float)G_PI_2 * height);
    features[3] = sinf(2 * (float)G_PI * height);
    features[4] = cosf(2 * (float)G_PI * height);
}

static void add_point(Sums *sums, const OvExample *example, int point, const int32_t cell[3], float voxel)
{
    float at[3], brightness = 0;

    sums->count += 1;
    sums->height += example->xyz[point][2] - example->floor_z;
    for (int k = 0; k < 3; k++)
        at[k] = example->xyz[point][k] * (2 / voxel) - (float)(2 * cell[k] + 1);
    for (int k = 0; k < 3; k++) {
        sums->position[k] += at[k];
        sums->square[k] += at[k] * at[k];
        sums->cross[k] += at[k] * at[(k + 1) % 3];
    }
    for (int k = 0; example->rgb && k < 3; k++) {
        const float value = (float)example->rgb[point][k] / 127.5F - 1;

        sums->colour[k] += value;
        brightness += value * (1.0F / 3);
    }
    sums->brightness_square += brightness * brightness;
}

/* Also turns the mean colour into brightness and two hues, whose differences are small in RGB. */
static void describe_moments(float *features, const Sums *sums)
{
    const float red = features[COLOUR_AT], green = features[COLOUR_AT + 1], blue = features[COLOUR_AT + 2];
    const float brightness = (red + green + blue) / 3, share = 1 / sums->count;

    for (int k = 0; k < 3; k++) {
        const float mean = sums->position[k] * share, next = sums->position[(k + 1) % 3] * share;

        features[MEAN_AT + k] = MEAN_GAIN * mean;
        features[VARIANCE_AT + k] = VARIANCE_GAIN * (sums->square[k] * share - mean * mean);
        features[COVARIANCE_AT + k] = COVARIANCE_GAIN * (sums->cross[k] * share - mean * next);
    }
    features[COLOUR_AT] = BRIGHTNESS_GAIN * brightness;
    features[COLOUR_AT + 1] = HUE_GAIN * (red - blue);
    features[COLOUR_AT + 2] = HUE_GAIN * (2 * green - red - blue);
    /* The fourth root of the variance, with a floor that keeps rounding errors from being magnified. */
    features[CONTRAST_AT] =
        CONTRAST_GAIN * sqrtf(sqrtf(sums->brightness_square * share - brightness * brightness + 1e-4F));
}

static void describe_voxel(float *features, const Sums *sums, const OvNetSettings *settings)
{
    describe_height(features + HEIGHT_AT, sums->height / sums->count);
    for (int k = 0; settings->colour && k < 3; k++)
        features[COLOUR_AT + k] = sums->colour[k] / sums->count;
    if (settings->moments)
        describe_moments(features, sums);
}

/* Makes the first level and its features, and returns each voxel's sums. */
static Sums *voxelise(OvSparseInputs *inputs, const OvExample *examples, int scenes,
                      const OvNetSettings *settings)
{
    g_autofree int32_t *offsets = g_new0(int32_t, (size_t)scenes + 1);

    for (int s = 0; s < scenes; s++)
        offsets[s + 1] = offsets[s] + examples[s].n_points;

    const size_t points = (size_t)offsets[scenes] + 1, channels = (size_t)inputs->channels;
    g_autofree int32_t(*cell)[3] = g_malloc_n(points, sizeof *cell);
    g_autofree int32_t *row = g_new(int32_t, points);
    g_autofree guint8 *part = g_new(guint8, points);

    for (int s = 0; s < scenes; s++)
        locate_points(cell + offsets[s], part + offsets[s], &examples[s], settings->voxel);
    inputs->sites[0] = ov_sites_new((const int32_t(*)[3])cell, offsets, scenes, row);

    const size_t voxels = (size_t)inputs->sites[0]->count, bytes = (voxels * channels + 1) * sizeof(float);
    Sums *sums = g_new0(Sums, voxels + 1);

    inputs->features = memset(ov_staging_new(bytes), 0, bytes);
    for (int s = 0; s < scenes; s++)
        for (int32_t i = offsets[s]; i < offsets[s + 1]; i++) {
            inputs->features[(size_t)row[i] * channels + part[i]] = 1;
            add_point(&sums[row[i]], &examples[s], i - offsets[s], cell[i], (float)settings->voxel);
        }
    for (size_t site = 0; site < voxels; site++)
        describe_voxel(inputs->features + site * channels, &sums[site], settings);
    return sums;
}

/* Moves each anchor from its cell's centre to the mean of the cell's points. */
static void anchor_at_points(OvSparseInputs *inputs, const Sums *sums, float voxel)
{
    const OvSites *voxels = inputs->sites[0];
    const size_t count = (size_t)voxels->count;
    g_autofree int32_t(*cell)[3] = g_malloc_n(count + 1, sizeof *cell);
    g_autofree int32_t *row = g_new(int32_t, count + 1);

    for (size_t i = 0; i < count; i++)
        for (int k = 0; k < 3; k++)
            cell[i][k] = voxels->cell[i][k] >> inputs->head_level;

    g_autoptr(OvSites) head = ov_sites_new((const int32_t(*)[3])cell, voxels->offsets, voxels->scenes, row);
    g_autofree float *points = g_new0(float, (size_t)head->count + 1);

    for (size_t i = 0; i < count; i++) {
        const float share = sums[i].count / (points[row[i]] += sums[i].count);

        for (int k = 0; k < 3; k++) {
            const float mean =
                ((float)voxels->cell[i][k] + (1 + sums[i].position[k] / sums[i].count) / 2) * voxel;

            inputs->anchors[row[i]][k] += share * (mean - inputs->anchors[row[i]][k]);
        }
    }
}

OvSparseInputs *ov_sparse_inputs_new(const OvNetSettings *settings, int levels, int head_level,
                                     const OvExample *examples, int scenes)
{
    OvSparseInputs *inputs = g_new(OvSparseInputs, 1);

    *inputs = (OvSparseInputs){.levels = levels,
                               .head_level = head_level,
                               .head_cell = (float)ldexp(settings->voxel, head_level),
                               .axis_aligned = settings->axis_aligned,
                               .channels = ov_sparse_channels(settings)};

    g_autofree Sums *sums = voxelise(inputs, examples, scenes, settings);

    for (int l = 0; l < levels; l++) {
        if (l > 0) {
            inputs->sites[l] = ov_sites_parents(inputs->sites[l - 1]);
            inputs->down[l] = ov_neighbours_new(inputs->sites[l - 1], inputs->sites[l], ov_window(2, 2, 0));
        }
        inputs->around[l] = ov_neighbours_new(inputs->sites[l], inputs->sites[l], ov_window(3, 1, 1));
    }

    const OvSites *head = inputs->sites[head_level];

    inputs->anchors = g_malloc_n((size_t)head->count + 1, sizeof *inputs->anchors);
    for (int32_t row = 0; row < head->count; row++)
        for (int k = 0; k < 3; k++)
            inputs->anchors[row][k] = ((float)head->cell[row][k] + 0.5F) * inputs->head_cell;
    if (settings->moments)
        anchor_at_points(inputs, sums, (float)settings->voxel);
    return inputs;
}

void ov_sparse_inputs_free(void *batch)
{
    OvSparseInputs *inputs = batch;

    for (int l = 0; l < inputs->levels; l++) {
        g_clear_pointer(&inputs->sites[l], ov_sites_free);
        g_clear_pointer(&inputs->around[l], ov_neighbours_free);
        g_clear_pointer(&inputs->down[l], ov_neighbours_free);
    }
    ov_staging_free(inputs->features);
    g_free(inputs->anchors);
    g_free(inputs);
}
