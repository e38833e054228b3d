#include "eval/ap.h"

#include <math.h>

enum { PARALLEL_BOXES = 50000, BLOCK = 256 };

/* Precision changes the area only at hits, so only those are sorted; other boxes are counted between them.
 * A pool is the boxes that are ranked together: one class's, or all of them when classes are ignored. */
struct OvHits {
    size_t *first;  /* (classes + 1): pool p has hits first[p] to first[p + 1] - 1, the last an end marker */
    uint64_t *rank; /* rising in each pool */
    size_t *wrong_before; /* the pool's wrong boxes that rank before the hit */
};

/* Narrows a search among a pool's hits: their span of scores is cut into as many equal bins as there are
 * hits. */
typedef struct {
    int64_t low, high; /* the high halves of the first and last ranks */
    int64_t scale;     /* bins in a step of 2^32 */
    size_t *start;     /* (bins + 1): the first hit in that bin or a later one */
} Bins;

/* Rises as the score falls, and then with the row, which is its low half. */
static inline uint64_t rank_of(const OvBoxes *boxes, size_t row)
{
    return (uint64_t)~ov_score_merit(boxes->score[row]) << 32 | row;
}

static int compare_ranks(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static size_t pool_of(const OvScores *scores, size_t class_id)
{
    return scores->matching->truth->options.agnostic ? 0 : class_id;
}

static void count_truth(OvScores *scores, const guint8 *forgiven)
{
    const OvMatching *matching = scores->matching;

    for (size_t t = 0; t < matching->truth->boxes->n; t++) {
        const size_t hit = matching->finder[t] != OV_NO_ROW;

        if (matching->truth_class[t] == OV_NOT_SCORED)
            continue;
        OvScore *score = &scores->classes[matching->truth_class[t]];

        score->truth += hit || !forgiven || !forgiven[t];
        score->hits += hit;
    }
}

static struct OvHits *rank_hits(const OvScores *scores)
{
    const OvMatching *matching = scores->matching;
    const size_t pools = scores->n_classes;
    g_autofree size_t *filled = g_new0(size_t, pools);
    size_t *first = g_new0(size_t, pools + 1);

    for (size_t class_id = 0; class_id < pools; class_id++)
        first[pool_of(scores, class_id) + 1] += scores->classes[class_id].hits;
    for (size_t pool = 0; pool < pools; pool++)
        first[pool + 1] += first[pool] + 1;
    uint64_t *rank = g_new(uint64_t, first[pools]);

    for (size_t t = 0; t < matching->truth->boxes->n; t++)
        if (matching->finder[t] != OV_NO_ROW) {
            const size_t pool = pool_of(scores, (size_t)matching->truth_class[t]);

            rank[first[pool] + filled[pool]++] = rank_of(matching->found, (size_t)matching->finder[t]);
        }
#pragma omp parallel for schedule(dynamic) if (matching->found->n > PARALLEL_BOXES)
    for (size_t pool = 0; pool < pools; pool++) {
        qsort(rank + first[pool], filled[pool], sizeof *rank, compare_ranks);
        rank[first[pool] + filled[pool]] = UINT64_MAX;
    }
    return g_memdup2(&(struct OvHits){first, rank, g_new0(size_t, first[pools])}, sizeof(struct OvHits));
}

static inline size_t bin_of(const Bins *bins, uint64_t rank)
{
    const int64_t capped = MIN((int64_t)(rank >> 32), bins->high);

    return (size_t)(MAX(capped - bins->low, 0) * bins->scale >> 32);
}

/* `start` has room for two more than the pool's hits. */
static Bins bins_new(const struct OvHits *hits, size_t pool, size_t *start)
{
    const size_t first = hits->first[pool], end = hits->first[pool + 1] - 1, count = MAX(end - first, 1);
    Bins bins = {(int64_t)(hits->rank[first] >> 32), (int64_t)(hits->rank[first + count - 1] >> 32), 0,
                 start};

    bins.scale = (int64_t)(count << 32) / (bins.high - bins.low + 1);
    for (size_t bin = 0, hit = first; bin <= count; bin++) {
        while (hit < end && bin_of(&bins, hits->rank[hit]) < bin)
            hit++;
        start[bin] = hit;
    }
    return bins;
}

/* Counts each wrong box of a block at the first hit of its pool that ranks after it. The binary searches take
 * their steps together and without branches, so that none waits for a load. */
static void count_block(size_t *between, const OvScores *scores, const Bins *bins, const guint8 *forgiven,
                        size_t first)
{
    const OvMatching *matching = scores->matching;
    const struct OvHits *hits = scores->hits;
    uint64_t rank[BLOCK];
    size_t at[BLOCK], last[BLOCK], n = 0, longest = 1;

    for (size_t row = first; row < MIN(first + BLOCK, matching->found->n); row++)
        if (matching->found_class[row] != OV_NOT_SCORED && !ov_matching_is_hit(matching, row) &&
            !(forgiven && forgiven[row])) {
            const Bins *own = &bins[matching->found_class[row]];

            rank[n] = rank_of(matching->found, row);
            at[n] = own->start[bin_of(own, rank[n])];
            last[n] = own->start[bin_of(own, rank[n]) + 1];
            longest = MAX(longest, last[n] - at[n]);
            n++;
        }
    for (size_t step = (size_t)1 << (g_bit_storage(longest) - 1); step > 0; step /= 2)
        for (size_t i = 0; i < n; i++)
            at[i] += step & -(size_t)(hits->rank[MIN(at[i] + step - 1, last[i])] < rank[i]);
    for (size_t i = 0; i < n; i++)
        between[at[i]]++;
}

static void count_wrong_boxes(OvScores *scores, const guint8 *forgiven)
{
    const OvMatching *matching = scores->matching;
    const struct OvHits *hits = scores->hits;
    const size_t n = hits->first[scores->n_classes];
    g_autofree Bins *bins = g_new(Bins, scores->n_classes);
    g_autofree size_t *starts = g_new(size_t, n + scores->n_classes);

    for (size_t pool = 0; pool < scores->n_classes; pool++)
        bins[pool] = bins_new(hits, pool, starts + hits->first[pool] + pool);
#pragma omp parallel if (matching->found->n > PARALLEL_BOXES)
    {
        size_t *between = g_new0(size_t, n);

#pragma omp for nowait
        for (size_t first = 0; first < matching->found->n; first += BLOCK)
            count_block(between, scores, bins, forgiven, first);
#pragma omp critical
        for (size_t i = 0; i < n; i++)
            hits->wrong_before[i] += between[i];
        g_free(between);
    }
    for (size_t pool = 0; pool < scores->n_classes; pool++)
        for (size_t i = hits->first[pool] + 1; i < hits->first[pool + 1]; i++)
            hits->wrong_before[i] += hits->wrong_before[i - 1];
}

static size_t wrong_boxes_in(const OvScores *scores, size_t pool)
{
    return scores->hits->wrong_before[scores->hits->first[pool + 1] - 1];
}

/* For the hits on one class, or with `class` negative on the group's; either way they share one pool. */
static GArray *precision_curve(const OvScores *scores, int32_t class_id, OvGroup group)
{
    const OvMatching *matching = scores->matching;
    const struct OvHits *hits = scores->hits;
    const size_t pool = pool_of(scores, (size_t)class_id);
    GArray *curve = g_array_new(FALSE, FALSE, sizeof(double));

    for (size_t i = hits->first[pool]; i < hits->first[pool + 1] - 1; i++) {
        const int32_t taken = matching->truth_class[matching->taken[(uint32_t)hits->rank[i]]];

        if (class_id >= 0 ? taken == class_id : ov_group_has(group, matching->truth, (size_t)taken)) {
            const double precision = (curve->len + 1.0) / (double)(curve->len + 1 + hits->wrong_before[i]);

            g_array_append_val(curve, precision);
        }
    }
    for (guint k = curve->len; k > 1; k--)
        g_array_index(curve, double, k - 2) =
            MAX(g_array_index(curve, double, k - 2), g_array_index(curve, double, k - 1));
    return curve;
}

GArray *ov_scores_curve(const OvScores *scores, size_t class_id)
{
    return precision_curve(scores, (int32_t)class_id, (OvGroup){0});
}

static void measure(OvScore *score, const OvScores *scores, int32_t class_id, OvGroup group)
{
    g_autoptr(GArray) curve = precision_curve(scores, class_id, group);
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
    count_truth(scores, forgiven.truth);
    scores->hits = rank_hits(scores);
    count_wrong_boxes(scores, forgiven.found);
    for (size_t class_id = 0; class_id < scores->n_classes; class_id++) {
        OvScore *score = &scores->classes[class_id];

        score->boxes = score->hits + (options->agnostic ? 0 : wrong_boxes_in(scores, class_id));
        measure(score, scores, (int32_t)class_id, (OvGroup){0});
        if (score->truth == 0 && options->count_empty && !options->agnostic &&
            ov_truth_is_picked(matching->truth, matching->truth->pick, class_id))
            score->ap = score->ar = 0;
    }
    return scores;
}

void ov_scores_free(OvScores *scores)
{
    g_free(scores->hits->first);
    g_free(scores->hits->rank);
    g_free(scores->hits->wrong_before);
    g_free(scores->hits);
    g_free(scores->classes);
    g_free(scores);
}

gboolean ov_group_has(OvGroup group, const OvTruth *truth, size_t class_id)
{
    return ov_truth_is_picked(truth, group.pick, class_id) &&
           (group.rests == OV_RESTS_UNKNOWN ||
            (truth->vocab && group.rests == truth->vocab->classes[class_id].rests));
}

OvScore ov_scores_mean(const OvScores *scores, OvGroup group)
{
    const OvTruth *truth = scores->matching->truth;
    OvScore mean = {.boxes = truth->options.agnostic ? wrong_boxes_in(scores, 0) : 0};
    double count = 0;

    for (size_t class_id = 0; class_id < scores->n_classes; class_id++) {
        const OvScore *score = &scores->classes[class_id];

        if (isnan(score->ap) || !ov_group_has(group, truth, class_id))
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
