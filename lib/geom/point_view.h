/* The depth image that a point cloud was made from, where it is one camera's view in that camera's
 * coordinates. */
#pragma once

#include "geom/depth_view.h"

enum { OV_POINT_VIEW_UNITS_PER_M = 1000 };

/* Returns FALSE, and leaves nothing to free, unless the points (in metres) are one layer as the origin sees
 * them along +z (OpenCV), -z (OpenGL), +x (ROS) or +y (SUN RGB-D). The image's top is that convention's up.
 */
gboolean ov_view_of_points(OvDepthView *view, const float (*xyz)[3], size_t n);
