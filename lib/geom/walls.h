/* The direction of a scene's walls, from points without normals. */
#pragma once

#include <stddef.h>

/* The yaw, to a degree and within about +-pi/4, along and across which the points bunch most, as seen from
 * above. 0 without points. */
float ov_wall_yaw(const float (*xyz)[3], size_t count);
