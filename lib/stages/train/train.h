/* Training from start to finish. */
#pragma once

#include "stages/train/options.h"

/* Trains, resuming from a checkpoint if there is one, and writes the model. On SIGTERM, SIGUSR1 or SIGINT it
 * saves a checkpoint and fails, so that whatever ran it does not take the model for done. */
OV_CHECKED gboolean ov_train(const char *model_path, const char *scenes_path, OvTrainOptions *options,
                             GError **error);
