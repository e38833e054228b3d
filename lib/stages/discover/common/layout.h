/* What a view shows of its room: the floor, and the direction of the walls. */
#pragma once

#include "stages/discover/common/view.h"
#include "store/survey.h"

typedef struct {
    float floor_z; /* from the camera; unless it was seen, the highest that it can be */
    bool floor_seen;
    float wall_yaw;         /* in [-pi/4, pi/4] */
    const OvFloors *floors; /* the scene's */
    float camera_z;         /* in the world */
} OvRoomLayout;

/* Its floor is only a bound, as a view may show several. `floors` must outlive it. */
OvRoomLayout ov_layout_of_view(const OvView *view, const OvFloors *floors);

/* The same with the floor under a point of the world, where the scene shows one. */
OvRoomLayout ov_layout_at(const OvRoomLayout *of_view, const float point[3]);

/* The height of a point of the world over the layout's floor. */
static inline float ov_layout_height(const OvRoomLayout *layout, float z)
{
    return z - layout->camera_z - layout->floor_z;
}

/* The yaw, in [-pi/4, pi/4], that most upright samples face or are square to. `weights` may be NULL.
 * *agreeing gets the weight of the samples that do. */
float ov_dominant_yaw(const OvDepthSample *samples, const float *weights, size_t count, float *agreeing);
