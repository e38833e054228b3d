/* One point cloud for all of a scene's frames, so that a mask becomes a set of point numbers and masks of
 * different frames can be compared. Points are denser where a camera came closer. */
#pragma once

#include "stages/discover/common/blocks.h"
#include "stages/discover/common/view.h"

typedef struct {
    OvPointBlocks *points; /* in the world */
    GArray *keyframes;     /* of size_t: the frames that it was made from, as positions in the list given */
    float spacing;         /* between neighbouring points, as a share of their depth */
} OvVoxelCloud;

/* `frames` (count) are positions in the scene. A frame whose surfaces many others show is left out, so that
 * the work on a long video depends on the size of the place and not on the number of frames. */
OV_CHECKED OvVoxelCloud *ov_voxel_cloud_new(const OvScene *scene, const size_t *frames, size_t count,
                                            GError **error);
void ov_voxel_cloud_free(OvVoxelCloud *cloud);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvVoxelCloud, ov_voxel_cloud_free)

typedef struct {
    int32_t point;
    float x, y;  /* in the view */
    float depth; /* the view's reading there */
} OvVisiblePoint;

/* A GArray of OvVisiblePoint, by rising number: the points that agree with the view's depth. */
GArray *ov_voxel_cloud_visible(const OvVoxelCloud *cloud, const OvView *view);
