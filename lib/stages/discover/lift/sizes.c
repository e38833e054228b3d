/* One view leaves a box's depth open, but the median over many views does not. A second round would only
 * drift, since each box leans on the size that it is given. */
#include "stages/discover/lift/sizes.h"

#include "base/log.h"
#include "geom/quantile.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/label.h"

#include <math.h>

/* A scene gives a class one box, since many views of one object say nothing of what is typical. */
enum { MOST_BOXES = 40, FEWEST_BOXES = 4 };

typedef struct {
    float scores[MOST_BOXES]; /* of the scenes' best detections, falling */
    size_t scene;             /* the latest to give a score or sides */
    float scene_best;         /* its score, which is not yet among them */
    float sides[3][MOST_BOXES];
    size_t count; /* of the sides */
} Sample;

static bool lacks_size(const OvClass *kind)
{
    return !ov_class_has_size(kind) && !kind->size_varies;
}

static void close_scene(Sample *sample)
{
    int k = MOST_BOXES - 1;

    if (sample->scene_best > sample->scores[k]) {
        for (; k > 0 && sample->scores[k - 1] < sample->scene_best; k--)
            sample->scores[k] = sample->scores[k - 1];
        sample->scores[k] = sample->scene_best;
    }
    sample->scene_best = 0;
}

static void note_score(const OvDetection *detection, int label, size_t scene, void *context)
{
    Sample *sample = (Sample *)context + label;

    if (scene != sample->scene)
        close_scene(sample);
    sample->scene = scene;
    sample->scene_best = MAX(sample->scene_best, detection->score);
}

static OvBoxes *lift_best(const OvLift *lift, Sample *samples, GError **error)
{
    g_autofree float *least_score = g_new(float, (size_t)lift->vocab->n);
    OvLift best = *lift;

    if (!ov_lift_each_detection(lift, note_score, samples, error))
        return NULL;
    for (int c = 0; c < lift->vocab->n; c++) {
        const float *scores = samples[c].scores;

        close_scene(&samples[c]);
        least_score[c] = MAX(scores[MOST_BOXES - 1], ov_tuned.size_score_share * scores[0]);
        if (!lacks_size(&lift->vocab->classes[c]) || scores[FEWEST_BOXES - 1] < MAX(least_score[c], FLT_MIN))
            least_score[c] = INFINITY;
    }
    best.least_score = least_score;
    best.shape.axis_aligned = best.shape.seen_extent = FALSE;
    return ov_lift_scenes(&(OvLiftCounts){0}, &best, 0, ov_scenes_names(lift->scenes)->n, 1, error);
}

static void note_sides(Sample *samples, GArray *labels, size_t scene)
{
    ov_labels_sort(labels);
    for (size_t i = 0; i < labels->len; i++) {
        const OvBox *box = &ov_label_at(labels, i)->box;
        const float sides[3] = {MAX(box->l, box->w), MIN(box->l, box->w), box->h};
        Sample *sample = &samples[ov_label_at(labels, i)->label];

        if ((sample->count > 0 && sample->scene == scene) || sample->count == MOST_BOXES ||
            MAX(sides[0], sides[2]) > OV_CLASS_MAX_SIDE_M)
            continue;
        for (int k = 0; k < 3; k++)
            sample->sides[k][sample->count] = sides[k];
        sample->count++;
        sample->scene = scene;
    }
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
    g_autofree int *same_class = ov_discover_classes_map(vocab, boxes->classes);

    for (size_t s = 0; s < boxes->scenes->n; s++) {
        g_autoptr(GArray) labels = ov_labels_of_scene(boxes, boxes->scenes->name[s], same_class);

        note_sides(samples, labels, s);
    }
    for (int c = 0; c < vocab->n; c++) {
        if (samples[c].count < FEWEST_BOXES)
            continue;
        for (int k = 0; k < 3; k++)
            vocab->classes[c].size[k] = ov_quantile(samples[c].sides[k], samples[c].count,
                                                    k == 1 ? ov_tuned.size_depth_quantile : 0.5f);
        learnt++;
    }
    if (learnt > 0)
        ov_note("learnt a typical size for %d of the %d classes without one", learnt, lacking);
    return TRUE;
}
