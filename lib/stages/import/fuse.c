#include "stages/import/fuse.h"

#include "geom/vector.h"
#include "geom/voxel.h"

#include <math.h>
#include <string.h>

/* Samples are a voxel apart at this distance, and closer together before it. */
static const float SAMPLED_RANGE_M = 3;
/* A reading this far, as a share of its depth, from those on both sides of it lies on no surface. */
static const float FLOATING_STEP = 0.05F;

typedef struct {
    float xyz[3];
    uint32_t count;
    float rgb[3];
    uint32_t n_colored; /* of the samples: those from frames with colour */
} Sum;

/* Neighbouring pixels fall in one cube of voxels, so a hash of such blocks spares most cache misses. */
enum { BLOCK_SIDE = 4, BLOCK_VOXELS = BLOCK_SIDE * BLOCK_SIDE * BLOCK_SIDE };
enum { LOOKAHEAD = 32 }; /* points, for prefetching */

struct OvFusion {
    float voxel_m;
    gboolean colored;
    OvVoxels *blocks;
    GArray *numbers; /* of uint32_t, BLOCK_VOXELS for each block: places in `sums` from 1, or 0 */
    GArray *sums;    /* of Sum, by voxel */
};

OvFusion *ov_fusion_new(float voxel_m)
{
    OvFusion fusion = {voxel_m, FALSE, ov_voxels_new(0), g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                       g_array_new(FALSE, TRUE, sizeof(Sum))};

    return g_memdup2(&fusion, sizeof fusion);
}

void ov_fusion_free(OvFusion *fusion)
{
    ov_voxels_free(fusion->blocks);
    g_array_unref(fusion->numbers);
    g_array_unref(fusion->sums);
    g_free(fusion);
}

static gboolean floats_between(float depth, float before, float after)
{
    return before > 0 && after > 0 &&
           MIN(fabsf(depth - before), fabsf(depth - after)) > FLOATING_STEP * depth;
}

static void drop_floating(float *depth_m, const OvCamera *camera, int stride)
{
    const ptrdiff_t row = camera->width;

    for (int v = stride; v < camera->height - 1; v += stride) {
        for (int u = stride; u < camera->width - 1; u += stride) {
            float *at = depth_m + v * row + u;

            if (floats_between(*at, at[-1], at[1]) || floats_between(*at, at[-row], at[row]))
                *at = 0;
        }
    }
}

OvPoints *ov_fusion_sample(const OvFusion *fusion, const OvShot *shot, float *depth_m, GError **error)
{
    const OvCamera *camera = &shot->frame.depth;
    float pixels_per_voxel = fusion->voxel_m * MIN(camera->fx, camera->fy) / SAMPLED_RANGE_M;
    int stride = (int)CLAMP(pixels_per_voxel + 0.5F, 1, OV_CAMERA_MAX_SIDE);
    g_autoptr(OvImage) image = NULL;

    if (shot->color && !(image = ov_image_decode_reduced(shot->color, camera->width / stride,
                                                         camera->height / stride, error))) {
        ov_shot_fail_in(error, shot, &shot->color_at);
        return NULL;
    }
    drop_floating(depth_m, camera, stride);
    return ov_frame_points(&shot->frame, depth_m, image, stride);
}

OV_VECTORISED static void find_keys(OvVoxelKey *restrict keys, const float (*xyz)[3], size_t n,
                                    float per_metre)
{
    for (size_t i = 0; i < n; i++)
        keys[i] = ov_voxel_key(xyz[i], per_metre);
}

/* Turns voxels' keys into their places in `numbers`. */
static void find_places(OvVoxelKey *keys, size_t n, OvFusion *fusion)
{
    const OvVoxelKey last = BLOCK_SIDE - 1, within = ov_voxel_step(0, 1, 1, 1) * last;
    OvVoxelKey block = within, first = 0; /* no block has that key */

    for (size_t i = 0; i < n; i++) {
        const OvVoxelKey x = keys[i] >> 2 * OV_VOXEL_BITS & last, y = keys[i] >> OV_VOXEL_BITS & last,
                         z = keys[i] & last;

        if ((keys[i] & ~within) != block) {
            block = keys[i] & ~within;
            first = (OvVoxelKey)ov_voxels_add(fusion->blocks, block) * BLOCK_VOXELS;
        }
        keys[i] = first + (x * BLOCK_SIDE + y) * BLOCK_SIDE + z;
    }
    g_array_set_size(fusion->numbers, (guint)fusion->blocks->count * BLOCK_VOXELS);
}

