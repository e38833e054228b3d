/* A stream's cloud, stood upright near the origin, as a detector takes it. */
#pragma once

#include "formats/cloud.h"
#include "geom/gravity.h"
#include "store/scenes.h"

/* Drops the points that are not finite, and those at 0, 0, 0, which is how sensors mark no reading. Fails if
 * none is left, or if they are not in metres. */
OV_CHECKED gboolean ov_cloud_clean(OvCloud *cloud, GError **error);

/* Of a clean cloud: one camera's view, or a whole room. */
OV_CHECKED gboolean ov_cloud_find_up(OvVector *up, const OvCloud *cloud, GError **error);

/* Turns up to +z. A sensor's view is also turned to face +y, as the frames that detectors learn from do; and
 * a far cloud is shifted near, by whole voxels. */
OvRigid ov_cloud_level(const OvCloud *cloud, OvVector up, double voxel);
OvPoints *ov_cloud_moved(const OvCloud *cloud, const OvRigid *target_from_cloud, gboolean with_color);
