/* A run's whole state in one file, from which it goes on bit for bit. */
#pragma once

#include "stages/train/run.h"

/* `loss_state` is as the last step left it. */
OV_CHECKED gboolean ov_checkpoint_write(const OvRun *run, const OvLossState *loss_state, const char *path,
                                        GError **error);

/* Brings a new run to the checkpoint's step. Does nothing if there is no such file, or, with a note, if it is
 * a checkpoint of other inputs or settings. Any other file is an error, so that it is not written over. */
OV_CHECKED gboolean ov_checkpoint_resume(OvRun *run, const char *path, GError **error);
