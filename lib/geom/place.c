#include "geom/place.h"

#include <glib.h>
#include <math.h>

OvBox ov_box_upright(const float size[3], const OvRigid *world_from_box)
{
    const double(*m)[4] = world_from_box->m;

    int up = 2;

    for (int k = 0; k < 2; k++)
        if (fabs(m[2][k]) > fabs(m[2][up]))
            up = k;

    int along = up == 0 ? 1 : 0;

    return (OvBox){(float)m[0][3],
                   (float)m[1][3],
                   (float)m[2][3],
                   size[along],
                   size[3 - up - along],
                   size[up],
                   (float)atan2(m[1][along], m[0][along])};
}

double ov_source_heading(const OvRigid *world_from_source)
{
    const double(*m)[4] = world_from_source->m;

    return fabs(m[2][0]) < G_SQRT2 / 2 ? atan2(m[1][0], m[0][0]) : 0;
}

OvBox ov_box_place(OvBox box, const double centre[3], const float *rotation, const OvRigid *world_from_source)
{
    const float *q = rotation ? rotation : (const float[]){0, 0, 0, 1};
    const OvRigid source_from_box = ov_pose_from_quaternion((double[]){q[0], q[1], q[2], q[3]}, centre);
    const OvRigid world_from_box = ov_rigid_compose(world_from_source, &source_from_box);
    const OvBox turned = ov_box_upright((float[]){box.l, box.w, box.h}, &world_from_box);

    return rotation ? turned : (OvBox){turned.x,
                                       turned.y,
                                       turned.z,
                                       box.l,
                                       box.w,
                                       box.h,
                                       box.yaw + (float)ov_source_heading(world_from_source)};
}
