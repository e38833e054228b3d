#include "stages/discover/match/second.h"

#include "geom/iou.h"
#include "geom/mean.h"
#include "stages/discover/common/constants.h"

typedef struct {
    double weight, log_sum; /* over its labels, weighted by their scores */
} ClassAgreement;

struct OvAgreement {
    ClassAgreement *of_class;
};

OvAgreement *ov_agreement_new(size_t classes)
{
    const OvAgreement agreement = {g_new0(ClassAgreement, classes)};

    return g_memdup2(&agreement, sizeof agreement);
}

void ov_agreement_free(OvAgreement *agreement)
{
    g_free(agreement->of_class);
    g_free(agreement);
}

/* Overlaps come by rising label, so each label in turn, the best first, takes the best prediction that is
 * left. */
gboolean ov_pair_predictions(GArray *labels, GArray *predictions, double min_iou, GError **error)
{
    ov_labels_sort(labels);

    g_autoptr(GArray) overlaps = ov_labels_overlaps(labels, predictions, min_iou, error);

    for (size_t i = 0, k = 0; overlaps && i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i), *best = NULL;

        label->iou = label->score3d = 0;
        for (; k < overlaps->len && g_array_index(overlaps, OvOverlap, k).a == (int32_t)i; k++) {
            const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);
            OvLabel *prediction = ov_label_at(predictions, (size_t)overlap->b);

            if (prediction->label == label->label &&
                prediction->score * overlap->iou > label->score3d * label->iou) {
                best = prediction;
                label->proposal = prediction->box;
                label->score3d = prediction->score;
                label->iou = (float)overlap->iou;
            }
        }
        if (best)
            best->score = OV_DROPPED;
    }
    ov_labels_sweep(predictions);
    return overlaps != NULL;
}

void ov_agreement_add(OvAgreement *agreement, const GArray *labels)
{
    for (size_t i = 0; i < labels->len; i++) {
        const OvLabel *label = ov_label_at(labels, i);
        ClassAgreement *class = &agreement->of_class[label->label];

        class->weight += MAX(label->score, 0);
        class->log_sum += MAX(label->score, 0) * logf(label->score3d + ov_tuned.second_score_floor);
    }
}

/* A class without labels has nothing to compare with. */
static float odds_factor(const OvAgreement *agreement, const OvLabel *label)
{
    const ClassAgreement *class = &agreement->of_class[label->label];

    return class->weight > 0
               ? (label->score3d + ov_tuned.second_score_floor) / (float)exp(class->log_sum / class->weight)
               : 1;
}

void ov_revise_labels(GArray *labels, const GArray *unpaired, const OvAgreement *agreement)
{
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (ov_label_is_paired(label) && label->score < 1) {
            OvBoxSum sum = {0};

            ov_box_sum_add(&sum, &label->box, MAX(label->score, 0));
            ov_box_sum_add(&sum, &label->proposal, label->score3d);
            label->box = ov_box_sum_mean(&sum);
        }
        label->score = ov_scale_odds(label->score, odds_factor(agreement, label));
    }
    for (size_t i = 0; i < unpaired->len; i++) {
        OvLabel found = *ov_label_at(unpaired, i);

        if (found.label < 0 || found.score < ov_tuned.second_min_score)
            continue;
        found.score = ov_scale_odds(ov_tuned.second_new_score, odds_factor(agreement, &found));
        found.score2d = 0;
        found.votes = 0;
        found.proposal_row = -1;
        g_array_append_val(labels, found);
    }
}
