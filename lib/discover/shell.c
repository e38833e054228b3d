/* A wall is an upright plane along an axis that is tall and long, taken a stretch at a time so that a table
 * in line with it is spared. */
#include "discover/shell.h"

#include "discover/layout.h"
#include "geom/voxel.h"

#include <math.h>
#include <string.h>

static const float FLOOR_BAND_M = 0.07f;
static const float CEILING_BAND_M = 0.12f;
static const float LOWEST_CEILING_M = 2.2f;
static const float TOP_QUANTILE = 0.995f;
/* A wall is cut into patches: this thick, and a stretch long. Each is a bit mask of the heights that it
 * fills. */
static const float PATCH_THICKNESS_M = 0.04f;
static const float STRETCH_M = 0.3f;
static const float STOREY_M = 0.1f;
/* It must fill this much height and reach this high, or as high as the scene does, less this. */
static const float WALL_FILL_M = 0.7f;
static const float WALL_HEIGHT_M = 1.7f;
static const float BELOW_TOP_M = 0.5f;
static const float WALL_STRETCHES = 3;

enum { STOREYS = 32, SEARCH_STRETCHES = 3 };

typedef struct {
    OvVoxels *patches; /* by offset across the wall, stretch along it, and axis */
    uint32_t *heights;
    int32_t (*of_point)[2];
} Patches;

static void fill_patches(Patches *p, const float *xyz, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const float *point = xyz + 3 * i;

        for (int axis = 0; axis < 2; axis++) {
            const float place[3] = {point[axis] / PATCH_THICKNESS_M, point[1 - axis] / STRETCH_M,
                                    (float)axis};
            const int32_t patch = ov_voxels_add(p->patches, ov_voxel_key(place, 1));

            p->heights[patch] |= 1u << (int)CLAMP(point[2] / STOREY_M, 0, STOREYS - 1);
            p->of_point[i][axis] = patch;
        }
    }
}

/* The heights filled by a patch and those just before and behind it. */
static uint32_t thick_heights(const Patches *p, OvVoxelKey key)
{
    uint32_t heights = 0;

    for (int across = -1; across <= 1; across++) {
        const int32_t patch = ov_voxels_find(p->patches, ov_voxel_step(key, across, 0, 0));

        heights |= patch == OV_NO_VOXEL ? 0 : p->heights[patch];
    }
    return heights;
}

static bool is_tall(uint32_t heights, int top_storey)
{
    return (float)__builtin_popcount(heights) * STOREY_M >= WALL_FILL_M && heights >> top_storey != 0;
}

static bool is_wall(const Patches *p, OvVoxelKey key, int top_storey)
{
    int tall = 1;

    if (!is_tall(thick_heights(p, key), top_storey))
        return false;
    for (int along = -SEARCH_STRETCHES; along <= SEARCH_STRETCHES; along++)
        tall += along != 0 && is_tall(thick_heights(p, ov_voxel_step(key, 0, along, 0)), top_storey);
    return (float)tall >= WALL_STRETCHES;
}

static float scene_top(const float *xyz, size_t count)
{
    g_autofree float *heights = g_new(float, count);

    for (size_t i = 0; i < count; i++)
        heights[i] = xyz[3 * i + 2];
    return ov_quantile(heights, count, TOP_QUANTILE);
}

size_t ov_remove_shell(float *xyz, size_t count)
{
    if (count == 0)
        return 0;
    const float top = scene_top(xyz, count);
    const float ceiling = top > LOWEST_CEILING_M ? top - CEILING_BAND_M : INFINITY;
    const int top_storey = (int)(CLAMP(top - BELOW_TOP_M, 0, WALL_HEIGHT_M) / STOREY_M);
    g_autoptr(OvVoxels) voxels = ov_voxels_new(count / 4);
    g_autofree uint32_t *heights = g_new0(uint32_t, 2 * count);
    g_autofree int32_t *of_point = g_new(int32_t, 2 * count);
    Patches patches = {voxels, heights, (int32_t(*)[2])of_point};
    size_t kept = 0;

    fill_patches(&patches, xyz, count);
    g_autofree bool *wall = g_new(bool, voxels->count);

    for (size_t v = 0; v < voxels->count; v++)
        wall[v] = is_wall(&patches, voxels->keys[v], top_storey);
    for (size_t i = 0; i < count; i++) {
        const float z = xyz[3 * i + 2];

        if (z > FLOOR_BAND_M && z < ceiling && !wall[patches.of_point[i][0]] && !wall[patches.of_point[i][1]])
            memmove(xyz + 3 * kept++, xyz + 3 * i, 3 * sizeof *xyz);
    }
    return kept;
}
