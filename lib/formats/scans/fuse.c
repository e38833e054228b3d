#include "formats/scans/fuse.h"

#include "geom/voxel.h"

#include <math.h>

/* Samples are a voxel apart at this distance, and closer together before it. */
static const float SAMPLED_RANGE_M = 3;
/* A reading this far, as a share of its depth, from those on both sides of it lies on no surface. */
static const float FLOATING_STEP = 0.05F;

typedef struct {
    float xyz[3];
    uint32_t count;
    float rgb[3];
} Sum;

struct OvFusion {
    float voxel_m;
    gboolean colored;
    OvVoxels *voxels;
    GArray *sums; /* of Sum, by voxel */
};

OvFusion *ov_fusion_new(float voxel_m)
{
    enum { SMALL_ROOM_VOXELS = 1 << 16 };
    OvFusion fusion = {voxel_m, FALSE, ov_voxels_new(SMALL_ROOM_VOXELS),
                       g_array_new(FALSE, TRUE, sizeof(Sum))};

    return g_memdup2(&fusion, sizeof fusion);
}

void ov_fusion_free(OvFusion *fusion)
{
    ov_voxels_free(fusion->voxels);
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

void ov_fusion_add(OvFusion *fusion, const OvPoints *sample)
{
    g_autofree int32_t *voxel = g_new(int32_t, sample->n);

    /* Two loops, so that each one's cache misses overlap. */
    for (size_t i = 0; i < sample->n; i++)
        voxel[i] = ov_voxels_add(fusion->voxels, ov_voxel_key(sample->xyz[i], 1 / fusion->voxel_m));
    g_array_set_size(fusion->sums, (guint)fusion->voxels->count);
    for (size_t i = 0; i < sample->n; i++) {
        Sum *sum = &g_array_index(fusion->sums, Sum, voxel[i]);

        sum->count++;
        for (int k = 0; k < 3; k++) {
            sum->xyz[k] += sample->xyz[i][k];
            sum->rgb[k] += sample->rgb ? (float)sample->rgb[i][k] : OV_NO_COLOR;
        }
    }
    fusion->colored |= sample->rgb != NULL;
}

OvPoints *ov_fusion_points(const OvFusion *fusion)
{
    OvPoints *points = ov_points_new(fusion->sums->len, fusion->colored);

    for (size_t i = 0; i < points->n; i++) {
        const Sum *sum = &g_array_index(fusion->sums, Sum, i);
        float share = 1 / (float)sum->count;

        for (int k = 0; k < 3; k++) {
            points->xyz[i][k] = sum->xyz[k] * share;
            if (points->rgb)
                points->rgb[i][k] = (uint8_t)MIN(sum->rgb[k] * share + 0.5F, UINT8_MAX);
        }
    }
    return points;
}
