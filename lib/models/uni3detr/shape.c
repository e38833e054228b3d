#include "models/uni3detr/shape.h"

#include "base/tool.h"

#include <math.h>

static const OvNetSettings PUBLISHED = {
    .voxel = 0.02, .width = 256, .depth = 3, .queries = 300, .range = {6.4, 6.4, 2.56}};

/* In voxels: the encoder shrinks each axis by 8, and the backbone x and y by 4 more. */
static const double GRID_STEP[3] = {32, 32, 8};
static const double GRID_LEAST[3] = {32, 32, 16};

enum { GRID_MOST = 4096, VOLUME_MOST = 1 << 20, WIDTH_MOST = 1024, QUERIES_MOST = 4096 };

static gboolean round_range(OvNetSettings *settings, GError **error)
{
    double grid[3];
    for (int a = 0; a < 3; a++) {
        const double steps = ceil(settings->range[a] / settings->voxel / GRID_STEP[a] - 1e-4);
        grid[a] = MAX(steps * GRID_STEP[a], GRID_LEAST[a]);
    }
    const double volume = grid[0] / 8 * grid[1] / 8 * (grid[2] / 8 - 1);
    if (!(volume <= VOLUME_MOST && MAX(grid[0], MAX(grid[1], grid[2])) <= GRID_MOST))
        return ov_misuse(error,
                         "--range: %g x %g x %g m in voxels of %g m is too large: expected at most %d "
                         "voxels a side and %d dense cells; larger scenes are covered window by window",
                         settings->range[0], settings->range[1], settings->range[2], settings->voxel,
                         GRID_MOST, VOLUME_MOST);
    for (int a = 0; a < 3; a++)
        settings->range[a] = grid[a] * settings->voxel;
    return TRUE;
}

gboolean ov_uni_complete(OvNetSettings *settings, GError **error)
{
    settings->voxel = settings->voxel != 0 ? settings->voxel : PUBLISHED.voxel;
    settings->width = settings->width ? settings->width : PUBLISHED.width;
    settings->depth = settings->depth ? settings->depth : PUBLISHED.depth;
    settings->queries = settings->queries ? settings->queries : PUBLISHED.queries;
    for (int a = 0; a < 3; a++) {
        settings->range[a] = settings->range[a] != 0 ? settings->range[a] : PUBLISHED.range[a];
        if (!ov_option_range("--range", settings->range[a], 0.05, 1000, error))
            return FALSE;
    }
    if (settings->width % OV_UNI_HEAD_WIDTH != 0)
        return ov_misuse(error, "--width: expected a multiple of %d, found %d", OV_UNI_HEAD_WIDTH,
                         settings->width);
    return ov_option_range("--voxel", settings->voxel, 0.005, 0.5, error) &&
           ov_option_range("--width", settings->width, OV_UNI_HEAD_WIDTH, WIDTH_MOST, error) &&
           ov_option_range("--depth", settings->depth, 1, OV_LAYERS_MAX, error) &&
           ov_option_range("--queries", settings->queries, 1, QUERIES_MOST, error) &&
           round_range(settings, error);
}

OvWindow ov_uni_stage_window(int stage)
{
    OvWindow window = ov_window(3, 2, 1);
    if (stage == OV_UNI_STAGES - 1)
        window.pad[2] = 0;
    return window;
}

OvUniShape ov_uni_shape(const OvNetSettings *settings)
{
    OvUniShape shape = {.width = settings->width,
                        .layers = settings->depth,
                        .queries = settings->queries,
                        .axis_aligned = settings->axis_aligned,
                        .colour = settings->colour,
                        .voxel = (float)settings->voxel};
    for (int a = 0; a < 3; a++) {
        shape.range[a] = (float)settings->range[a];
        shape.grid[0][a] = (int32_t)lround(settings->range[a] / settings->voxel);
        for (int stage = 1; stage < OV_UNI_STAGES; stage++) {
            const OvWindow w = ov_uni_stage_window(stage);
            shape.grid[stage][a] = (shape.grid[stage - 1][a] + 2 * w.pad[a] - w.kernel[a]) / w.stride[a] + 1;
        }
    }
    return shape;
}

int ov_uni_volume_cells(const OvUniShape *shape)
{
    const int32_t *size = shape->grid[OV_UNI_STAGES - 1];
    return size[0] * size[1] * size[2];
}
