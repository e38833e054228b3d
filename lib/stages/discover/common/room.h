/* A room's height and the direction of its walls. xyz is (count, 3), evenly spread over surfaces. */
#pragma once

#include <stddef.h>

/* The height below which lies this share of them; count > 0. */
float ov_height_quantile(const float *xyz, size_t count, float share);

/* The yaw, in [-pi/4, pi/4], along which the points line up best. */
float ov_room_yaw(const float *xyz, size_t count);
