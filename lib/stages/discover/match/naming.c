#include "stages/discover/match/naming.h"

#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"

bool ov_has_name_scores(const OvBoxes *proposals)
{
    return ov_boxes_column(proposals, OV_CROPS, 1) &&
           ov_boxes_column(proposals, OV_CLASS_SCORES, proposals->classes->n);
}

void ov_weigh_by_names(GArray *labels, const OvBoxes *named, const char *scene, const OvVocab *vocab)
{
    const size_t width = named->classes->n;
    const float *crops = ov_boxes_column(named, OV_CROPS, 1),
                *scores = ov_boxes_column(named, OV_CLASS_SCORES, width);
    g_autofree int *class_map = ov_discover_classes_map(vocab, named->classes);
    g_autofree size_t *column = g_new0(size_t, (size_t)vocab->n); /* from 1 */
    size_t first, end;

    ov_boxes_find_scene(&first, &end, named, scene);
    for (size_t c = 0; c < width; c++)
        if (class_map[c] >= 0)
            column[class_map[c]] = c + 1;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const size_t row = first + (size_t)label->proposal_row;
        const bool seen = label->proposal_row >= 0 && crops[row] > 0;

        if (!column[label->label])
            continue;
        if (seen)
            label->name_score = CLAMP(scores[row * width + column[label->label] - 1], FLT_MIN, 1);
        const float probability = seen ? label->name_score + ov_tuned.name_floor : ov_tuned.name_unseen;

        label->score =
            ov_scale_odds(label->score, powf(probability / ov_tuned.name_even, ov_tuned.name_power));
    }
}

void ov_score_by_own_names(GArray *labels, const OvBoxes *named, const char *scene)
{
    const size_t width = named->classes->n;
    const float *scores = ov_boxes_column(named, OV_CLASS_SCORES, width);
    size_t first, end;

    ov_boxes_find_scene(&first, &end, named, scene);
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const size_t row = first + (size_t)label->proposal_row;

        label->name_score = label->score2d = CLAMP(scores[row * width + (size_t)named->label[row]], 0, 1);
        label->score *= label->name_score;
    }
}
