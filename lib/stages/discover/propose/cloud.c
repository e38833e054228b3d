#include "stages/discover/propose/cloud.h"

#include "base/parallel.h"
#include "geom/fit.h"
#include "geom/voxel.h"
#include "stages/discover/common/constants.h"

#include <math.h>

/* A frame is left out if SATURATED_SHARE of its voxels were each hit by SATURATED_VIEWS frames before it. */
enum { SATURATED_VIEWS = 16, MAX_SAMPLES = 100000 };
static const float SATURATED_SHARE = 0.8f;

/* A surface this steep against the image plane, 83 degrees, cannot be told from an edge. */
static const float STEEPEST_SLOPE = 8;
/* Further from the origin, float32 cannot place a point to a centimetre. */
static const float RANGE_M = 1e5f;

typedef struct {
    OvVoxelKey key;
    float xyz[3];
} Sample;

typedef struct {
    const OvScene *scene;
    const size_t *frames, *order;
    OvVoxelCloud *cloud;
    OvVoxels *voxels;
    GArray *xyz;      /* of float[3], by voxel */
    GByteArray *hits; /* by voxel: how many keyframes have a sample in it */
} Builder;

/* The reading at a pixel, or 0 on a depth edge, where sensors and in-painting blend an object with its
 * background. */
static float clean_depth(const OvView *view, int u, int v)
{
    const int width = view->camera.width, height = view->camera.height;
    const float *pixel = &view->depth[v * width + u];
    const float step = *pixel * (ov_tuned.depth_tolerance / 2 + STEEPEST_SLOPE / view->camera.fx);
    const float around[] = {pixel[u > 0 ? -1 : 0], pixel[u + 1 < width], pixel[v > 0 ? -width : 0],
                            pixel[v + 1 < height ? width : 0]};

    for (size_t k = 0; k < G_N_ELEMENTS(around); k++)
        if (around[k] > 0 && fabsf(around[k] - *pixel) > step)
            return 0;
    return *pixel;
}

/* One sample for each voxel that the frame hits. */
static void *sample_frame(size_t item, void *context, GError **error)
{
    const Builder *builder = context;
    g_autoptr(OvView) view = ov_view_read(builder->scene, builder->frames[builder->order[item]], error);

    if (!view)
        return NULL;
    const OvCamera *camera = &view->camera;
    const float spacing = builder->cloud->spacing;
    const float widest = sqrtf((float)camera->width * (float)camera->height / MAX_SAMPLES);
    const int stride = (int)MIN(MAX(spacing * camera->fx / 2, widest) + 1, OV_CAMERA_MAX_SIDE);
    g_autoptr(OvVoxels) voxels = ov_voxels_new(0);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));

    for (int v = stride / 2; v < camera->height; v += stride) {
        for (int u = stride / 2; u < camera->width; u += stride) {
            const float depth = clean_depth(view, u, v);
            Sample sample;

            ov_view_ray(sample.xyz, view, (float)u + 0.5f, (float)v + 0.5f);
            for (int k = 0; k < 3; k++)
                sample.xyz[k] = view->origin[k] + depth * sample.xyz[k];
            if (!(depth > 0 && fabsf(sample.xyz[0]) + fabsf(sample.xyz[1]) + fabsf(sample.xyz[2]) < RANGE_M))
                continue;
            sample.key = ov_voxel_key_of_side(sample.xyz, depth * spacing);
            if ((size_t)ov_voxels_add(voxels, sample.key) == samples->len)
                g_array_append_val(samples, sample);
        }
    }
    return samples;
}

static bool is_redundant(const Builder *builder, const GArray *samples)
{
    size_t saturated = 0;

    for (size_t i = 0; i < samples->len; i++) {
        const int32_t voxel = ov_voxels_find(builder->voxels, g_array_index(samples, Sample, i).key);

        saturated += voxel != OV_NO_VOXEL && builder->hits->data[voxel] >= SATURATED_VIEWS;
    }
    return (float)saturated >= SATURATED_SHARE * (float)samples->len;
}

static gboolean add_frame(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    Builder *builder = context;
    const GArray *samples = result;

    if (is_redundant(builder, samples))
        return TRUE;
    g_array_append_val(builder->cloud->keyframes, builder->order[item]);
    for (size_t i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        const size_t voxel = (size_t)ov_voxels_add(builder->voxels, sample->key);

        if (voxel == builder->xyz->len) {
            g_array_append_vals(builder->xyz, sample->xyz, 1);
            g_byte_array_append(builder->hits, (const guint8[]){0}, 1);
        }
        if (builder->hits->data[voxel] < SATURATED_VIEWS)
            builder->hits->data[voxel]++;
    }
    return TRUE;
}

/* 0 to count - 1 in bit-reversed order, so that every prefix is spread evenly over the video. */
static size_t *spread_order(size_t count)
{
    const guint bits = g_bit_storage(count);
    size_t *order = g_new(size_t, count), taken = 0;

    for (size_t i = 0; taken < count; i++) {
        size_t reversed = 0;

        for (guint bit = 0; bit < bits; bit++)
            reversed = reversed << 1 | (i >> bit & 1);
        if (reversed < count)
            order[taken++] = reversed;
    }
    return order;
}

