#include "eval/greedy.h"

#include "geom/box_tree.h"
#include "geom/nms.h"

/* The row of the ground truth that a prediction overlaps most, if that is above the threshold; else
 * OV_NO_ROW. Of equal overlaps the earlier row wins. `near` is room for the scene's ground truth. */
static int32_t best_truth(const OvMatching *matching, const OvScoredScene *scene, const OvBoxTree *truth,
                          size_t row, const OvBox *box, int32_t *near)
{
    const OvPrism prediction = ov_prism(box);
    const size_t n_near = ov_box_tree_near(near, truth, &prediction, 0);
    double best_iou = matching->truth->options.iou;
    int32_t best = OV_NO_ROW;

    for (size_t i = 0; i < n_near; i++) {
        const int32_t truth_row = (int32_t)scene->first_truth + near[i];

        if (!ov_matching_same_class(matching, (size_t)truth_row, row))
            continue;

        const double iou = ov_prism_iou(&truth->prisms[near[i]], &prediction);

        if (iou > best_iou || (iou == best_iou && truth_row < best)) {
            best_iou = iou;
            best = truth_row;
        }
    }
    return best;
}

void ov_match_greedily(OvMatching *matching, const OvScoredScene *scene)
{
    const size_t n = scene->end_prediction - scene->first_prediction;
    const size_t n_truth = scene->end_truth - scene->first_truth;

    if (n == 0 || n_truth == 0)
        return;

    const OvBoxes *all_truth = matching->truth->boxes;
    const OvBox *origin = &all_truth->box[scene->first_truth];
    g_autofree OvBox *true_boxes = ov_boxes_local(all_truth, scene->first_truth, scene->end_truth, origin);
    g_autofree OvBox *boxes =
        ov_boxes_local(matching->predictions, scene->first_prediction, scene->end_prediction, origin);
    g_autoptr(OvBoxTree) truth = ov_box_tree_new(true_boxes, n_truth);
    g_autofree int32_t *near = g_new(int32_t, n_truth);
    g_autofree int32_t *order = g_new(int32_t, n);

    ov_rank_scores(matching->predictions->score + scene->first_prediction, n, order);
    for (size_t rank = 0; rank < n; rank++) {
        const size_t row = scene->first_prediction + (size_t)order[rank];

        if (matching->predicted_class[row] == OV_NOT_SCORED)
            continue;

        const int32_t best = best_truth(matching, scene, truth, row, &boxes[order[rank]], near);

        if (best != OV_NO_ROW && matching->matched_prediction[best] == OV_NO_ROW) {
            matching->matched_prediction[best] = (int32_t)row;
            matching->matched_truth[row] = best;
        }
    }
}
