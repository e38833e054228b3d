/* One view leaves a box's depth open, but the median over many views does not. A second round would only
 * drift, since each box leans on the size that it is given. */
#include "discover/sizes.h"

#include "base/log.h"
#include "geom/quantile.h"

#include <math.h>

enum { MOST_BOXES = 40, FEWEST_BOXES = 4 };

/* A detection is good if it scores this share of its class's best. */
static const float GOOD_SHARE = 0.4f;
/* Where no wall or side shows a box's depth, it is a guess that errs large. So the thinner boxes tell more.
 */
static const float DEPTH_QUANTILE = 0.25f;

typedef struct {
    float scores[MOST_BOXES]; /* falling */
    float sides[3][MOST_BOXES];
    size_t count; /* of the sides */
} Sample;

static bool lacks_size(const OvClass *kind)
{
    return !ov_class_has_size(kind) && !kind->size_varies;
}

static void note_score(const OvDetection *detection, int label, void *context)
{
    float *scores = ((Sample *)context)[label].scores;
    int k = MOST_BOXES - 1;

    if (detection->score <= scores[k])
        return;
    for (; k > 0 && scores[k - 1] < detection->score; k--)
        scores[k] = scores[k - 1];
    scores[k] = detection->score;
}

static OvBoxes *lift_best(const OvLift *lift, Sample *samples, GError **error)
{
    g_autofree float *least_score = g_new(float, (size_t)lift->vocab->n);
    OvLift best = *lift;

    if (!ov_lift_each_detection(lift, note_score, samples, error))
        return NULL;
    for (int c = 0; c < lift->vocab->n; c++) {
        const float *scores = samples[c].scores;

        least_score[c] = lacks_size(&lift->vocab->classes[c])
                             ? MAX(scores[MOST_BOXES - 1], GOOD_SHARE * scores[0])
                             : INFINITY;
    }
    best.least_score = least_score;
    best.shape.axis_aligned = best.shape.seen_extent = FALSE;
    return ov_lift_scenes(&(OvLiftCounts){0}, &best, 0, ov_scenes_names(lift->scenes)->n, 1, error);
}

gboolean ov_learn_sizes(OvVocab *vocab, const OvLift *lift, GError **error)
{
    int lacking = 0, learnt = 0;

    for (int c = 0; c < vocab->n; c++)
        lacking += lacks_size(&vocab->classes[c]);
    if (lacking == 0)
        return TRUE;
    g_autofree Sample *samples = g_new0(Sample, (size_t)vocab->n);
    g_autoptr(OvBoxes) boxes = lift_best(lift, samples, error);

    if (!boxes)
        return FALSE;
    for (size_t row = 0; row < boxes->n; row++) {
        const OvBox *box = &boxes->box[row];
        const float sides[3] = {MAX(box->l, box->w), MIN(box->l, box->w), box->h};
        Sample *sample = &samples[boxes->label[row]];

        if (sample->count == MOST_BOXES || MAX(sides[0], sides[2]) > OV_CLASS_MAX_SIDE_M)
            continue;
        for (int k = 0; k < 3; k++)
            sample->sides[k][sample->count] = sides[k];
        sample->count++;
    }
    for (int c = 0; c < vocab->n; c++) {
        if (samples[c].count < FEWEST_BOXES)
            continue;
        for (int k = 0; k < 3; k++)
            vocab->classes[c].size[k] =
                ov_quantile(samples[c].sides[k], samples[c].count, k == 1 ? DEPTH_QUANTILE : 0.5f);
        learnt++;
    }
    ov_note("learnt a typical size for %d of the %d classes without one", learnt, lacking);
    return TRUE;
}
