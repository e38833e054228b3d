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

OvBox ov_box_place(OvBox box, const float *rotation, const OvRigid *world_from_source)
{
    float centre[3] = {box.x, box.y, box.z};

    if (rotation) {
        OvRigid source_from_box = ov_pose_from_quaternion(
            (double[]){rotation[0], rotation[1], rotation[2], rotation[3]}, (double[]){box.x, box.y, box.z});
        OvRigid world_from_box = ov_rigid_compose(world_from_source, &source_from_box);

        return ov_box_upright((float[]){box.l, box.w, box.h}, &world_from_box);
    }
    ov_rigid_apply(centre, world_from_source, centre);
    /* Yaw counts from the source's x, or from the world's where that points up. */
    if (fabs(world_from_source->m[2][0]) < G_SQRT2 / 2)
        box.yaw += (float)atan2(world_from_source->m[1][0], world_from_source->m[0][0]);
    return (OvBox){centre[0], centre[1], centre[2], box.l, box.w, box.h, box.yaw};
}
