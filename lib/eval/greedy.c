/* A box's target does not depend on what is taken, so each truth goes to the best-scoring box that has it as
 * its target. That is mostly the best one nearby, so few boxes need an overlap at all. */
#include "eval/greedy.h"

#include "geom/iou.h"
#include "geom/vector.h"

#include <math.h>

enum { UNKNOWN = -2, NO_SUITOR = 0 };

static const float ROUNDING_SLACK = 1.0001F;

typedef struct {
    int n_truth, n_found;
    const OvEvalOptions *options;
    const int32_t *truth_class, *found_class;
    const OvBox *found;
    OvPrism *truth;
    /* Of the found boxes: */
    float *x, *y, *reach; /* no yaw takes a box farther than `reach` from its centre */
    uint32_t *merit;      /* rises with the score, from above NO_SUITOR */
    uint32_t *suit;       /* its merit if it may overlap the truth in hand, else NO_SUITOR */
    int32_t *target;      /* UNKNOWN until it is needed */
} Scene;

/* The truth of its class that a box overlaps most, if that is enough. */
static int32_t target_of(Scene *scene, int box)
{
    if (scene->target[box] != UNKNOWN)
        return scene->target[box];

    const OvPrism prism = ov_prism(&scene->found[box]);
    double best = scene->options->iou;

    scene->target[box] = OV_NO_ROW;
    for (int t = 0; t < scene->n_truth; t++) {
        if (scene->options->agnostic ? scene->truth_class[t] == OV_NOT_SCORED
                                     : scene->truth_class[t] != scene->found_class[box])
            continue;
        const double iou = ov_prism_iou(&scene->truth[t], &prism);

        if (iou > best) {
            best = iou;
            scene->target[box] = t;
        }
    }
    return scene->target[box];
}

/* Sets `suit` for a truth, and returns the greatest. */
OV_VECTORISED static uint32_t list_suitors(const Scene *shared, int t)
{
    const Scene scene = *shared;
    const OvPrism *truth = &scene.truth[t];
    const float x = (float)truth->x, reach_x = (float)truth->reach_x * ROUNDING_SLACK;
    const float y = (float)truth->y, reach_y = (float)truth->reach_y * ROUNDING_SLACK;
    const int32_t class_id = scene.options->agnostic ? 0 : scene.truth_class[t];
    uint32_t best = NO_SUITOR;

#pragma omp simd reduction(max : best)
    for (int i = 0; i < scene.n_found; i++) {
        const uint32_t near = (scene.found_class[i] == class_id) &
                              (fabsf(scene.x[i] - x) <= scene.reach[i] + reach_x) &
                              (fabsf(scene.y[i] - y) <= scene.reach[i] + reach_y);
        const uint32_t suit = scene.suit[i] = scene.merit[i] & -near;

        best = MAX(best, suit);
    }
    return best;
}

/* Of equal scores, the earlier box wins. */
static int32_t find_finder(Scene *scene, int t)
{
    const uint32_t best = list_suitors(scene, t);
    uint32_t to_beat = NO_SUITOR;
    int32_t finder = 0;

    if (best == NO_SUITOR)
        return OV_NO_ROW;
    while (scene->suit[finder] != best)
        finder++;
    if (target_of(scene, finder) == t)
        return finder;
    finder = OV_NO_ROW;
    for (int i = 0; i < scene->n_found; i++)
        if (scene->suit[i] > to_beat && target_of(scene, i) == t) {
            to_beat = scene->suit[i];
            finder = i;
        }
    return finder;
}

void ov_claim_truth(OvMatching *matching, const OvScoredScene *rows)
{
    const size_t n_truth = rows->end_truth - rows->first_truth, n = rows->end_found - rows->first_found;

    if (n == 0 || n_truth == 0)
        return;

    g_autofree OvPrism *prisms = g_new(OvPrism, n_truth);
    g_autofree float *places = g_malloc_n(3 * n, sizeof *places);
    g_autofree uint32_t *merits = g_malloc_n(2 * n, sizeof *merits);
    g_autofree int32_t *targets = g_new(int32_t, n);
    Scene scene = {.n_truth = (int)n_truth,
                   .n_found = (int)n,
                   .options = &matching->truth->options,
                   .truth_class = matching->truth_class + rows->first_truth,
                   .found_class = matching->found_class + rows->first_found,
                   .found = matching->found->box + rows->first_found,
                   .truth = prisms,
                   .x = places,
                   .y = places + n,
                   .reach = places + 2 * n,
                   .merit = merits,
                   .suit = merits + n,
                   .target = targets};

    for (size_t t = 0; t < n_truth; t++)
        prisms[t] = ov_prism(&matching->truth->boxes->box[rows->first_truth + t]);
    for (size_t i = 0; i < n; i++) {
        scene.x[i] = scene.found[i].x;
        scene.y[i] = scene.found[i].y;
        scene.reach[i] = (scene.found[i].l + scene.found[i].w) / 2 * ROUNDING_SLACK;
        scene.merit[i] = ov_score_merit(matching->found->score[rows->first_found + i]);
        targets[i] = UNKNOWN;
    }
    for (int t = 0; t < scene.n_truth; t++) {
        const int32_t finder = scene.truth_class[t] == OV_NOT_SCORED ? OV_NO_ROW : find_finder(&scene, t);
        const size_t truth_row = rows->first_truth + (size_t)t,
                     found_row = rows->first_found + (size_t)finder;

        if (finder != OV_NO_ROW) {
            matching->finder[truth_row] = (int32_t)found_row;
            matching->taken[found_row] = (int32_t)truth_row;
        }
    }
}
