/* Points grouped by cubes, so that those in one place are found without a pass over all of them. */
#pragma once

#include "geom/box_tree.h"

typedef struct {
    size_t n;
    float (*xyz)[3]; /* (n), block by block */
    size_t *offsets; /* (tree->n + 1): block b has the points offsets[b] to offsets[b + 1] - 1 */
    OvBoxTree *tree; /* of the cubes */
} OvPointBlocks;

#define OV_BLOCK_M 0.5f

/* Copies xyz (count, 3). */
OvPointBlocks *ov_point_blocks_new(const float *xyz, size_t count);
void ov_point_blocks_free(OvPointBlocks *blocks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvPointBlocks, ov_point_blocks_free)

/* The blocks that may have points in the box, in rising order. Free with g_free(). */
int32_t *ov_point_blocks_near(size_t *count, const OvPointBlocks *blocks, const OvBox *box);

/* The points in the box, (*count, 3). Free with g_free(). */
float *ov_point_blocks_crop(size_t *count, const OvPointBlocks *blocks, const OvBox *box);
