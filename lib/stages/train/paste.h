/* Copy-paste augmentation: objects from other scenes, put on a scene's floor, furniture and walls. */
#pragma once

#include "base/random.h"
#include "stages/train/dataset.h"

/* Every class is equally likely. An object for which no free place is found is left out. */
OV_CHECKED gboolean ov_paste(OvExample *example, const OvDatasetCache *dataset, const OvTrainOptions *options,
                             OvRandom *random, GError **error);
