/* The floor and the walls' direction, from a scene's points. xyz is (count, 3), evenly spread over surfaces.
 */
#pragma once

#include "store/scenes.h"

/* The height below which lies this share of them; count > 0. */
float ov_height_quantile(const float *xyz, size_t count, float share);

/* The height of the lowest level layer, or NAN if the points end in none. */
float ov_room_floor(const float *xyz, size_t count);

/* The floor of a scene with several frames. NAN if it shows none, and for a lone frame, which its view tells
 * better. */
OV_CHECKED gboolean ov_scene_floor(float *floor_z, const OvScene *scene, GError **error);

/* The yaw, in [-pi/4, pi/4], along which the points line up best. */
float ov_room_yaw(const float *xyz, size_t count);
