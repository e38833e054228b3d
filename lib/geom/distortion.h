/* Lens distortion, in OpenCV's two models. */
#pragma once

#include "geom/camera.h"

/* All zero is no distortion. */
typedef struct {
    double k[8];  /* k1 k2 p1 p2 k3 k4 k5 k6: ROS's plumb_bob and rational_polynomial */
    bool fisheye; /* k is then k1 k2 k3 k4: ROS's equidistant */
} OvDistortion;
