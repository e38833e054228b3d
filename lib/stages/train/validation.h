/* AP on scenes that training does not see, at regular steps, and the weights that scored best. */
#pragma once

#include "eval/summary.h"
#include "stages/train/options.h"
#include "store/scenes.h"

/* Only floats, so that a run's scores are a matrix in its checkpoint. */
typedef struct {
    float ap[OV_MAIN_GROUPS]; /* percent, as in ov_main_groups; NaN for a group without ground truth */
} OvValidationScore;

typedef struct {
    OvScenes *scenes;
    OvShard fold; /* the scenes that are scored; all zeros for all */
    OvTruth *truth;
    gint64 steps, count; /* of the run, and of its validations */
    guint64 digest;      /* of what decides the scores, beside the weights */
    GArray *scores;      /* an OvValidationScore for each validation so far */
    float *best;         /* with --keep-best, the flat weights of ov_validation_best() */
} OvValidation;

/* Refuses scenes that training sees, and ground truth that could give no score. */
OV_CHECKED OvValidation *ov_validation_new(const OvTrainOptions *options, OvScenes *training_scenes,
                                           gint64 steps, GError **error);
void ov_validation_free(OvValidation *validation);

/* The step after which validation `index`, from 0, is made. The last one follows the run's last step. */
gint64 ov_validation_step(const OvValidation *validation, size_t index);
/* How many have been made after this step. `validation` may be NULL. */
size_t ov_validations_after(const OvValidation *validation, gint64 step);

/* Scores a model file, and appends the result. */
OV_CHECKED gboolean ov_validate(OvValidation *validation, const char *model_path,
                                const OvDeviceOptions *device, GError **error);

/* The index of the highest AP so far; the later of equals. Only the base classes count, so that novel ground
 * truth never chooses a model. A class-agnostic model has only the mean. */
size_t ov_validation_best(const OvValidation *validation);
