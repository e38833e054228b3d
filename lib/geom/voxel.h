/* A hash of occupied voxels, and clustering on it. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>

/* Three cell indices of 21 bits each. Points beyond a million cells from the origin share the outermost
 * cells. */
typedef uint64_t OvVoxelKey;

enum { OV_VOXEL_BITS = 21, OV_NO_VOXEL = -1 };

static inline OvVoxelKey ov_voxel_key(const float point[3], float cells_per_metre)
{
    const float limit = (1 << (OV_VOXEL_BITS - 1)) - 4;
    OvVoxelKey key = 0;

    for (int k = 0; k < 3; k++) {
        const float scaled = MIN(MAX(point[k] * cells_per_metre, -limit), limit);
        const int32_t truncated = (int32_t)scaled;

        key = key << OV_VOXEL_BITS |
              (OvVoxelKey)(truncated - (scaled < (float)truncated) + (1 << (OV_VOXEL_BITS - 1)));
    }
    return key;
}

/* The voxel's side is the power of two nearest to `side_m`, and each side has keys of its own. */
static inline OvVoxelKey ov_voxel_key_of_side(const float point[3], float side_m)
{
    const int level = ilogbf(side_m * (float)G_SQRT2);

    return ov_voxel_key(point, ldexpf(1, -level)) + ((OvVoxelKey)level << 58);
}

/* The key of a neighbour; each step is from -2 to 2. */
static inline OvVoxelKey ov_voxel_step(OvVoxelKey key, int dx, int dy, int dz)
{
    const int64_t side = 1 << OV_VOXEL_BITS;

    return key + (OvVoxelKey)((dx * side + dy) * side + dz);
}

/* Numbers voxels from 0, in the order in which they are first added. */
typedef struct {
    OvVoxelKey *keys; /* (count) */
    size_t count;
    int32_t *slots; /* open addressing, at most a quarter full */
    int slot_bits;
} OvVoxels;

/* Has room for `expected` voxels, and grows past that. */
OvVoxels *ov_voxels_new(size_t expected);
void ov_voxels_free(OvVoxels *voxels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvVoxels, ov_voxels_free)

/* Returns the voxel's number, which is the former count if it is new. */
int32_t ov_voxels_add(OvVoxels *voxels, OvVoxelKey key);

/* Returns the voxel's number, or OV_NO_VOXEL. */
int32_t ov_voxels_find(const OvVoxels *voxels, OvVoxelKey key);

/* Moves the first point of each voxel to the front of xyz (count, 3), and returns how many there are. */
size_t ov_thin_points(float *xyz, size_t count, float cell);

/* Joins points whose voxels touch by a face, an edge or a corner. cluster (count) gets each point's cluster,
 * numbered in order of first points; returns how many clusters there are. */
size_t ov_cluster_points(const float *xyz, size_t count, float cell, int32_t *cluster);
