/* Random changes to a training scene. They depend on the example's key alone. */
#pragma once

#include "stages/train/dataset.h"

OV_CHECKED gboolean ov_augment(OvExample *example, const OvDatasetCache *dataset,
                               const OvTrainOptions *options, GError **error);
