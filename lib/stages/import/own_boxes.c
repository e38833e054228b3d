#include "stages/import/own_boxes.h"

#include "store/boxes_place.h"

enum { SAMPLES_ACROSS = 80, MAX_TESTED = 200 };

void ov_own_boxes_take(OvScan *scan, const OvBoxes *boxes, size_t scene, gboolean in_source)
{
    const OvRigid world_from_source = in_source ? scan->world_from_source : OV_RIGID_IDENTITY;

    ov_scan_annotate(scan);
    for (size_t i = boxes->offsets[scene]; i < boxes->offsets[scene + 1]; i++)
        ov_scan_add_box(scan, ov_boxes_placed(boxes, i, &world_from_source),
                        boxes->label[i] < 0 ? NULL : boxes->classes->name[boxes->label[i]]);
}

void ov_own_boxes_test(GArray *unheld, OvBoxVotes *votes, const OvPoints *points)
{
    if (votes)
        ov_box_votes_add(votes, (const OvBox *)unheld->data, unheld->len, points);

    /* So that time stays linear in a building, each box that is tested stands for the next few. */
    const guint step = unheld->len / MAX_TESTED + 1;
    OvBox *boxes = (OvBox *)unheld->data;
    gboolean held = FALSE;
    guint kept = 0;

    for (guint i = 0; i < unheld->len; i++) {
        if (i % step == 0)
            held = ov_boxes_with_points(&boxes[i], 1, *points->xyz, points->n) > 0;
        if (!held)
            boxes[kept++] = boxes[i];
    }
    g_array_set_size(unheld, kept);
}

gboolean ov_own_boxes_test_shot(GArray *unheld, OvBoxVotes *votes, const OvShot *shot, GError **error)
{
    if (!unheld->len)
        return TRUE;

    g_autofree float *depth_m = ov_frame_depth(&shot->frame, shot->depth, error);

    if (!depth_m)
        return FALSE;

    g_autoptr(OvPoints) points =
        ov_frame_points(&shot->frame, depth_m, NULL, MAX(shot->frame.depth.width / SAMPLES_ACROSS, 1));

    ov_own_boxes_test(unheld, votes, points);
    return TRUE;
}
