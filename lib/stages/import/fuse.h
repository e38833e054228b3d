/* A room's points from its frames: the mean position and colour of what falls in each voxel. */
#pragma once

#include "formats/scan.h"

typedef struct OvFusion OvFusion;

OvFusion *ov_fusion_new(float voxel_m);
void ov_fusion_free(OvFusion *fusion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFusion, ov_fusion_free)

/* A loaded shot's share: as many of its points as the voxels can tell apart, less those that float between
 * surfaces. Changes depth_m. Any thread. */
OV_CHECKED OvPoints *ov_fusion_sample(const OvFusion *fusion, const OvShot *shot, float *depth_m,
                                      GError **error);
void ov_fusion_add(OvFusion *fusion, const OvPoints *sample);
OvPoints *ov_fusion_points(OvFusion *fusion); /* once, at the end */
