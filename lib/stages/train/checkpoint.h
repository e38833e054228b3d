/* A run's whole state in one file, from which it resumes bit for bit. */
#pragma once

#include "stages/train/run.h"

/* `loss_state` is as the last step left it. */
OV_CHECKED gboolean ov_checkpoint_write(const OvRun *run, const OvLossState *loss_state, const char *path,
                                        GError **error);

/* Brings a new run to the step of its checkpoint, which is `path` or PATH.DIGEST. Does nothing if neither is
 * of this run's inputs and settings. A file that is no checkpoint is an error, so that it is not overwritten.
 */
OV_CHECKED gboolean ov_checkpoint_resume(OvRun *run, const char *path, GError **error);

/* Frees `path` for this run: another run's checkpoint is renamed to PATH.DIGEST, with a warning, and this
 * run's is renamed back. One rank calls it, after all have resumed. */
OV_CHECKED gboolean ov_checkpoint_make_current(const OvRun *run, const char *path, GError **error);
