#include "geom/camera.h"

#include <math.h>
#include <string.h>

static const double QUATERNION_TOLERANCE = 0.05;

#define ROTATION_TOLERANCE 0.01

OvRigid ov_rigid_from_rows(const double *values)
{
    OvRigid rigid;

    memcpy(rigid.m, values, sizeof rigid.m);
    return rigid;
}

void ov_rigid_to_rows(double values[16], const OvRigid *rigid)
{
    memcpy(values, rigid->m, sizeof rigid->m);
    memcpy(values + 12, (double[]){0, 0, 0, 1}, 4 * sizeof(double));
}

/* Of element (i, j) of the rotation. */
static double cofactor(const OvRigid *rigid, int i, int j)
{
    const double *a = rigid->m[(i + 1) % 3], *b = rigid->m[(i + 2) % 3];

    return a[(j + 1) % 3] * b[(j + 2) % 3] - a[(j + 2) % 3] * b[(j + 1) % 3];
}

static double determinant(const OvRigid *rigid)
{
    const double *row = rigid->m[0];

    return row[0] * cofactor(rigid, 0, 0) + row[1] * cofactor(rigid, 0, 1) + row[2] * cofactor(rigid, 0, 2);
}

bool ov_rigid_is_valid(const OvRigid *rigid)
{
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            const double *a = rigid->m[i], *b = rigid->m[j];

            if (!(fabs(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] - (i == j)) <= ROTATION_TOLERANCE))
                return false;
        }
        if (!isfinite(rigid->m[i][3]))
            return false;
    }
    return determinant(rigid) > 0;
}

OvRigid ov_rigid_compose(const OvRigid *c_from_b, const OvRigid *b_from_a)
{
    OvRigid c_from_a = {0};

    for (int i = 0; i < 3; i++) {
        c_from_a.m[i][3] = c_from_b->m[i][3];
        for (int j = 0; j < 4; j++)
            for (int k = 0; k < 3; k++)
                c_from_a.m[i][j] += c_from_b->m[i][k] * b_from_a->m[k][j];
    }
    return c_from_a;
}

/* The true inverse rather than the transpose: rotations read from text are only nearly orthonormal. */
OvRigid ov_rigid_inverse(const OvRigid *rigid)
{
    OvRigid inverse = {0};
    double scale = 1 / determinant(rigid);

    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            inverse.m[i][j] = cofactor(rigid, j, i) * scale;
            inverse.m[i][3] -= inverse.m[i][j] * rigid->m[j][3];
        }
    }
    return inverse;
}

void ov_rigid_quaternion(float xyzw[4], const OvRigid *rigid)
{
    const double(*m)[4] = rigid->m;
    /* Four times q q^T: any row is q, scaled, and the one with the largest diagonal is the most exact. */
    const double outer[4][4] = {
        {1 + m[0][0] - m[1][1] - m[2][2], m[0][1] + m[1][0], m[0][2] + m[2][0], m[2][1] - m[1][2]},
        {m[0][1] + m[1][0], 1 - m[0][0] + m[1][1] - m[2][2], m[1][2] + m[2][1], m[0][2] - m[2][0]},
        {m[0][2] + m[2][0], m[1][2] + m[2][1], 1 - m[0][0] - m[1][1] + m[2][2], m[1][0] - m[0][1]},
        {m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1], 1 + m[0][0] + m[1][1] + m[2][2]}};
    int best = 0;

    for (int i = 1; i < 4; i++)
        best = outer[i][i] > outer[best][best] ? i : best;

    const double *q = outer[best];
    double length = copysign(hypot(hypot(q[0], q[1]), hypot(q[2], q[3])), q[3]);

    for (int i = 0; i < 4; i++)
        xyzw[i] = (float)(q[i] / length);
}

bool ov_camera_is_valid(const OvCamera *camera)
{
    return camera->width > 0 && camera->width <= OV_CAMERA_MAX_SIDE && camera->height > 0 &&
           camera->height <= OV_CAMERA_MAX_SIDE && camera->fx > 0 && camera->fy > 0 &&
           isfinite(camera->fx + camera->fy + camera->cx + camera->cy);
}

OvRigid ov_pose_from_quaternion(const double xyzw[4], const double shift[3])
{
    double x = xyzw[0], y = xyzw[1], z = xyzw[2], w = xyzw[3], square = x * x + y * y + z * z + w * w;
    double s = fabs(square - 1) < QUATERNION_TOLERANCE ? 2 / square : (double)NAN;

    return (OvRigid){{{1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), shift[0]},
                      {s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), shift[1]},
                      {s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), shift[2]}}};
}

OvRigid ov_pose_from_axis_angle(const double axis_angle[3], const double shift[3])
{
    const double *v = axis_angle;
    double angle = sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]), s = angle > 0 ? sin(angle / 2) / angle : 0;

    return ov_pose_from_quaternion((double[]){v[0] * s, v[1] * s, v[2] * s, cos(angle / 2)}, shift);
}
