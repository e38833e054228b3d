#include "stages/discover/lift/calibrate.h"

#include "base/log.h"
#include "geom/iou.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/fuse.h"
#include "stages/discover/common/visibility.h"

/* A detector's high score is the mean weighted by the score's cube, which hardly depends on where it cut off
 * its poor guesses. A handful of detections moves it little from the usual one. */
static const double USUAL_HIGH_SCORE = 0.5;
static const double LEAST_ROOT = 0.5;
static const double USUAL_WEIGHT = 10;

/* About this many annotated frames are lifted, and they must hold this many labels that are right. */
enum { TRIAL_FRAMES = 1000, FEWEST_RIGHT = 10, NEWTON_STEPS = 50 };
static const double RIGHT_IOU = 0.25;
/* The fit is drawn to the first guess by this much, and takes steps no longer than this. */
static const double RIDGE = 0.5;
static const double LONGEST_STEP = 1;
static const double LEAST_SLOPE = 0.5;
static const double LEAST_CHANCE = 1e-6;

typedef struct {
    double weights, squared_weights, weighted_scores;
} Moments;

typedef struct {
    double log_score; /* from the first guess's even score */
    double log_odds;  /* by the first guess */
    bool right;
} Trial;

static void note_score(const OvDetection *detection, G_GNUC_UNUSED int label, G_GNUC_UNUSED size_t scene,
                       void *context)
{
    const double score = MAX(detection->score, 0), weight = score * score * score;
    Moments *moments = context;

    moments->weights += weight;
    moments->squared_weights += weight * weight;
    moments->weighted_scores += weight * score;
}

static gboolean guess_from_scale(OvCalibration *calibration, const OvLift *lift, GError **error)
{
    Moments moments = {0};

    *calibration = OV_USUAL_CALIBRATION;
    if (!ov_lift_each_detection(lift, note_score, &moments, error))
        return FALSE;
    if (moments.squared_weights > 0) {
        const double count = moments.weights * moments.weights / moments.squared_weights;
        const double ratio = moments.weighted_scores / moments.weights / USUAL_HIGH_SCORE;
        const double high = USUAL_HIGH_SCORE * pow(ratio, count / (count + USUAL_WEIGHT));
        /* High scores crowd under 1, as a root of the usual ones would. Low scores are left low: they may be
         * those of things that are not there. */
        const double root = CLAMP(log(high) / log(USUAL_HIGH_SCORE), LEAST_ROOT, 1);

        calibration->even_score = (float)pow(calibration->even_score, root);
        calibration->slope /= (float)root;
    }
    return TRUE;
}

/* Lifts the base classes in scenes that are evenly spread over the file. */
static OvBoxes *lift_trial(const OvLift *lift, const OvBoxes *base, GError **error)
{
    const OvNames *names = ov_scenes_names(lift->scenes);
    g_autofree float *least_score = g_new(float, (size_t)lift->vocab->n);
    OvLift trial = *lift;
    size_t frames = 0;

    for (int c = 0; c < lift->vocab->n; c++)
        least_score[c] = lift->vocab->classes[c].base ? 0 : INFINITY;
    trial.least_score = least_score;
    trial.only_scenes = base->scenes;
    for (size_t s = 0; s < names->n; s++) {
        if (ov_names_find(base->scenes, names->name[s]) < 0)
            continue;
        g_autoptr(OvScene) scene = ov_scenes_get(lift->scenes, s, error);

        if (!scene)
            return NULL;
        frames += scene->n_frames;
    }
    return ov_lift_scenes(&(OvLiftCounts){0}, &trial, 0, names->n, frames / TRIAL_FRAMES + 1, error);
}

/* As in scoring, the best labels choose first, and a box makes only one of them right. */
static void mark_labels(GArray *trials, GArray *labels, const OvBoxes *base, const char *scene,
                        float even_score)
{
    size_t first, end;

    ov_boxes_find_scene(&first, &end, base, scene);
    g_autofree bool *taken = g_new0(bool, end - first);

    ov_labels_sort(labels);
    for (size_t i = 0; i < labels->len; i++) {
        const OvLabel *label = ov_label_at(labels, i);
        const double chance = CLAMP(label->score, LEAST_CHANCE, 1 - LEAST_CHANCE);
        Trial trial = {log(MAX(label->score2d / even_score, LEAST_CHANCE)), log(chance / (1 - chance)),
                       false};

        for (size_t row = first; row < end && !trial.right; row++)
            if (base->label[row] == label->label && !taken[row - first] &&
                ov_box_iou(&base->box[row], &label->box) > RIGHT_IOU)
                trial.right = taken[row - first] = true;
        g_array_append_val(trials, trial);
    }
}

