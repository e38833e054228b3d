#include "eval/mistakes.h"

#include "base/parallel.h"
#include "geom/box_tree.h"
#include "geom/outline.h"

/* Two boxes are near if they overlap this much once grown, which lets thin things be near too. */
#define NEAR_IOU 0.05
#define NEAR_MARGIN_M 0.05
/* A detection shows an object above this overlap with its projected box, which is larger than its outline. */
#define SEEN_IOU_2D 0.3F

const OvMistakeWords ov_mistake_words[OV_MISTAKE_KINDS] = {
    [OV_NO_MISTAKE] = {"right", "it matches ground truth of its class"},
    [OV_WRONG_DUPLICATE] = {"duplicate", "a higher-scoring box matched its ground truth"},
    [OV_WRONG_CLASS] = {"wrong class", "it overlaps ground truth of another class"},
    [OV_WRONG_PLACE] = {"badly placed", "it is near ground truth of its class, but overlaps too little"},
    [OV_WRONG_BACKGROUND] = {"nothing there", "no ground truth of its class is near"},
    [OV_MISSED_PLACE] = {"badly placed", "a box of its class is near, but does not match it"},
    [OV_MISSED_CLASS] = {"wrong class", "only a box of another class overlaps it enough"},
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

static void assign(guint8 *cause, OvMistake mistake)
{
    *cause = MIN(*cause, (guint8)mistake);
}

/* One scene's ground truth. */
typedef struct {
    size_t first;
    OvBoxTree *tree;
    int32_t *near;     /* room for a search of the tree */
    float *best_other; /* (boxes) the score of the prediction in `confused_with` */
} SceneTruth;

static void classify_prediction(OvMistakes *mistakes, const SceneTruth *truth, size_t row, const OvBox *box)
{
    const OvMatching *matching = mistakes->matching;
    const OvPrism prism = ov_prism(box), wide = grown(prism);
    const gboolean true_positive = ov_is_true_positive(matching, row);
    const float score = matching->predictions->score[row];
    const size_t n_near = ov_box_tree_near(truth->near, truth->tree, &wide, G_SQRT2 * NEAR_MARGIN_M);

    mistakes->predictions[row] = true_positive ? OV_NO_MISTAKE : OV_WRONG_BACKGROUND;
    for (size_t k = 0; k < n_near; k++) {
        const size_t i = (size_t)truth->near[k], t = truth->first + i;
        const gboolean fits = ov_prism_iou(&truth->tree->prisms[i], &prism) > matching->truth->options.iou;
        const OvPrism wide_truth = grown(truth->tree->prisms[i]);

        if (ov_matching_same_class(matching, t, row)) {
            if (fits || (!true_positive && ov_prism_iou(&wide_truth, &wide) > NEAR_IOU)) {
                assign(&mistakes->predictions[row], fits ? OV_WRONG_DUPLICATE : OV_WRONG_PLACE);
                assign(&mistakes->truth[t], OV_MISSED_PLACE);
            }
        } else if (fits && matching->truth->boxes->label[t] >= 0) {
            assign(&mistakes->predictions[row], OV_WRONG_CLASS);
            assign(&mistakes->truth[t], OV_MISSED_CLASS);
            if (mistakes->confused_with[t] == OV_NOT_SCORED || score > truth->best_other[i]) {
                truth->best_other[i] = score;
                mistakes->confused_with[t] = matching->predicted_class[row];
            }
        }
    }
}

static void classify_scene(OvMistakes *mistakes, const OvScoredScene *scene)
{
    const OvMatching *matching = mistakes->matching;
    const size_t n_truth = scene->end_truth - scene->first_truth;
    const OvBoxes *all_truth = matching->truth->boxes;
    const OvBox origin = n_truth ? all_truth->box[scene->first_truth] : (OvBox){0};
    g_autofree OvBox *true_boxes = ov_boxes_local(all_truth, scene->first_truth, scene->end_truth, &origin);
    g_autofree OvBox *boxes =
        ov_boxes_local(matching->predictions, scene->first_prediction, scene->end_prediction, &origin);
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(true_boxes, n_truth);
    g_autofree int32_t *near = g_new(int32_t, n_truth + 1);
    g_autofree float *best_other = g_new0(float, n_truth + 1);

    for (size_t t = scene->first_truth; t < scene->end_truth; t++) {
        mistakes->confused_with[t] = OV_NOT_SCORED;
        if (matching->matched_prediction[t] == OV_NO_ROW && matching->truth_class[t] != OV_NOT_SCORED)
            mistakes->truth[t] = OV_MISSED_NO_BOX;
    }
    for (size_t row = scene->first_prediction; row < scene->end_prediction; row++)
        if (matching->predicted_class[row] != OV_NOT_SCORED)
            classify_prediction(mistakes, &(SceneTruth){scene->first_truth, tree, near, best_other}, row,
                                &boxes[row - scene->first_prediction]);
}

OvMistakes *ov_mistakes_new(const OvMatching *matching)
{
    const size_t n_truth = matching->truth->boxes->n;
    OvMistakes *mistakes = g_new(OvMistakes, 1);

    *mistakes = (OvMistakes){matching, g_new0(guint8, matching->predictions->n), g_new0(guint8, n_truth),
                             g_new0(int32_t, n_truth)};
#pragma omp parallel for schedule(guided)
    for (size_t s = 0; s < matching->n_scenes; s++)
        classify_scene(mistakes, &matching->scenes[s]);
    return mistakes;
}

void ov_mistakes_free(OvMistakes *mistakes)
{
    g_free(mistakes->predictions);
    g_free(mistakes->truth);
    g_free(mistakes->confused_with);
    g_free(mistakes);
}

typedef struct {
    OvMistakes *mistakes;
    OvScenes *scenes;
    OvDetections *detections;
} Trace;

static OvMistake look_for(const Trace *job, size_t t, const OvScene *scene, const OvSceneDetections *seen)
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

static void *trace_scene(size_t index, void *context, GError **error)
{
    const Trace *job = context;
    const OvScoredScene *rows = &job->mistakes->matching->scenes[index];
    guint8 *missed = job->mistakes->truth;
    const int position = ov_names_find(ov_scenes_names(job->scenes), rows->name);

    if (position < 0 || rows->end_truth == rows->first_truth ||
        !memchr(missed + rows->first_truth, OV_MISSED_NO_BOX, rows->end_truth - rows->first_truth))
        return context;
    g_autoptr(OvScene) scene = ov_scenes_get(job->scenes, (size_t)position, error);
    g_autoptr(OvSceneDetections) seen = scene ? ov_detections_get(job->detections, rows->name, error) : NULL;

    if (!seen)
        return NULL;
    for (size_t t = rows->first_truth; t < rows->end_truth && seen->n_frames > 0; t++)
        if (missed[t] == OV_MISSED_NO_BOX)
            missed[t] = (guint8)look_for(job, t, scene, seen);
    return context;
}

gboolean ov_mistakes_trace_to_2d(OvMistakes *mistakes, OvScenes *scenes, OvDetections *detections,
                                 GError **error)
{
    const OvJob job = {.work = trace_scene, .context = &(Trace){mistakes, scenes, detections}};

    return ov_parallel(&job, 0, mistakes->matching->n_scenes, error);
}

OvScores *ov_scores_without(const OvMistakes *mistakes, OvMistake mistake)
{
    const gboolean miss = ov_mistake_is_miss(mistake);
    const size_t n = miss ? mistakes->matching->truth->boxes->n : mistakes->matching->predictions->n;
    g_autofree guint8 *ignored = g_new(guint8, n + 1);

    for (size_t row = 0; row < n; row++)
        ignored[row] = (miss ? mistakes->truth : mistakes->predictions)[row] == mistake;
    return ov_scores_new(mistakes->matching,
                         miss ? (OvIgnored){.truth = ignored} : (OvIgnored){.predictions = ignored});
}
