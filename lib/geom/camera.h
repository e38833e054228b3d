/* Rigid transforms and pinhole cameras. Camera frame: x right, y down, z forward. World: z up, metres. */
#pragma once

#include <stdbool.h>

/* A `target_from_source`: x_in_target = m[:, :3] x_in_source + m[:, 3]. */
typedef struct {
    double m[3][4];
} OvRigid;

#define OV_RIGID_IDENTITY ((OvRigid){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}})

/* From 4x4 or 3x4 values, row by row. */
OvRigid ov_rigid_from_rows(const double *values);
void ov_rigid_to_rows(double values[16], const OvRigid *rigid);
/* Finite, with a rotation that is orthonormal to 1% and no mirror. */
bool ov_rigid_is_valid(const OvRigid *rigid);
OvRigid ov_rigid_compose(const OvRigid *c_from_b, const OvRigid *b_from_a);
OvRigid ov_rigid_inverse(const OvRigid *rigid);
/* A rotation about `axis_angle` by its length in radians, then a translation. */
OvRigid ov_pose_from_axis_angle(const double axis_angle[3], const double shift[3]);
/* An invalid pose unless the quaternion's length is near 1. */
OvRigid ov_pose_from_quaternion(const double xyzw[4], const double shift[3]);
/* The rotation as a unit quaternion x, y, z, w, with w >= 0. */
void ov_rigid_quaternion(float xyzw[4], const OvRigid *rigid);

/* `out` may be `in`. */
static inline void ov_rigid_apply(float out[3], const OvRigid *rigid, const float in[3])
{
    const double x = in[0], y = in[1], z = in[2];

    for (int i = 0; i < 3; i++)
        out[i] = (float)(rigid->m[i][0] * x + rigid->m[i][1] * y + rigid->m[i][2] * z + rigid->m[i][3]);
}

/* Pixel (u, v) is (column, row); the first pixel's centre is (0, 0). */
typedef struct {
    int width, height;
    float fx, fy, cx, cy;
} OvCamera;

#define OV_CAMERA_MAX_SIDE 16384

bool ov_camera_is_valid(const OvCamera *camera);

/* `depth` is along z, not along the ray. */
static inline void ov_camera_unproject(float x_in_cam[3], const OvCamera *camera, float u, float v,
                                       float depth)
{
    x_in_cam[0] = (u - camera->cx) * depth / camera->fx;
    x_in_cam[1] = (v - camera->cy) * depth / camera->fy;
    x_in_cam[2] = depth;
}

/* The point must be in front of the camera. */
static inline void ov_camera_project(float uv[2], const OvCamera *camera, const float x_in_cam[3])
{
    uv[0] = camera->fx * x_in_cam[0] / x_in_cam[2] + camera->cx;
    uv[1] = camera->fy * x_in_cam[1] / x_in_cam[2] + camera->cy;
}
