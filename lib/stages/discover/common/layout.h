/* What a view shows of its room: the floor, and the direction of the walls. */
#pragma once

#include "stages/discover/common/view.h"

typedef struct {
    float floor_z;      /* from the camera, so negative */
    float floor_spread; /* how far off it may be, in metres: large where the floor is out of view */
    float wall_yaw;     /* in [-pi/4, pi/4] */
} OvRoomLayout;

/* known_floor_z is in the world, or NAN if the view has to tell. */
OvRoomLayout ov_layout_of_view(const OvView *view, float known_floor_z);

/* The yaw, in [-pi/4, pi/4], that most upright samples face or are square to. `weights` may be NULL.
 * *agreeing gets the weight of the samples that do. */
float ov_dominant_yaw(const OvDepthSample *samples, const float *weights, size_t count, float *agreeing);
