/* Which way is up in a capture's own coordinates. */
#pragma once

#include "formats/captures/convention.h"
#include "formats/captures/vertical.h"

/* From the surfaces that the views show, near the way that the camera was held, or near `usual` unless that
 * is zero. The views' poses must be camera-to-world. Fails, with the cause, where they do not settle it. */
OV_CHECKED gboolean ov_up_from_views(OvVector *up, const GArray *views, OvVector usual, GError **error);

/* Fails unless the cloud has the size of a room or a building in metres. */
OV_CHECKED gboolean ov_check_cloud_size(const OvPoints *points, GError **error);
/* From the shape of a room's point cloud, in metres. */
OV_CHECKED gboolean ov_up_from_points(OvVector *up, const OvPoints *points, GError **error);

/* The least turn that takes `up` to +z. */
OvRigid ov_level_rotation(OvVector up);

/* One of the coordinates' own axes if it is that near, since a gravity-aligned world is exact. */
OvVector ov_snap_to_axis(OvVector up);
/* "+y", or the vector. */
char *ov_up_describe(OvVector up);

/* How many clockwise quarter turns would stand the cameras' images upright, in a world whose z is up. */
int ov_quarter_turns(const OvScan *scan);

/* Whether it is near +z or +y, as in nearly all files. */
gboolean ov_up_is_usual(OvVector up);
