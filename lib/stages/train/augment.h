/* Data augmentation: cropping, copy-paste, mirroring, rotation, scaling and translation. It depends only on
 * the example's key. */
#pragma once

#include "stages/train/dataset.h"

OV_CHECKED gboolean ov_augment(OvExample *example, const OvDatasetCache *dataset,
                               const OvTrainOptions *options, GError **error);
