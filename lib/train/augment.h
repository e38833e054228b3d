/* Random changes to a training scene. They depend on the example's key alone. */
#pragma once

#include "train/corpus.h"

OV_CHECKED gboolean ov_augment(OvExample *example, const OvCorpus *corpus, const OvTrainOptions *options,
                               GError **error);
