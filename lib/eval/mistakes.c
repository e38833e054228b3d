#include "eval/mistakes.h"

#include "base/parallel.h"
#include "geom/iou.h"
#include "geom/outline.h"

/* Two boxes are near if they overlap this much once grown, which lets thin things be near too. */
#define NEAR_IOU 0.05
#define NEAR_MARGIN_M 0.05
/* A detection shows an object above this overlap with its projected box, which is larger than its outline. */
#define SEEN_IOU_2D 0.3F

const OvMistakeWords ov_mistake_words[OV_MISTAKE_KINDS] = {
    [OV_NO_MISTAKE] = {"right", "it takes a truth of its class"},
    [OV_WRONG_DUPLICATE] = {"duplicate", "a better-scoring box took its truth"},
    [OV_WRONG_CLASS] = {"wrong class", "it fits truth of another class"},
    [OV_WRONG_PLACE] = {"badly placed", "it is near truth of its class, but overlaps too little"},
    [OV_WRONG_BACKGROUND] = {"nothing there", "no truth of its class is near"},
    [OV_MISSED_PLACE] = {"badly placed", "a box of its class is near, but does not take it"},
    [OV_MISSED_CLASS] = {"wrong class", "only a box of another class fits it"},
    [OV_MISSED_MISNAMED_2D] = {"misnamed in 2D", "only detections of other classes show it"},
    [OV_MISSED_UNSEEN_2D] = {"not seen in 2D", "no detection shows it"},
    [OV_MISSED_NO_BOX] = {"no box", "no box of its class is near"}};

static OvPrism grown(OvPrism prism)
{
    prism.half_l += NEAR_MARGIN_M;
    prism.half_w += NEAR_MARGIN_M;
    prism.half_h += NEAR_MARGIN_M;
    prism.reach_x += G_SQRT2 * NEAR_MARGIN_M;
    prism.reach_y += G_SQRT2 * NEAR_MARGIN_M;
    return prism;
}

static void blame(guint8 *verdict, OvMistake mistake)
{
    *verdict = MIN(*verdict, (guint8)mistake);
}

static void judge_box(OvMistakes *mistakes, const OvScoredScene *scene, const OvPrism *truths,
                      float *best_other, size_t row)
{
    const OvMatching *matching = mistakes->matching;
    const OvEvalOptions *options = &matching->truth->options;
    const OvPrism prism = ov_prism(&matching->found->box[row]), wide = grown(prism);
    const gboolean hit = ov_matching_is_hit(matching, row);

    mistakes->found[row] = hit ? OV_NO_MISTAKE : OV_WRONG_BACKGROUND;
    for (size_t t = scene->first_truth, i = 0; t < scene->end_truth; t++, i++) {
        const gboolean fits = ov_prism_iou(&truths[i], &prism) > options->iou;
        const OvPrism wide_truth = grown(truths[i]);

        if (options->agnostic ? matching->truth_class[t] != OV_NOT_SCORED
                              : matching->truth_class[t] == matching->found_class[row]) {
            if (fits || (!hit && ov_prism_iou(&wide_truth, &wide) > NEAR_IOU)) {
                blame(&mistakes->found[row], fits ? OV_WRONG_DUPLICATE : OV_WRONG_PLACE);
                blame(&mistakes->truth[t], OV_MISSED_PLACE);
            }
        } else if (fits && matching->truth->boxes->label[t] >= 0) {
            blame(&mistakes->found[row], OV_WRONG_CLASS);
            blame(&mistakes->truth[t], OV_MISSED_CLASS);
            if (mistakes->confused_with[t] == OV_NOT_SCORED || matching->found->score[row] > best_other[i]) {
                best_other[i] = matching->found->score[row];
                mistakes->confused_with[t] = matching->found_class[row];
            }
        }
    }
}

static void judge_scene(OvMistakes *mistakes, const OvScoredScene *scene)
{
    const OvMatching *matching = mistakes->matching;
    g_autofree OvPrism *truths = g_new(OvPrism, scene->end_truth - scene->first_truth + 1);
    g_autofree float *best_other = g_new0(float, scene->end_truth - scene->first_truth + 1);

    for (size_t t = scene->first_truth; t < scene->end_truth; t++) {
        truths[t - scene->first_truth] = ov_prism(&matching->truth->boxes->box[t]);
        mistakes->confused_with[t] = OV_NOT_SCORED;
        if (matching->finder[t] == OV_NO_ROW && matching->truth_class[t] != OV_NOT_SCORED)
            mistakes->truth[t] = OV_MISSED_NO_BOX;
    }
    for (size_t row = scene->first_found; row < scene->end_found; row++)
        if (matching->found_class[row] != OV_NOT_SCORED)
            judge_box(mistakes, scene, truths, best_other, row);
}

