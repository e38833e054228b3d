/* What is at a step's outputs before it runs. Only what ov3d wrote and nobody changed is replaced: an edited
 * output or a trained model is moved aside, and a file of anyone else's is refused. */
#pragma once

#include "base/tree.h"
#include "stages/step/options.h"

typedef struct OvStepOutputs OvStepOutputs;

/* `interrupted` says that the step's last run was killed, so a file without a record may be that run's. */
OV_CHECKED OvStepOutputs *ov_step_outputs_inspect(const OvStep *step, const json_t *record,
                                                  gboolean interrupted, GError **error);
void ov_step_outputs_free(OvStepOutputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvStepOutputs, ov_step_outputs_free)

/* Whether all that the last successful run wrote is still there, edited or not. */
gboolean ov_step_outputs_are_complete(const OvStepOutputs *outputs);
/* The record's outputs, with the new status of those that were only touched or copied. */
json_t *ov_step_outputs_refreshed(const OvStepOutputs *outputs);

/* Fails if an output is someone else's file. */
OV_CHECKED gboolean ov_step_outputs_check(const OvStepOutputs *outputs, GError **error);
/* Moves away what the command may not, or cannot, replace. */
OV_CHECKED gboolean ov_step_outputs_clear(OvStepOutputs *outputs, GError **error);
/* Appends shell commands that do the same, each followed by &&. */
void ov_step_outputs_describe_clearing(GString *commands, const OvStepOutputs *outputs);

/* After success: records the outputs under `recipe`. */
OV_CHECKED gboolean ov_step_outputs_commit(OvStepOutputs *outputs, json_t *recipe, GError **error);
/* After failure: removes what is half written, and moves back what was moved away. */
OV_CHECKED gboolean ov_step_outputs_restore(OvStepOutputs *outputs, GError **error);

/* Moves `path` into the step's folder of kept files, with a line that gives the reason and the place. */
OV_CHECKED gboolean ov_move_aside(const char *path, const OvStep *step, const char *reason, GError **error);
/* Makes the folders above `path`. */
OV_CHECKED gboolean ov_make_parents(const char *path, GError **error);
/* Makes an empty file, unless there is one. */
OV_CHECKED gboolean ov_touch(const char *path, GError **error);
