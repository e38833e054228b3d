#include "eval/ap.h"

#include <math.h>

/* Precision adds to the area only at true positives. At the k-th it is k / (k + the false positives that rank
 * before it), so those counts are all that a precision-recall curve needs. */
static GArray *interpolated_precision(const GArray *false_before)
{
    GArray *curve = g_array_new(FALSE, FALSE, sizeof(double));
    double best = 0;

    g_array_set_size(curve, false_before->len);
    for (guint k = false_before->len; k > 0; k--) {
        const double precision = k / ((double)k + g_array_index(false_before, guint, k - 1));

        best = MAX(best, precision);
        g_array_index(curve, double, k - 1) = best;
    }
    return curve;
}

static void set_ap_and_ar(OvScore *score, const GArray *false_before)
{
    g_autoptr(GArray) curve = interpolated_precision(false_before);
    double sum = 0;

    for (guint k = 0; k < curve->len; k++)
        sum += g_array_index(curve, double, k);
    score->ap = score->truth ? sum / (double)score->truth : NAN;
    score->ar = score->truth ? (double)score->hits / (double)score->truth : NAN;
}

GArray *ov_scores_curve(const OvScores *scores, size_t class_id)
{
    return interpolated_precision(scores->false_before[class_id]);
}

static void count_truth(OvScores *scores, const guint8 *ignored)
{
    const OvMatching *matching = scores->matching;

    for (size_t t = 0; t < matching->truth->boxes->n; t++) {
        const gboolean matched = matching->matched_prediction[t] != OV_NO_ROW;

        if (matching->truth_class[t] != OV_NOT_SCORED && (matched || !ignored || !ignored[t]))
            scores->classes[matching->truth_class[t]].truth++;
    }
}

static void count_predictions(OvScores *scores, const guint8 *ignored)
{
    const OvMatching *matching = scores->matching;

    for (size_t rank = 0; rank < matching->predictions->n; rank++) {
        const size_t row = (size_t)matching->ranking[rank];

        if (matching->predicted_class[row] == OV_NOT_SCORED)
            continue;

        guint *false_positives = &scores->false_positives[matching->predicted_class[row]];

        if (ov_is_true_positive(matching, row))
            g_array_append_vals(scores->false_before[matching->truth_class[matching->matched_truth[row]]],
                                false_positives, 1);
        else if (!ignored || !ignored[row])
            ++*false_positives;
    }
}

OvScores *ov_scores_new(const OvMatching *matching, OvIgnored ignored)
{
    const OvEvalOptions *options = &matching->truth->options;
    const size_t n = matching->truth->boxes->classes->n;
    OvScores *scores = g_new(OvScores, 1);

    *scores = (OvScores){matching, n, g_new0(OvScore, n), g_new0(guint, n), g_new(GArray *, n)};
    for (size_t class_id = 0; class_id < n; class_id++)
        scores->false_before[class_id] = g_array_new(FALSE, FALSE, sizeof(guint));
    count_truth(scores, ignored.truth);
    count_predictions(scores, ignored.predictions);
    for (size_t class_id = 0; class_id < n; class_id++) {
        OvScore *score = &scores->classes[class_id];

        score->hits = scores->false_before[class_id]->len;
        score->boxes = score->hits + (options->agnostic ? 0 : scores->false_positives[class_id]);
        set_ap_and_ar(score, scores->false_before[class_id]);
        if (score->truth == 0 && options->count_empty && !options->agnostic &&
            ov_truth_is_picked(matching->truth, matching->truth->pick, class_id))
            score->ap = score->ar = 0;
    }
    return scores;
}

void ov_scores_free(OvScores *scores)
{
    for (size_t class_id = 0; class_id < scores->n_classes; class_id++)
        g_array_unref(scores->false_before[class_id]);
    g_free(scores->false_before);
    g_free(scores->false_positives);
    g_free(scores->classes);
    g_free(scores);
}

gboolean ov_group_has(OvGroup group, const OvTruth *truth, size_t class_id)
{
    return ov_truth_is_picked(truth, group.pick, class_id) &&
           (group.rests == OV_RESTS_UNKNOWN ||
            (truth->vocab && group.rests == truth->vocab->classes[class_id].rests));
}

static int rising(const void *left, const void *right)
{
    const guint a = *(const guint *)left, b = *(const guint *)right;

    return (a > b) - (a < b);
}

OvScore ov_scores_mean(const OvScores *scores, OvGroup group)
{
    const OvTruth *truth = scores->matching->truth;
    g_autoptr(GArray) pooled = g_array_new(FALSE, FALSE, sizeof(guint));
    OvScore mean = {0};
    double count = 0;

    for (size_t class_id = 0; class_id < scores->n_classes; class_id++) {
        const OvScore *score = &scores->classes[class_id];

        if (isnan(score->ap) || !ov_group_has(group, truth, class_id))
            continue;
        mean = (OvScore){mean.ap + score->ap, mean.ar + score->ar, mean.truth + score->truth,
                         mean.boxes + score->boxes, mean.hits + score->hits};
        count++;
        if (truth->options.agnostic)
            g_array_append_vals(pooled, scores->false_before[class_id]->data, (guint)score->hits);
    }
    mean.ap = count > 0 ? mean.ap / count : NAN;
    mean.ar = count > 0 ? mean.ar / count : NAN;
    if (truth->options.agnostic) {
        g_array_sort(pooled, rising); /* back into the order of their scores */
        set_ap_and_ar(&mean, pooled);
        mean.boxes += scores->false_positives[0];
    }
    return mean;
}