/* Platt's scaling: the shift and the extra slope of the log-odds that make the trials most likely. */
static void fit_to_trials(OvCalibration *calibration, const GArray *trials)
{
    double shift = 0, slope = 0;

    for (int step = 0; step < NEWTON_STEPS; step++) {
        double by_shift = -RIDGE * shift, by_slope = -RIDGE * slope; /* the gradient */
        double a = RIDGE, b = 0, c = RIDGE;                          /* minus the Hessian: a b; b c */

        for (size_t i = 0; i < trials->len; i++) {
            const Trial *trial = &g_array_index(trials, Trial, i);
            const double x = trial->log_score, chance = 1 / (1 + exp(-trial->log_odds - shift - slope * x));
            const double variance = chance * (1 - chance);

            by_shift += trial->right - chance;
            by_slope += (trial->right - chance) * x;
            a += variance;
            b += variance * x;
            c += variance * x * x;
        }
        const double to_shift = (c * by_shift - b * by_slope) / (a * c - b * b);
        const double to_slope = (a * by_slope - b * by_shift) / (a * c - b * b);
        const double damping = MAX(hypot(to_shift, to_slope) / LONGEST_STEP, 1);

        shift += to_shift / damping;
        slope += to_slope / damping;
    }
    calibration->slope = (float)MAX(calibration->slope + slope, LEAST_SLOPE);
    calibration->even_score *= (float)exp(-shift / calibration->slope);
}

static gboolean fit_to_base(OvCalibration *calibration, const OvLift *lift, const char *path, GError **error)
{
    g_autoptr(OvBoxes) truth = ov_boxes_read(path, error);
    OvLift guessed = *lift;
    size_t right = 0;

    if (!truth || !ov_protocol_check(ov_scenes_protocol(lift->scenes), ov_scenes_path(lift->scenes),
                                     &truth->protocol, path, error))
        return FALSE;
    guessed.calibration = *calibration;
    g_autoptr(OvBoxes) base = ov_vocab_pick_truth(lift->vocab, truth, OV_PICK_BASE);
    g_autoptr(OvBoxes) lifted = lift_trial(&guessed, base, error);
    g_autofree int *same_class = lifted ? ov_discover_classes_map(lift->vocab, lifted->classes) : NULL;
    g_autoptr(GArray) trials = g_array_new(FALSE, FALSE, sizeof(Trial));

    if (!lifted)
        return FALSE;
    for (size_t s = 0; s < lifted->scenes->n; s++) {
        const char *name = lifted->scenes->name[s];
        g_autoptr(GArray) labels = ov_labels_of_scene(lifted, name, same_class);
        g_autoptr(OvScene) scene =
            ov_scenes_get(lift->scenes, (size_t)ov_names_find(ov_scenes_names(lift->scenes), name), error);

        ov_fuse_views(labels, lift->shape.seen_extent);
        if (!scene || !ov_discount_by_visibility(labels, scene, error))
            return FALSE;
        mark_labels(trials, labels, base, name, calibration->even_score);
    }
    for (size_t i = 0; i < trials->len; i++)
        right += g_array_index(trials, Trial, i).right;
    if (right >= FEWEST_RIGHT)
        fit_to_trials(calibration, trials);
    else if (base->n > 0)
        ov_note("%s: only %zu of its boxes were found, too few to calibrate the scores by", path, right);
    return TRUE;
}

gboolean ov_calibrate(OvCalibration *calibration, const OvLift *lift, const char *base_path, GError **error)
{
    if (ov_detections_info(lift->detections)->distractor_score) {
        *calibration = (OvCalibration){ov_tuned.detector_even_score, ov_tuned.detector_slope};
        return TRUE;
    }
    return guess_from_scale(calibration, lift, error) &&
           (!base_path || fit_to_base(calibration, lift, base_path, error));
}
