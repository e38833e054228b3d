/* Intrinsics and poses as other people's files hold them. */
#pragma once

#include "base/tree.h"
#include "geom/distortion.h"

/* From a 3x3, 3x4 or 4x4 matrix by rows, a 3x3 one by columns, `fx fy cx cy`, or `width height fx fy cx cy`.
 * Only the last gives the camera a size; otherwise it is 0 by 0. */
OV_CHECKED gboolean ov_intrinsics_from_numbers(OvCamera *camera, const double *values, size_t n,
                                               GError **error);
/* From OpenCV's 4, 5 or 8 coefficients (k1 k2 p1 p2 k3 k4 k5 k6), or its fisheye model's 4. */
OV_CHECKED gboolean ov_distortion_from_numbers(OvDistortion *lens, gboolean is_fisheye, const double *values,
                                               size_t n, GError **error);

/* A text file of intrinsics as above, perhaps with coefficients after them; or JSON or YAML as Open3D,
 * OpenCV, ROS and RealSense write it. */
OV_CHECKED gboolean ov_calibration_read(OvCamera *camera, OvDistortion *lens, const char *path,
                                        GError **error);
/* The same where there must be no distortion. */
OV_CHECKED gboolean ov_intrinsics_read(OvCamera *camera, const char *path, GError **error);

/* YAML as OpenCV's FileStorage writes it, whose first line no other parser takes. */
OV_CHECKED json_t *ov_opencv_yaml_read(const char *path, GError **error);

/* The same view, resampled to another size. */
OvCamera ov_camera_resized(const OvCamera *camera, int width, int height);

/* Gives a camera without a size the one of `sizes` (n, 2) that has its principal point near the middle, the
 * first if it can. Images are often resized without their intrinsics, and this is what shows it. */
OV_CHECKED gboolean ov_camera_find_size(OvCamera *camera, const int (*sizes)[2], size_t n, GError **error);

/* A text file of a 4x4 or 3x4 matrix. It may be invalid, as it is where tracking was lost. */
OV_CHECKED gboolean ov_pose_read(OvRigid *pose, const char *path, GError **error);
/* From n = 12 or 16 numbers by rows, or 16 by columns. */
OV_CHECKED gboolean ov_pose_from_numbers(OvRigid *pose, const double *values, size_t n, GError **error);