OvVoxelCloud *ov_voxel_cloud_new(const OvScene *scene, const size_t *frames, size_t count, GError **error)
{
    g_autoptr(OvVoxelCloud) cloud = g_new0(OvVoxelCloud, 1);
    g_autofree size_t *order = spread_order(count);
    g_autoptr(OvVoxels) voxels = ov_voxels_new(0);
    g_autoptr(GArray) xyz = g_array_new(FALSE, FALSE, sizeof(float[3]));
    g_autoptr(GByteArray) hits = g_byte_array_new();
    Builder builder = {scene, frames, order, cloud, voxels, xyz, hits};
    const OvJob job = {NULL, sample_frame, add_frame, (GDestroyNotify)g_array_unref, &builder};

    cloud->keyframes = g_array_new(FALSE, FALSE, sizeof(size_t));
    cloud->spacing = count > 1 ? ov_tuned.room_spacing : ov_tuned.frame_spacing;
    if (!ov_parallel(&job, 0, count, error))
        return NULL;
    cloud->points = ov_point_blocks_new((const float *)(const void *)xyz->data, xyz->len);
    return g_steal_pointer(&cloud);
}

void ov_voxel_cloud_free(OvVoxelCloud *cloud)
{
    if (!cloud)
        return;
    g_array_unref(cloud->keyframes);
    ov_point_blocks_free(cloud->points);
    g_free(cloud);
}

static void to_camera(float x_in_cam[3], const OvView *view, const float xyz[3])
{
    const float away[3] = {xyz[0] - view->origin[0], xyz[1] - view->origin[1], xyz[2] - view->origin[2]};

    for (int k = 0; k < 3; k++)
        x_in_cam[k] = view->axes[0][k] * away[0] + view->axes[1][k] * away[1] + view->axes[2][k] * away[2];
}

/* Whether the ball around the cube may reach into the view's frustum. */
static bool may_show(const OvView *view, const OvPrism *cube)
{
    const OvCamera *camera = &view->camera;
    const float radius = OV_BLOCK_M; /* over half the diagonal */
    const float slopes[2] = {
        (fabsf(camera->cx - (float)camera->width / 2) + (float)camera->width / 2) / camera->fx,
        (fabsf(camera->cy - (float)camera->height / 2) + (float)camera->height / 2) / camera->fy};
    float centre[3];

    to_camera(centre, view, (float[]){(float)cube->x, (float)cube->y, (float)cube->z});
    for (int k = 0; k < 2; k++)
        if (fabsf(centre[k]) - radius > slopes[k] * (centre[2] + radius))
            return false;
    return true;
}

/* The box around the view's frustum, as far as a point can agree with its depth. */
static OvBox frustum_bounds(const OvView *view)
{
    const int width = view->camera.width, height = view->camera.height;
    float furthest_m = 0, corners[5][3];

    for (int i = 0; i < width * height; i++)
        furthest_m = MAX(furthest_m, view->depth[i]);
    for (int corner = 0; corner < 5; corner++) {
        const float depth = corner < 4 ? MIN(furthest_m * (1 + ov_tuned.depth_tolerance), RANGE_M) : 0;

        ov_view_ray(corners[corner], view, corner & 1 ? (float)width : 0, corner & 2 ? (float)height : 0);
        for (int k = 0; k < 3; k++)
            corners[corner][k] = view->origin[k] + depth * corners[corner][k];
    }
    return ov_box_fit(*corners, G_N_ELEMENTS(corners), 0, OV_BLOCK_M);
}

static void add_if_visible(GArray *visible, const OvView *view, const float xyz[3], int32_t point)
{
    const OvCamera *camera = &view->camera;
    float x_in_cam[3], uv[2];

    to_camera(x_in_cam, view, xyz);
    if (!(x_in_cam[2] > 0))
        return;
    ov_camera_project(uv, camera, x_in_cam);
    OvVisiblePoint seen = {point, uv[0] + 0.5f, uv[1] + 0.5f, 0};

    if (!(seen.x >= 0 && seen.y >= 0 && seen.x < (float)camera->width && seen.y < (float)camera->height))
        return;
    seen.depth = clean_depth(view, (int)seen.x, (int)seen.y);
    if (fabsf(seen.depth - x_in_cam[2]) < ov_tuned.depth_tolerance * seen.depth)
        g_array_append_val(visible, seen);
}

GArray *ov_voxel_cloud_visible(const OvVoxelCloud *cloud, const OvView *view)
{
    const OvPointBlocks *points = cloud->points;
    const OvBox bounds = frustum_bounds(view);
    size_t count;
    g_autofree int32_t *near = ov_point_blocks_near(&count, points, &bounds);
    GArray *visible = g_array_new(FALSE, FALSE, sizeof(OvVisiblePoint));

    for (const int32_t *block = near; block < near + count; block++)
        if (may_show(view, &points->tree->prisms[*block]))
            for (size_t i = points->offsets[*block]; i < points->offsets[*block + 1]; i++)
                add_if_visible(visible, view, points->xyz[i], (int32_t)i);
    return visible;
}
