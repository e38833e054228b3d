#include "stages/train/validation.h"

#include "base/log.h"
#include "models/detector/detect.h"
#include "stages/train/dataset.h"

#include <math.h>

enum { BASE = 0, MEAN = OV_MAIN_GROUPS - 1 };

void ov_validation_free(OvValidation *validation)
{
    if (!validation)
        return;
    g_clear_pointer(&validation->scenes, ov_scenes_free);
    g_clear_pointer(&validation->truth, ov_truth_free);
    g_array_unref(validation->scores);
    g_free(validation->best);
    g_free(validation);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvValidation, ov_validation_free)

static int deciding_group(const OvValidation *validation)
{
    return validation->truth->options.agnostic ? MEAN : BASE;
}

static gboolean score_boxes(OvValidationScore *score, const OvValidation *validation, const OvBoxes *boxes,
                            GError **error)
{
    g_autoptr(OvMatching) matching =
        ov_match_truth(validation->truth, boxes, ov_scenes_path(validation->scenes), error);
    g_autoptr(OvScores) scores = matching ? ov_scores_new(matching, (OvIgnored){0}) : NULL;

    for (int group = 0; scores && group < OV_MAIN_GROUPS; group++)
        score->ap[group] = (float)(100 * ov_scores_mean(scores, ov_main_groups[group].group).ap);
    return scores != NULL;
}

/* Scores a result without boxes, so that a fault shows before training does. */
static gboolean check_truth(OvValidation *validation, gboolean keep_best, GError **error)
{
    const OvNames *names = ov_scenes_names(validation->scenes);
    const OvBoxes *truth = validation->truth->boxes;
    g_autoptr(OvBoxes) none = ov_boxes_new(ov_scenes_protocol(validation->scenes), NULL);
    OvValidationScore score;

    for (size_t i = 0; i < names->n; i++)
        if (ov_in_fold(i, validation->fold, names->n)) {
            ov_boxes_add_scene(none, names->name[i]);
            validation->digest = ov_digest(validation->digest, names->name[i], strlen(names->name[i]) + 1);
        }
    validation->digest = ov_digest(validation->digest, truth->box, truth->n * sizeof *truth->box);
    validation->digest = ov_digest(validation->digest, truth->label, truth->n * sizeof *truth->label);
    return score_boxes(&score, validation, none, error) &&
           (!keep_best || !isnan(score.ap[deciding_group(validation)]) ||
            ov_fail(error, "%s: --keep-best needs ground truth of base classes in the validation scenes",
                    validation->truth->path));
}

OvValidation *ov_validation_new(const OvTrainOptions *options, OvScenes *training_scenes, gint64 steps,
                                GError **error)
{
    const OvEvalOptions scoring = {.iou = ((OvEvalOptions)OV_EVAL_DEFAULTS).iou,
                                   .agnostic = options->agnostic,
                                   .listed_scenes = TRUE,
                                   .vocab_path = options->classes};
    const char *training_path = ov_scenes_path(training_scenes);
    g_autoptr(OvValidation) validation = g_new0(OvValidation, 1);

    *validation = (OvValidation){.fold = options->val_scenes ? (OvShard){0} : options->held_out,
                                 .steps = steps,
                                 .count = MIN(options->val_count, steps),
                                 .digest = 2 * (guint64)options->val_count + !!options->keep_best,
                                 .scores = g_array_new(FALSE, FALSE, sizeof(OvValidationScore))};
    if (!(validation->scenes =
              ov_scenes_open(options->val_scenes ? options->val_scenes : training_path, error)) ||
        !(validation->truth = ov_truth_read(options->val_truth, &scoring, error)))
        return NULL;

    const size_t shared =
        ov_names_shared(ov_scenes_names(validation->scenes), ov_scenes_names(training_scenes));

    if (options->val_scenes && shared > 0) {
        ov_fail(error, "%s: expected scenes that training does not see, found %zu that are in %s",
                options->val_scenes, shared, training_path);
        return NULL;
    }
    return check_truth(validation, options->keep_best, error) ? g_steal_pointer(&validation) : NULL;
}

gint64 ov_validation_step(const OvValidation *validation, size_t index)
{
    return (((gint64)index + 1) * validation->steps + validation->count - 1) / validation->count;
}

size_t ov_validations_after(const OvValidation *validation, gint64 step)
{
    return validation && step > 0 ? (size_t)(step * validation->count / validation->steps) : 0;
}

gboolean ov_validate(OvValidation *validation, const char *model_path, const OvDeviceOptions *device,
                     GError **error)
{
    const gboolean quiet = ov_log_is_quiet();
    OvDetectOptions options = OV_DETECT_DEFAULTS;
    OvValidationScore score;

    options.device = *device;
    options.views = 1;
    options.fold = validation->fold;
    ov_log_set_quiet(TRUE);

    g_autoptr(OvBoxes) boxes = ov_detect_boxes(model_path, validation->scenes, &options, error);

    ov_log_set_quiet(quiet);
    if (!boxes || !score_boxes(&score, validation, boxes, error))
        return FALSE;

    g_autoptr(GString) line = g_string_new(NULL);

    for (int group = 0; group < OV_MAIN_GROUPS; group++)
        if (!isnan(score.ap[group]))
            g_string_append_printf(line, "%s %s %.1f", line->len ? "," : "", ov_main_groups[group].name,
                                   score.ap[group]);
    ov_note("validation AP25 after step %" G_GINT64_FORMAT ":%s",
            ov_validation_step(validation, validation->scores->len), line->str);
    g_array_append_val(validation->scores, score);
    return TRUE;
}

size_t ov_validation_best(const OvValidation *validation)
{
    const OvValidationScore *scores = (const OvValidationScore *)validation->scores->data;
    const int group = deciding_group(validation);
    size_t best = 0;

    for (size_t i = 1; i < validation->scores->len; i++)
        if (scores[i].ap[group] >= scores[best].ap[group])
            best = i;
    return best;
}
