/* Lens distortion, in OpenCV's two models. */
#pragma once

#include "geom/camera.h"

#include <stdint.h>

/* All zero is no distortion. */
typedef struct {
    double k[8];  /* k1 k2 p1 p2 k3 k4 k5 k6: ROS's plumb_bob and rational_polynomial */
    bool fisheye; /* k is then k1 k2 k3 k4: ROS's equidistant */
} OvDistortion;

bool ov_distortion_is_none(const OvDistortion *lens);

/* Where the lens puts what a pinhole shows at (u, v); and the reverse, within the image. */
void ov_distort_pixel(double uv[2], const OvDistortion *lens, const OvCamera *camera, double u, double v);
void ov_undistort_pixel(double uv[2], const OvDistortion *lens, const OvCamera *camera, double u, double v);

/* How far, in pixels, the lens moves the corner of the image that it moves most. */
double ov_distortion_reach(const OvDistortion *lens, const OvCamera *camera);

/* Each makes the image that the same camera would take without the distortion, in place. What the lens did
 * not see becomes 0. Depth is (height, width), and takes the nearest reading; colour is (height, width, 3).
 */
void ov_undistort_depth(uint16_t *units, const OvDistortion *lens, const OvCamera *camera);
void ov_undistort_color(uint8_t *rgb, const OvDistortion *lens, const OvCamera *camera);
