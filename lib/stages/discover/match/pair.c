#include "stages/discover/match/pair.h"

#include "geom/assign.h"
#include "geom/iou.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/slabs.h"

/* Gives each overlap its column in the assignment, and returns how many there are: one for each proposal or,
 * by_class, for each proposal and class. Overlaps come by label, and so by class. */
static size_t number_columns(int32_t *columns, const GArray *overlaps, const GArray *lifted, size_t proposals,
                             bool by_class)
{
    g_autofree int32_t *last = g_new0(int32_t, proposals); /* its latest column, from 1 */
    int32_t count = 0, class_start = 0, label = -1;

    for (size_t k = 0; k < overlaps->len; k++) {
        const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);

        if (by_class && ov_label_at(lifted, (size_t)overlap->a)->label != label) {
            label = ov_label_at(lifted, (size_t)overlap->a)->label;
            class_start = count;
        }
        if (last[overlap->b] <= class_start)
            last[overlap->b] = ++count;
        columns[k] = last[overlap->b] - 1;
    }
    return (size_t)count;
}

static void assign(GArray *lifted, const GArray *proposals, const GArray *overlaps, bool by_class,
                   const OvPairRule *rule)
{
    g_autofree int32_t *columns = g_new(int32_t, overlaps->len);
    const size_t column_count = number_columns(columns, overlaps, lifted, proposals->len, by_class);
    g_autofree OvPair *pairs = g_new(OvPair, overlaps->len);
    g_autofree int32_t *partner = g_new(int32_t, lifted->len);

    for (size_t k = 0; k < overlaps->len; k++) {
        const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);
        const double scores = (double)ov_label_at(lifted, (size_t)overlap->a)->score2d +
                              ov_label_at(proposals, (size_t)overlap->b)->score;

        pairs[k] = (OvPair){overlap->a, columns[k], -overlap->iou - rule->score_weight * scores};
    }
    /* Boxes files hold only finite scores, so this cannot fail. */
    ov_assign_pairs(pairs, overlaps->len, lifted->len, column_count, partner);
    for (size_t k = 0; k < overlaps->len; k++) {
        if (partner[pairs[k].row] == pairs[k].column) {
            const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);
            OvLabel *label = ov_label_at(lifted, (size_t)overlap->a);
            const OvLabel *proposal = ov_label_at(proposals, (size_t)overlap->b);

            label->proposal = proposal->box;
            label->proposal_row = proposal->proposal_row;
            label->score3d = proposal->score;
            label->iou = (float)overlap->iou;
        }
    }
}

static GArray *as_seen(const GArray *labels)
{
    GArray *seen = g_array_copy((GArray *)labels);

    for (size_t i = 0; i < seen->len; i++)
        ov_label_at(seen, i)->box = ov_box_thickened(ov_label_at(seen, i)->seen, ov_tuned.pair_thickness_m);
    return seen;
}

gboolean ov_pair_by_class(GArray *labels, const GArray *proposals, bool by_seen, const OvPairRule *rule,
                          GError **error)
{
    g_autoptr(GArray) ours = by_seen ? as_seen(labels) : g_array_ref(labels);
    g_autoptr(GArray) theirs = by_seen ? as_seen(proposals) : g_array_ref((GArray *)proposals);
    g_autoptr(GArray) overlaps = ov_labels_overlaps(ours, theirs, rule->min_iou, error);

    if (overlaps)
        assign(labels, proposals, overlaps, true, rule);
    return overlaps != NULL;
}

gboolean ov_pair_literally(GArray *lifted, const GArray *proposals, const OvPairRule *rule, GError **error)
{
    g_autoptr(GArray) overlaps = ov_labels_overlaps(lifted, proposals, rule->min_iou, error);

    if (!overlaps)
        return FALSE;
    assign(lifted, proposals, overlaps, false, rule);
    for (size_t i = 0; i < lifted->len; i++) {
        OvLabel *label = ov_label_at(lifted, i);

        label->box = label->proposal;
        label->score = ov_label_is_paired(label) ? label->score2d * label->score3d * label->iou : OV_DROPPED;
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