/* Turns those into places in `sums`, and makes room for new ones. */
static void find_sums(OvVoxelKey *places, size_t n, OvFusion *fusion)
{
    uint32_t *numbers = (uint32_t *)fusion->numbers->data, count = fusion->sums->len;

    for (size_t i = 0; i < n; i++) {
        uint32_t *number = &numbers[places[i]];

        __builtin_prefetch(&numbers[places[MIN(i + LOOKAHEAD, n - 1)]]);
        count += !*number;
        *number = *number ? *number : count;
        places[i] = *number - 1;
    }
    g_array_set_size(fusion->sums, count);
}

void ov_fusion_add(OvFusion *fusion, const OvPoints *sample)
{
    g_autofree OvVoxelKey *voxel = g_new(OvVoxelKey, sample->n);

    find_keys(voxel, (const float(*)[3])sample->xyz, sample->n, 1 / fusion->voxel_m);
    find_places(voxel, sample->n, fusion);
    find_sums(voxel, sample->n, fusion);
    for (size_t i = 0; i < sample->n; i++) {
        Sum *sum = &g_array_index(fusion->sums, Sum, voxel[i]);

        __builtin_prefetch(&g_array_index(fusion->sums, Sum, voxel[MIN(i + LOOKAHEAD, sample->n - 1)]));
        sum->count++;
        sum->n_colored += sample->rgb != NULL;
        for (int k = 0; k < 3; k++) {
            sum->xyz[k] += sample->xyz[i][k];
            sum->rgb[k] += sample->rgb ? (float)sample->rgb[i][k] : 0;
        }
    }
    fusion->colored |= sample->rgb != NULL;
}

/* Noise spreads a surface over more voxels than its few frames with colour reach. A voxel that only frames
 * without colour saw takes the mean colour of its block. */
static void color_block(OvPoints *points, const Sum *sums, const uint32_t numbers[BLOCK_VOXELS])
{
    Sum block = {0};

    for (int v = 0; v < BLOCK_VOXELS; v++) {
        block.n_colored += numbers[v] ? sums[numbers[v] - 1].n_colored : 0;
        for (int k = 0; k < 3 && numbers[v]; k++)
            block.rgb[k] += sums[numbers[v] - 1].rgb[k];
    }
    for (int v = 0; v < BLOCK_VOXELS; v++) {
        const Sum *sum = numbers[v] && sums[numbers[v] - 1].n_colored ? &sums[numbers[v] - 1] : &block;

        for (int k = 0; k < 3 && numbers[v]; k++)
            points->rgb[numbers[v] - 1][k] =
                sum->n_colored ? (uint8_t)MIN(sum->rgb[k] * (1 / (float)sum->n_colored) + 0.5F, UINT8_MAX)
                               : OV_NO_COLOR;
    }
}

/* The points take the sums' own memory, which is most of what a building needs. */
OvPoints *ov_fusion_points(OvFusion *fusion)
{
    const size_t n = fusion->sums->len;
    OvPoints *points = ov_points_new(n, fusion->colored);

    for (size_t first = 0; points->rgb && first < fusion->numbers->len; first += BLOCK_VOXELS)
        color_block(points, (const Sum *)fusion->sums->data,
                    &g_array_index(fusion->numbers, uint32_t, first));
    if (!n)
        return points;

    char *memory = g_array_steal(fusion->sums, NULL);

    for (size_t i = 0; i < n; i++) {
        Sum sum;

        memcpy(&sum, memory + i * sizeof sum, sizeof sum);
        for (int k = 0; k < 3; k++)
            sum.xyz[k] *= 1 / (float)sum.count;
        memcpy(memory + i * sizeof sum.xyz, sum.xyz, sizeof sum.xyz);
    }
    g_free(points->xyz);
    points->xyz = g_realloc_n(memory, n, sizeof *points->xyz);
    return points;
}
