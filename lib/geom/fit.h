/* Upright boxes around points. xyz is (count, 3), finite, with count > 0. */
#pragma once

#include "geom/box.h"

/* The smallest box at this yaw around the points, each size being at least min_size. */
OvBox ov_box_fit(const float *xyz, size_t count, float yaw, float min_size);

/* The yaw, in [-pi/4, pi/4], of the rectangle of least area around the points seen from above. */
float ov_min_area_yaw(const float *xyz, size_t count);

/* The direction in which the points, seen from above, spread most. */
float ov_principal_yaw(const float *xyz, size_t count);

/* The equivalent of a yaw in [-pi/4, pi/4]: a rectangle's sides repeat every quarter turn. */
float ov_quarter_yaw(float yaw);
