#include "stages/discover/common/blocks.h"

#include "geom/voxel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static OvBox cube_around(const float point[3])
{
    float centre[3];

    for (int k = 0; k < 3; k++)
        centre[k] = (floorf(point[k] / OV_BLOCK_M) + 0.5f) * OV_BLOCK_M;
    return (OvBox){centre[0], centre[1], centre[2], OV_BLOCK_M, OV_BLOCK_M, OV_BLOCK_M, 0};
}

OvPointBlocks *ov_point_blocks_new(const float *xyz, size_t count)
{
    g_autoptr(OvVoxels) cubes = ov_voxels_new(0);
    g_autofree int32_t *cube = g_new(int32_t, count);
    OvPointBlocks *blocks = g_new(OvPointBlocks, 1);

    for (size_t i = 0; i < count; i++)
        cube[i] = ov_voxels_add(cubes, ov_voxel_key(xyz + 3 * i, 1 / OV_BLOCK_M));
    g_autofree OvBox *boxes = g_new(OvBox, cubes->count);

    *blocks = (OvPointBlocks){.n = count,
                              .xyz = g_malloc_n(count, sizeof *blocks->xyz),
                              .offsets = g_new0(size_t, cubes->count + 2)};
    for (size_t i = 0; i < count; i++)
        if (blocks->offsets[cube[i] + 2]++ == 0)
            boxes[cube[i]] = cube_around(xyz + 3 * i);
    for (size_t b = 0; b < cubes->count; b++)
        blocks->offsets[b + 2] += blocks->offsets[b + 1];
    for (size_t i = 0; i < count; i++)
        memcpy(blocks->xyz[blocks->offsets[cube[i] + 1]++], xyz + 3 * i, sizeof *blocks->xyz);
    blocks->tree = ov_box_tree_new(boxes, cubes->count);
    return blocks;
}

void ov_point_blocks_free(OvPointBlocks *blocks)
{
    if (!blocks)
        return;
    ov_box_tree_free(blocks->tree);
    g_free(blocks->offsets);
    g_free(blocks->xyz);
    g_free(blocks);
}

static int rising(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

int32_t *ov_point_blocks_near(size_t *count, const OvPointBlocks *blocks, const OvBox *box)
{
    const OvPrism prism = ov_prism(box);
    int32_t *near = g_new(int32_t, blocks->tree->n + 1);

    *count = ov_box_tree_near(near, blocks->tree, &prism, 0);
    qsort(near, *count, sizeof *near, rising);
    return near;
}

float *ov_point_blocks_crop(size_t *count, const OvPointBlocks *blocks, const OvBox *box)
{
    size_t n_near, most = 0;
    g_autofree int32_t *near = ov_point_blocks_near(&n_near, blocks, box);

    for (size_t k = 0; k < n_near; k++)
        most += blocks->offsets[near[k] + 1] - blocks->offsets[near[k]];
    float *inside = g_new(float, 3 * most);

    *count = 0;
    for (size_t k = 0; k < n_near; k++) {
        const size_t first = blocks->offsets[near[k]], end = blocks->offsets[near[k] + 1];

        *count += ov_box_select_points(inside + 3 * *count, box, blocks->xyz[first], end - first, 0);
    }
    return inside;
}
