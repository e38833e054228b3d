/* The floor is followed tile by tile, since scans drift. A wall is an upright plane along an axis that is
 * tall and long and has nothing behind it, taken a stretch at a time so that a table in line with it is
 * spared. */
#include "stages/discover/propose/shell.h"

#include "geom/voxel.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/room.h"

#include <math.h>
#include <string.h>

enum { LEVELS = 32, SEARCH_STRETCHES = 2, WALL_STRETCHES = 2 };
/* A patch has a bit for each level of this height. */
static const float LEVEL_M = 0.1f;

typedef struct {
    OvVoxels *voxels;  /* by offset across the wall, stretch along it, and axis */
    uint32_t *heights; /* by patch */
    int top_level;
} Patches;

static OvVoxelKey patch_key(const float point[3], int axis)
{
    return ov_voxel_key((float[]){point[axis] / ov_tuned.shell_thickness_m,
                                  point[1 - axis] / ov_tuned.shell_patch_m, (float)axis},
                        1);
}

static uint32_t heights_at(const Patches *patches, OvVoxelKey key)
{
    const int32_t patch = ov_voxels_find(patches->voxels, key);

    return patch == OV_NO_VOXEL ? 0 : patches->heights[patch];
}

/* With the patches just before and behind it. */
static bool is_tall(const Patches *patches, OvVoxelKey key)
{
    const uint32_t heights = heights_at(patches, key) | heights_at(patches, ov_voxel_step(key, -1, 0, 0)) |
                             heights_at(patches, ov_voxel_step(key, 1, 0, 0));

    return (float)__builtin_popcount(heights) * LEVEL_M >= ov_tuned.wall_height_m / 2 &&
           heights >> patches->top_level != 0;
}

/* `outwards` is the way, across the patch, that leads away from the room's middle. */
static bool is_wall(const Patches *patches, OvVoxelKey key, int outwards)
{
    OvVoxelKey behind = key;
    int stretches = 0;

    if (!is_tall(patches, key))
        return false;
    for (int along = -SEARCH_STRETCHES; along <= SEARCH_STRETCHES; along++)
        stretches += is_tall(patches, ov_voxel_step(key, 0, along, 0));
    for (int step = 1; (float)step * ov_tuned.shell_thickness_m < ov_tuned.furniture_reach_m; step++) {
        behind = ov_voxel_step(behind, outwards, 0, 0);
        if ((float)step * ov_tuned.shell_thickness_m >= ov_tuned.furniture_reach_m / 4 &&
            __builtin_popcount(heights_at(patches, behind)) > 2)
            return false;
    }
    return stretches >= WALL_STRETCHES;
}

static void mark_walls(bool *shell, const float *xyz, size_t count, int axis, float top)
{
    g_autoptr(OvVoxels) voxels = ov_voxels_new(count / 8);
    g_autofree uint32_t *heights = g_new0(uint32_t, count);
    g_autofree int32_t *patch = g_new(int32_t, count);
    const Patches patches = {
        voxels, heights,
        (int)MIN(CLAMP(top - ov_tuned.wall_height_m / 3, 0, ov_tuned.wall_height_m) / LEVEL_M, LEVELS - 1)};
    double middle = 0;

    for (size_t i = 0; i < count; i++) {
        patch[i] = ov_voxels_add(voxels, patch_key(xyz + 3 * i, axis));
        heights[patch[i]] |= 1u << (int)CLAMP(xyz[3 * i + 2] / LEVEL_M, 0, LEVELS - 1);
        middle += xyz[3 * i + (size_t)axis];
    }
    g_autofree bool *wall = g_new(bool, voxels->count);

    /* Patches are numbered in the order of their first points. */
    for (size_t i = 0, next = 0; i < count; i++) {
        if ((size_t)patch[i] == next) {
            wall[next] = is_wall(&patches, voxels->keys[next],
                                 xyz[3 * i + (size_t)axis] > middle / (double)count ? 1 : -1);
            next++;
        }
        shell[i] |= wall[patch[i]];
    }
}

static void mark_floor(bool *shell, const float *xyz, size_t count)
{
    g_autoptr(OvVoxels) tiles = ov_voxels_new(0);
    g_autofree float *lowest = g_new(float, count);
    g_autofree int32_t *tile = g_new(int32_t, count);

    for (size_t i = 0; i < count; i++) {
        const float *point = xyz + 3 * i;
        const size_t known = tiles->count;

        tile[i] = OV_NO_VOXEL;
        if (point[2] < ov_tuned.standing_m + ov_tuned.floor_band_m) {
            tile[i] = ov_voxels_add(
                tiles, ov_voxel_key((float[]){point[0], point[1], 0}, 1 / ov_tuned.shell_patch_m));
            lowest[tile[i]] = tiles->count > known ? point[2] : MIN(lowest[tile[i]], point[2]);
        }
    }
    for (size_t i = 0; i < count; i++)
        shell[i] |= tile[i] != OV_NO_VOXEL &&
                    xyz[3 * i + 2] < CLAMP(lowest[tile[i]], 0, ov_tuned.standing_m) + ov_tuned.floor_band_m;
}

size_t ov_remove_shell(float *xyz, size_t count)
{
    const float top = ov_height_quantile(xyz, count, 1 - OV_STRAY_SHARE);
    const float ceiling = top > ov_tuned.lowest_ceiling_m ? top - ov_tuned.standing_m : INFINITY;
    g_autofree bool *shell = g_new0(bool, count);
    size_t kept = 0;

    mark_floor(shell, xyz, count);
    for (int axis = 0; axis < 2; axis++)
        mark_walls(shell, xyz, count, axis, top);
    for (size_t i = 0; i < count; i++)
        if (!shell[i] && xyz[3 * i + 2] < ceiling)
            memmove(xyz + 3 * kept++, xyz + 3 * i, 3 * sizeof *xyz);
    return kept;
}
