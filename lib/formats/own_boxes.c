#include "formats/own_boxes.h"

#include "formats/calibration.h"

#include <math.h>

enum { SAMPLES_ACROSS = 80 };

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

OvBox ov_own_box_place(OvBox box, const float *rotation, const OvRigid *world_from_source)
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

void ov_own_boxes_take(OvScan *scan, const OvBoxes *boxes, size_t scene, gboolean in_source)
{
    const float *rotations = ov_boxes_column(boxes, OV_ROTATION, 4);
    const OvRigid world_from_source = in_source ? scan->world_from_source : OV_RIGID_IDENTITY;

    ov_scan_annotate(scan);
    for (size_t i = boxes->offsets[scene]; i < boxes->offsets[scene + 1]; i++)
        ov_scan_add_box(
            scan, ov_own_box_place(boxes->box[i], rotations ? rotations + 4 * i : NULL, &world_from_source),
            boxes->label[i] < 0 ? NULL : boxes->classes->name[boxes->label[i]]);
}

void ov_own_boxes_drop_held(GArray *boxes, const OvPoints *points)
{
    for (guint i = boxes->len; i-- > 0;)
        if (ov_boxes_with_points(&g_array_index(boxes, OvBox, i), 1, *points->xyz, points->n))
            g_array_remove_index_fast(boxes, i);
}

gboolean ov_own_boxes_drop_seen(GArray *boxes, const OvShot *shot, GError **error)
{
    if (!boxes->len)
        return TRUE;

    g_autofree float *depth_m = ov_frame_depth(&shot->frame, shot->depth, error);

    if (!depth_m)
        return FALSE;

    g_autoptr(OvPoints) points =
        ov_frame_points(&shot->frame, depth_m, NULL, MAX(shot->frame.depth.width / SAMPLES_ACROSS, 1));

    ov_own_boxes_drop_held(boxes, points);
    return TRUE;
}
