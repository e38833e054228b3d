/* Points counted in upright columns of thin bins: what finding floors and planning tiles need of a scene. */
#pragma once

#include "geom/voxel.h"

#include <math.h>

#define OV_COLUMN_M 0.2F /* a column's side */
#define OV_BIN_M 0.04F   /* a bin's height */

/* A bin that holds points. */
typedef struct {
    OvVoxelKey key; /* within a column, it rises by 1 with each OV_BIN_M */
    float z, count; /* its points' mean height, and their number */
    int32_t facing; /* how many were seen from above, less how many from below */
} OvBin;

typedef struct {
    OvVoxels *grid; /* numbers the columns, by ov_column_key(); those from `n` on hold no points */
    size_t n;
    OvBin *bins;     /* column by column, lowest first */
    size_t *offsets; /* (n + 1): column c has bins offsets[c] to offsets[c + 1] - 1 */
} OvColumns;

typedef struct OvColumnsBuilder OvColumnsBuilder;

OvColumnsBuilder *ov_columns_begin(void);
void ov_columns_builder_free(OvColumnsBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvColumnsBuilder, ov_columns_builder_free)

/* xyz is (count, 3); points out of range are left out. eye_z is the height that they were seen from, or NAN.
 */
void ov_columns_add(OvColumnsBuilder *builder, const float *xyz, size_t count, float eye_z);
OvColumns *ov_columns_finish(const OvColumnsBuilder *builder);
void ov_columns_free(OvColumns *columns);

/* Further from the origin, float32 cannot place a point to a centimetre. */
static inline gboolean ov_point_in_range(const float point[3])
{
    return fabsf(point[0]) + fabsf(point[1]) + fabsf(point[2]) < 1e5F;
}

static inline OvVoxelKey ov_column_key(const float xy[2])
{
    return ov_voxel_key((float[]){xy[0], xy[1], 0}, 1 / OV_COLUMN_M);
}

/* The x (axis 0) or y (axis 1) of a column's middle. */
static inline float ov_column_middle(OvVoxelKey key, int axis)
{
    const int32_t index = (int32_t)(key >> (2 - axis) * OV_VOXEL_BITS & ((1 << OV_VOXEL_BITS) - 1));

    return ((float)(index - (1 << (OV_VOXEL_BITS - 1))) + 0.5F) * OV_COLUMN_M;
}

/* The number of the column dx and dy columns away, each from -2 to 2, or OV_NO_VOXEL. */
static inline int32_t ov_column_beside(const OvColumns *columns, int32_t column, int dx, int dy)
{
    return ov_voxels_find(columns->grid, ov_voxel_step(columns->grid->keys[column], dx, dy, 0));
}

/* How many of the column's bins lie between these heights. The column may be OV_NO_VOXEL. */
int ov_column_count_bins(const OvColumns *columns, int32_t column, float low, float high);
