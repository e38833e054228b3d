#include "formats/own_boxes.h"

#include "formats/calibration.h"

#include <math.h>

enum { MIN_HELD_POINTS = 5, SAMPLES_ACROSS = 160 };
static const float HELD_MARGIN_M = 0.02F;

/* The box's axis nearest to upright gives h, and the first of the others l. */
static OvBox stand_upright(const OvBox *box, const OvRigid *world_from_box)
{
    const double(*m)[4] = world_from_box->m;
    const float size[3] = {box->l, box->w, box->h};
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

static OvBox place_box(OvBox box, const float *rotation, const OvRigid *world_from_source)
{
    float centre[3] = {box.x, box.y, box.z};

    if (rotation) {
        OvRigid source_from_box = ov_pose_from_quaternion(
            (double[]){rotation[0], rotation[1], rotation[2], rotation[3]}, (double[]){box.x, box.y, box.z});
        OvRigid world_from_box = ov_rigid_compose(world_from_source, &source_from_box);

        return stand_upright(&box, &world_from_box);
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
        ov_scan_add_box(scan,
                        place_box(boxes->box[i], rotations ? rotations + 4 * i : NULL, &world_from_source),
                        boxes->label[i] < 0 ? NULL : boxes->classes->name[boxes->label[i]]);
}

static void count_points(size_t *counts, const OvBoxes *boxes, const OvPoints *points)
{
    for (size_t i = 0; i < boxes->n; i++)
        if (counts[i] < MIN_HELD_POINTS)
            counts[i] += ov_box_count_points(&boxes->box[i], *points->xyz, points->n, HELD_MARGIN_M);
}

gboolean ov_own_boxes_count_held(size_t *held, OvScan *scan, const OvBoxes *boxes, GError **error)
{
    g_autofree size_t *counts = g_new0(size_t, boxes->n + 1);

    if (scan->points)
        count_points(counts, boxes, scan->points);
    for (size_t i = 0; !scan->points && i < scan->shots->len; i++) {
        const OvShot *shot = ov_scan_shot(scan, i);
        g_autofree float *depth_m = ov_frame_depth(&shot->frame, shot->depth, error);

        if (!depth_m)
            return FALSE;

        g_autoptr(OvPoints) points =
            ov_frame_points(&shot->frame, depth_m, NULL, MAX(shot->frame.depth.width / SAMPLES_ACROSS, 1));

        count_points(counts, boxes, points);
    }
    *held = 0;
    for (size_t i = 0; i < boxes->n; i++)
        *held += counts[i] >= MIN_HELD_POINTS;
    return TRUE;
}
