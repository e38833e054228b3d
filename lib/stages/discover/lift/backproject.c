#include "stages/discover/lift/backproject.h"

#include "base/log.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/lift/calibrate.h"
#include "stages/discover/lift/sizes.h"

static const char *const METHODS[] = {"default", "paper", "cluster", NULL};

static gboolean check_options(int *method, const OvBackprojectOptions *options, GError **error)
{
    OvProtocol unused = {0};

    if (options->base && !options->vocab)
        return ov_misuse(error, "--base needs --vocab, which says what the base classes are");
    if (options->learn_priors && options->priors)
        return ov_misuse(error, "--learn-priors writes the priors that --priors reads; give one of them");
    return (!options->method || ov_option_choice(method, "--method", options->method, METHODS, error)) &&
           ov_shape_apply(&unused, &options->shape, error) &&
           ov_option_range("--min-score", options->min_score, 0, 1, error) &&
           (options->even_score == OV_LEARN_EVEN_SCORE ||
            ov_option_range("--even-score", options->even_score, 1e-6, 1, error));
}

static gboolean check_inputs(const OvLift *lift, const OvBackprojectOptions *options, GError **error)
{
    const OvNames *scenes = ov_scenes_names(lift->scenes),
                  *looked_at = ov_detections_scenes(lift->detections);
    const OvDetectionsInfo *info = ov_detections_info(lift->detections);

    if (!ov_protocol_check(ov_scenes_protocol(lift->scenes), ov_scenes_path(lift->scenes), &info->protocol,
                           lift->detections_path, error))
        return FALSE;
    if (!options->partial && !ov_check_scenes_shared(looked_at, lift->detections_path, scenes,
                                                     ov_scenes_path(lift->scenes), error))
        return FALSE;
    return TRUE;
}

/* Sets the lift's calibration, and the sizes that its vocabulary lacks. They come from all the scenes, so
 * that every shard gets the same. */
static gboolean find_priors(OvLift *lift, OvVocab *vocab, const OvBackprojectOptions *options, GError **error)
{
    const bool by_hand = options->even_score != OV_LEARN_EVEN_SCORE;

    if (lift->method != OV_LIFT_COMPLETE)
        return TRUE;
    if (options->priors) {
        if (!ov_priors_read(&lift->calibration, vocab, options->priors, error))
            return FALSE;
    } else if (!ov_learn_sizes(vocab, lift, error) ||
               (!by_hand && !ov_calibrate(&lift->calibration, lift, options->base, error))) {
        return FALSE;
    }
    if (by_hand)
        lift->calibration = (OvCalibration){(float)options->even_score, OV_USUAL_CALIBRATION.slope};
    return TRUE;
}

static void report(const OvBoxes *lifted, const OvLiftCounts *counts, const OvLift *lift)
{
    if (lifted->n == 0 && counts->without_depth == 0) {
        ov_note("found nothing: %s has no detection of the vocabulary's classes in %zu frames",
                lift->detections_path, (size_t)counts->frames);
        return;
    }
    if (counts->unnamed > 0)
        ov_note("skipped %zu detections whose class is not in the vocabulary", (size_t)counts->unnamed);
    if (counts->without_depth > 0)
        ov_note("skipped %zu detections with too little depth", (size_t)counts->without_depth);
    ov_note("%zu boxes from %zu frames of %zu scenes", lifted->n, (size_t)counts->frames, lifted->scenes->n);
}

static gboolean lift_shard(const char *output, const OvLift *lift, OvShard shard, GError **error)
{
    OvLiftCounts counts = {0};
    size_t first, end;

    ov_shard_range(&first, &end, shard, ov_scenes_names(lift->scenes)->n);
    g_autoptr(OvBoxes) lifted = ov_lift_scenes(&counts, lift, first, end, 1, error);

    if (!lifted)
        return FALSE;
    if (lifted->scenes->n < end - first)
        ov_note("skipped %zu scenes in which no frame was looked at", end - first - lifted->scenes->n);
    report(lifted, &counts, lift);
    ov_constants_record(lifted);
    return ov_boxes_write(lifted, output, error);
}

gboolean ov_backproject(const char *output, const char *scenes_path, const char *detections_path,
                        const OvBackprojectOptions *options, GError **error)
{
    int method = OV_LIFT_COMPLETE;

    if (!check_options(&method, options, error))
        return FALSE;
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvDetections) detections = scenes ? ov_detections_open(detections_path, error) : NULL;
    const OvNames *found = detections ? ov_detections_info(detections)->classes : NULL;
    g_autoptr(OvVocab) vocab =
        found ? ov_discover_classes_read(options->vocab, found, detections_path, options->no_sizes, error)
              : NULL;

    if (!vocab)
        return FALSE;
    g_autofree int *class_map = ov_discover_classes_map(vocab, found);
    OvLift lift = {.method = (OvLiftMethod)method,
                   .scenes = scenes,
                   .detections = detections,
                   .detections_path = detections_path,
                   .vocab = vocab,
                   .class_map = class_map,
                   .shape = *ov_scenes_protocol(scenes),
                   .calibration = OV_USUAL_CALIBRATION,
                   .min_score = (float)options->min_score};

    if (!ov_shape_apply(&lift.shape, &options->shape, error) || !check_inputs(&lift, options, error) ||
        !find_priors(&lift, vocab, options, error))
        return FALSE;
    return options->learn_priors ? ov_priors_write(output, &lift.calibration, vocab, error)
                                 : lift_shard(output, &lift, options->shard, error);
}
