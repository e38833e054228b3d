#include "stages/discover/match/pair.h"

#include "geom/assign.h"
#include "geom/iou.h"
#include "stages/discover/common/constants.h"

static double *scores_of(const GArray *labels, bool in_2d)
{
    double *scores = g_new(double, labels->len);

    for (size_t i = 0; i < labels->len; i++)
        scores[i] = in_2d ? ov_label_at(labels, i)->score2d : ov_label_at(labels, i)->score;
    return scores;
}

gboolean ov_pair(GArray *lifted, const GArray *proposals, const OvPairRule *rule, GError **error)
{
    g_autoptr(GArray) overlaps = ov_labels_overlaps(lifted, proposals, rule->min_iou, error);

    if (!overlaps)
        return FALSE;
    g_autofree OvPair *pairs = g_new(OvPair, overlaps->len);
    g_autofree int32_t *partner = g_new(int32_t, lifted->len);
    g_autofree double *score2d = scores_of(lifted, true), *score3d = scores_of(proposals, false);

    for (size_t k = 0; k < overlaps->len; k++) {
        const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);
        const double scores = score2d[overlap->a] + score3d[overlap->b];

        pairs[k] = (OvPair){overlap->a, overlap->b, -overlap->iou - rule->score_weight * scores};
    }
    /* Boxes files hold only finite scores, so this cannot fail. */
    ov_assign_pairs(pairs, overlaps->len, lifted->len, proposals->len, partner);
    for (size_t k = 0; k < overlaps->len; k++) {
        if (partner[pairs[k].row] == pairs[k].column) {
            OvLabel *label = ov_label_at(lifted, (size_t)pairs[k].row);
            const OvLabel *proposal = ov_label_at(proposals, (size_t)pairs[k].column);

            label->proposal = proposal->box;
            label->score3d = proposal->score;
            label->iou = (float)g_array_index(overlaps, OvOverlap, k).iou;
        }
    }
    return TRUE;
}

gboolean ov_pair_literally(GArray *lifted, const GArray *proposals, const OvPairRule *rule, GError **error)
{
    if (!ov_pair(lifted, proposals, rule, error))
        return FALSE;
    for (size_t i = 0; i < lifted->len; i++) {
        OvLabel *label = ov_label_at(lifted, i);

        label->box = label->proposal;
        label->score = ov_label_is_paired(label) ? label->score2d * label->score3d : OV_DROPPED;
    }
    ov_labels_sweep(lifted);
    return TRUE;
}

static int by_frame(const void *left, const void *right)
{
    const OvLabel *a = left, *b = right;

    return (a->frame > b->frame) - (a->frame < b->frame);
}

static int by_box(const OvLabel *a, const OvLabel *b)
{
    const float first[] = {a->box.x, a->box.y, a->box.z, a->box.l, a->box.w, a->box.h, a->box.yaw};
    const float second[] = {b->box.x, b->box.y, b->box.z, b->box.l, b->box.w, b->box.h, b->box.yaw};

    for (size_t k = 0; k < G_N_ELEMENTS(first); k++)
        if (first[k] != second[k])
            return first[k] < second[k] ? -1 : 1;
    return 0;
}

static int by_box_and_class(const void *left, const void *right)
{
    const OvLabel *a = left, *b = right;

    return by_box(a, b) != 0 ? by_box(a, b) : a->label - b->label;
}

/* Leaves the best label of each run with one box and class, holding the run's summed score. */
static void sum_votes(GArray *votes)
{
    ov_labels_sort(votes);
    g_array_sort(votes, by_box_and_class);
    for (size_t i = 1, first = 0; i < votes->len; i++) {
        OvLabel *sum = ov_label_at(votes, first), *vote = ov_label_at(votes, i);

        if (by_box_and_class(sum, vote) != 0) {
            first = i;
            continue;
        }
        sum->score += vote->score;
        sum->votes++;
        vote->score = OV_DROPPED;
    }
    ov_labels_sweep(votes);
}

gboolean ov_pair_by_frame(GArray *lifted, const GArray *proposals, const OvPairRule *rule, GError **error)
{
    g_autoptr(GArray) distinct = g_array_copy((GArray *)proposals);
    g_autoptr(GArray) votes = ov_labels_new();

    ov_labels_suppress(distinct, ov_tuned.nms_iou, false);
    g_array_sort(lifted, by_frame);
    for (guint first = 0, end = 0; first < lifted->len; first = end) {
        g_autoptr(GArray) frame = ov_labels_new();

        while (end < lifted->len && ov_label_at(lifted, end)->frame == ov_label_at(lifted, first)->frame)
            end++;
        g_array_append_vals(frame, ov_label_at(lifted, first), end - first);
        if (!ov_pair_literally(frame, distinct, rule, error))
            return FALSE;
        g_array_append_vals(votes, frame->data, frame->len);
    }
    sum_votes(votes);
    /* Only labels on one proposal overlap this much. */
    ov_labels_suppress(votes, ov_tuned.nms_iou, false);
    for (size_t i = 0; i < votes->len; i++)
        ov_label_at(votes, i)->score /= 1 + ov_label_at(votes, i)->score;
    g_array_set_size(lifted, 0);
    g_array_append_vals(lifted, votes->data, votes->len);
    return TRUE;
}
