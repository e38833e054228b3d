#include "stages/import/own_boxes.h"

#include "store/boxes_place.h"

enum { SAMPLES_ACROSS = 80 };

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
    for (guint i = unheld->len; i-- > 0;)
        if (ov_boxes_with_points(&g_array_index(unheld, OvBox, i), 1, *points->xyz, points->n))
            g_array_remove_index_fast(unheld, i);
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
