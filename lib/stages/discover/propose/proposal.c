#include "stages/discover/propose/proposal.h"

#include "geom/nms.h"
#include "geom/voxel.h"

#include <string.h>

enum { FRAME_POINTS = 30000, LEAST_POINTS = 64, BOX_WIDTH = sizeof(OvBox) / sizeof(float) };

OvPoints *ov_surface_points(const OvScene *scene, GError **error)
{
    return ov_scene_points(scene, scene->n_stored_points ? 0 : FRAME_POINTS * scene->n_frames, FALSE, error);
}

static void clear_proposal(void *proposal)
{
    g_free(((OvProposal *)proposal)->xyz);
}

GArray *ov_proposals_new(void)
{
    GArray *proposals = g_array_new(FALSE, FALSE, sizeof(OvProposal));

    g_array_set_clear_func(proposals, clear_proposal);
    return proposals;
}

void ov_proposal_thin(OvProposal *proposal, size_t most)
{
    const size_t limit = MAX((size_t)(CLAMP(proposal->score, 0, 1) * (float)most), LEAST_POINTS);

    for (int cell_mm = 8; proposal->n_points > limit; cell_mm += cell_mm / 2)
        proposal->n_points = ov_thin_points(proposal->xyz, proposal->n_points, (float)cell_mm / 1000);
    proposal->xyz = g_renew(float, proposal->xyz, 3 * proposal->n_points);
}

void ov_proposals_suppress(GArray *proposals, double max_iou)
{
    gsize count;
    g_autofree OvProposal *all = g_array_steal(proposals, &count);
    g_autofree OvBox *boxes = g_new(OvBox, count);
    g_autofree float *scores = g_new(float, count);
    g_autofree int32_t *kept = g_new(int32_t, count);

    for (size_t i = 0; i < count; i++) {
        boxes[i] = all[i].box;
        scores[i] = all[i].score;
    }
    for (size_t i = 0, end = ov_nms(boxes, scores, NULL, count, max_iou, kept); i < end; i++) {
        g_array_append_val(proposals, all[kept[i]]);
        all[kept[i]].xyz = NULL;
    }
    for (size_t i = 0; i < count; i++)
        clear_proposal(&all[i]);
}

void ov_proposal_append(OvBoxes *boxes, const OvProposal *proposal, bool with_views)
{
    const size_t row = ov_boxes_add(boxes, proposal->box, -1, proposal->score);

    ov_boxes_set_points(boxes, row, proposal->xyz, proposal->n_points);
    if (!with_views)
        return;
    float *frames = ov_boxes_cells(boxes, row, OV_VIEW_FRAMES, OV_BEST_VIEWS, TRUE);

    for (int k = 0; k < MIN(proposal->views, OV_BEST_VIEWS); k++)
        frames[k] = (float)proposal->view_frames[k];
    memcpy(ov_boxes_cells(boxes, row, OV_VIEW_BOXES, OV_VIEW_BOXES_WIDTH, FALSE), proposal->view_boxes,
           sizeof proposal->view_boxes);
    memcpy(ov_boxes_cells(boxes, row, OV_SEEN_BOX, BOX_WIDTH, FALSE), &proposal->seen, sizeof proposal->seen);
    *ov_boxes_cells(boxes, row, OV_VIEWS, 1, TRUE) = (float)proposal->views;
}
