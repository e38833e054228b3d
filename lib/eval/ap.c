#include "eval/ap.h"

#include <math.h>

/* Precision changes the area only at hits, so only those are sorted; the other boxes are counted between
 * them. */
typedef struct {
    int32_t pool, row; /* the class in which its box is ranked; the box */
    float score;
    int32_t class; /* of the truth that it took */
    size_t wrong_before;
} Hit;

static inline int compare_hits(const void *left, const void *right)
{
    const Hit *a = left, *b = right;

    if (a->pool != b->pool)
        return a->pool < b->pool ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->row - b->row;
}

/* The position of the first hit that ranks after `key`. */
static size_t first_after(const GArray *hits, const Hit *key)
{
    size_t low = 0, high = hits->len;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (compare_hits(&g_array_index(hits, Hit, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void gather_hits(OvScores *scores, const guint8 *forgiven_truth)
{
    const OvMatching *matching = scores->matching;

    for (size_t t = 0; t < matching->truth->boxes->n; t++) {
        const int32_t class = matching->truth_class[t], row = matching->finder[t];

        if (row != OV_NO_ROW) {
            const Hit hit = {matching->found_class[row], row, matching->found->score[row], class, 0};

            g_array_append_val(scores->hits, hit);
            scores->classes[class].hits++;
            scores->classes[class].boxes++;
        }
        if (class != OV_NOT_SCORED && (row != OV_NO_ROW || !forgiven_truth || !forgiven_truth[t]))
            scores->classes[class].truth++;
    }
    g_array_sort(scores->hits, compare_hits);
}

static void count_wrong_boxes(OvScores *scores, const guint8 *forgiven_found)
{
    const OvMatching *matching = scores->matching;
    Hit *hits = (Hit *)scores->hits->data;

    for (size_t row = 0; row < matching->found->n; row++) {
        const Hit box = {
            .pool = matching->found_class[row], .row = (int32_t)row, .score = matching->found->score[row]};

        if (box.pool == OV_NOT_SCORED || ov_matching_is_hit(matching, row) ||
            (forgiven_found && forgiven_found[row]))
            continue;
        const size_t next = first_after(scores->hits, &box);

        if (matching->truth->options.agnostic)
            scores->unclassed_boxes++;
        else
            scores->classes[box.pool].boxes++;
        if (next < scores->hits->len && hits[next].pool == box.pool)
            hits[next].wrong_before++;
    }
    for (size_t i = 1; i < scores->hits->len; i++)
        if (hits[i].pool == hits[i - 1].pool)
            hits[i].wrong_before += hits[i - 1].wrong_before;
}

/* For the hits on one class, or with `class` negative on the group's; either way they share one pool. */
static GArray *precision_curve(const OvScores *scores, int32_t class, OvGroup group)
{
    const OvTruth *truth = scores->matching->truth;
    const Hit start = {.pool = truth->options.agnostic ? 0 : class, .row = -1, .score = INFINITY};
    GArray *curve = g_array_new(FALSE, FALSE, sizeof(double));

    for (size_t i = first_after(scores->hits, &start); i < scores->hits->len; i++) {
        const Hit *hit = &g_array_index(scores->hits, Hit, i);

        if (hit->pool != start.pool)
            break;
        if (class >= 0 ? hit->class == class : ov_group_has(group, truth, (size_t)hit->class)) {
            const double precision = (curve->len + 1.0) / (double)(curve->len + 1 + hit->wrong_before);

            g_array_append_val(curve, precision);
        }
    }
    for (guint k = curve->len; k > 1; k--)
        g_array_index(curve, double, k - 2) =
            MAX(g_array_index(curve, double, k - 2), g_array_index(curve, double, k - 1));
    return curve;
}

GArray *ov_scores_curve(const OvScores *scores, size_t class)
{
    return precision_curve(scores, (int32_t) class, (OvGroup){0});
}

static void measure(OvScore *score, const OvScores *scores, int32_t class, OvGroup group)
{
    g_autoptr(GArray) curve = precision_curve(scores, class, group);
    double sum = 0;

    for (guint k = 0; k < curve->len; k++)
        sum += g_array_index(curve, double, k);
    score->ap = score->truth ? sum / (double)score->truth : NAN;
    score->ar = score->truth ? (double)score->hits / (double)score->truth : NAN;
}

OvScores *ov_scores_new(const OvMatching *matching, OvForgiven forgiven)
{
    const OvEvalOptions *options = &matching->truth->options;
    OvScores *scores = g_new0(OvScores, 1);

    scores->matching = matching;
    scores->n_classes = matching->truth->boxes->classes->n;
    scores->classes = g_new0(OvScore, scores->n_classes);
    scores->hits = g_array_new(FALSE, FALSE, sizeof(Hit));
    gather_hits(scores, forgiven.truth);
    count_wrong_boxes(scores, forgiven.found);
    for (size_t class = 0; class < scores->n_classes; class ++) {
        OvScore *score = &scores->classes[class];

        measure(score, scores, (int32_t) class, (OvGroup){0});
        if (score->truth == 0 && options->count_empty && !options->agnostic)
            score->ap = score->ar = 0;
    }
    return scores;
}

void ov_scores_free(OvScores *scores)
{
    g_array_unref(scores->hits);
    g_free(scores->classes);
    g_free(scores);
}

gboolean ov_group_has(OvGroup group, const OvTruth *truth, size_t class)
{
    if (!truth->vocab)
        return group.pick == OV_PICK_ALL && group.rests == OV_RESTS_UNKNOWN;
    const OvClass *entry = &truth->vocab->classes[class];

    return (group.pick == OV_PICK_ALL || (group.pick == OV_PICK_BASE) == !!entry->base) &&
           (group.rests == OV_RESTS_UNKNOWN || group.rests == entry->rests);
}

OvScore ov_scores_mean(const OvScores *scores, OvGroup group)
{
    const OvTruth *truth = scores->matching->truth;
    OvScore mean = {.boxes = scores->unclassed_boxes};
    double count = 0;

    for (size_t class = 0; class < scores->n_classes; class ++) {
        const OvScore *score = &scores->classes[class];

        if (isnan(score->ap) || !ov_group_has(group, truth, class))
            continue;
        mean = (OvScore){mean.ap + score->ap, mean.ar + score->ar, mean.truth + score->truth,
                         mean.boxes + score->boxes, mean.hits + score->hits};
        count++;
    }
    mean.ap = count > 0 ? mean.ap / count : NAN;
    mean.ar = count > 0 ? mean.ar / count : NAN;
    if (truth->options.agnostic)
        measure(&mean, scores, -1, group);
    return mean;
}
