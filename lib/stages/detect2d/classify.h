/* Naming embedded proposals: each class competes with its distractors for a proposal's SigLIP vector. */
#pragma once

#include "stages/detect2d/options.h"
#include "store/boxes.h"

/* Writes all of `embedded`, read from `path`, with the vectors replaced by scores. It changes `embedded`. */
OV_CHECKED gboolean ov_classify_proposals(const char *out, OvBoxes *embedded, const char *path,
                                          const OvDetect2dOptions *options, GError **error);