OvMistakes *ov_mistakes_new(const OvMatching *matching)
{
    const size_t n_truth = matching->truth->boxes->n;
    OvMistakes *mistakes = g_new(OvMistakes, 1);

    *mistakes = (OvMistakes){matching, g_new0(guint8, matching->found->n), g_new0(guint8, n_truth),
                             g_new0(int32_t, n_truth)};
#pragma omp parallel for schedule(guided)
    for (size_t s = 0; s < matching->n_scenes; s++)
        judge_scene(mistakes, &matching->scenes[s]);
    return mistakes;
}

void ov_mistakes_free(OvMistakes *mistakes)
{
    g_free(mistakes->found);
    g_free(mistakes->truth);
    g_free(mistakes->confused_with);
    g_free(mistakes);
}

typedef struct {
    OvMistakes *mistakes;
    OvScenes *scenes;
    OvDetections *detections;
} Blame2d;

static OvMistake look_for(const Blame2d *job, size_t t, const OvScene *scene, const OvSceneDetections *seen)
{
    const OvMatching *matching = job->mistakes->matching;
    const OvNames *names = ov_detections_info(job->detections)->classes;
    OvMistake mistake = OV_MISSED_UNSEEN_2D;

    for (const OvFrameDetections *in = seen->frames; in < seen->frames + seen->n_frames; in++) {
        const int frame = ov_scene_find_frame(scene, in->frame);
        float bounds[4];

        if (frame < 0)
            continue;
        const OvRigid color_from_world = ov_frame_color_from_world(&scene->frames[frame]);

        if (!ov_box_image_bounds(bounds, &matching->truth->boxes->box[t], &color_from_world,
                                 &scene->frames[frame].color))
            continue;
        for (const OvDetection *detection = in->detections; detection < in->detections + in->n; detection++) {
            if (ov_rectangle_iou(bounds, detection->box) <= SEEN_IOU_2D)
                continue;
            if (matching->truth->options.agnostic ||
                (detection->label >= 0 &&
                 ov_truth_find_class(matching->truth, names->name[detection->label]) ==
                     matching->truth_class[t]))
                return OV_MISSED_NO_BOX;
            mistake = OV_MISSED_MISNAMED_2D;
        }
    }
    return mistake;
}

static void *blame_scene(size_t index, void *context, GError **error)
{
    const Blame2d *job = context;
    const OvScoredScene *rows = &job->mistakes->matching->scenes[index];
    guint8 *verdicts = job->mistakes->truth;
    const int position = ov_names_find(ov_scenes_names(job->scenes), rows->name);

    if (position < 0 || rows->end_truth == rows->first_truth ||
        !memchr(verdicts + rows->first_truth, OV_MISSED_NO_BOX, rows->end_truth - rows->first_truth))
        return context;
    g_autoptr(OvScene) scene = ov_scenes_get(job->scenes, (size_t)position, error);
    g_autoptr(OvSceneDetections) seen = scene ? ov_detections_get(job->detections, rows->name, error) : NULL;

    if (!seen)
        return NULL;
    for (size_t t = rows->first_truth; t < rows->end_truth && seen->n_frames > 0; t++)
        if (verdicts[t] == OV_MISSED_NO_BOX)
            verdicts[t] = (guint8)look_for(job, t, scene, seen);
    return context;
}

gboolean ov_mistakes_blame_2d(OvMistakes *mistakes, OvScenes *scenes, OvDetections *detections,
                              GError **error)
{
    const OvJob job = {.work = blame_scene, .context = &(Blame2d){mistakes, scenes, detections}};

    return ov_parallel(&job, 0, mistakes->matching->n_scenes, error);
}

OvScores *ov_scores_without(const OvMistakes *mistakes, OvMistake mistake)
{
    const gboolean miss = ov_mistake_is_miss(mistake);
    const size_t n = miss ? mistakes->matching->truth->boxes->n : mistakes->matching->found->n;
    g_autofree guint8 *forgiven = g_new(guint8, n + 1);

    for (size_t row = 0; row < n; row++)
        forgiven[row] = (miss ? mistakes->truth : mistakes->found)[row] == mistake;
    return ov_scores_new(mistakes->matching,
                         miss ? (OvForgiven){.truth = forgiven} : (OvForgiven){.found = forgiven});
}
