/* Going back to the scene, to weigh fused labels against its frames. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/scenes.h"
#include "store/vocab.h"

/* Gives each paired label the box that better explains its best detection, and raises its score by how well
 * the two agree. With `scene` NULL, or no known detection, the more confident of the two boxes wins.
 * Lowers each label's score by the number of frames that had the chance to detect it. */
OV_CHECKED gboolean ov_rescore_labels(GArray *labels, const OvScene *scene, const OvVocab *vocab,
                                      GError **error);
