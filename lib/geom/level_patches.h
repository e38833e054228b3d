/* The level and gently sloping surfaces among a scene's points: floors, ramps, table tops, and those
 * ceilings that are not known to have been seen from below. */
#pragma once

#include "geom/columns.h"

/* Where a surface crosses a column. */
typedef struct {
    int32_t column;
    float z;
    gboolean upward; /* it is known to have been seen from above */
} OvLevelPatch;

typedef struct {
    const OvColumns *columns;
    GArray *all;       /* OvLevelPatch, column by column */
    size_t *offsets;   /* (columns->n + 1) into `all` */
    GPtrArray *groups; /* a GArray of OvLevelPatch for each connected surface, by rising lowest point */
} OvLevelPatches;

OvLevelPatches *ov_level_patches_find(const OvColumns *columns);
void ov_level_patches_free(OvLevelPatches *patches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvLevelPatches, ov_level_patches_free)

/* The most that a surface rises from one column to the next: a slope of 22 degrees, but no stair. */
#define OV_PATCH_STEP_M 0.08F

/* The place in `all` of the column's lowest patch between these heights, or -1. */
int32_t ov_level_patch_between(const OvLevelPatches *patches, int32_t column, float low, float high);
