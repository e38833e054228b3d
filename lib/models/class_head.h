/* Eq. 7: a row's logit for a name is scale * cos(f, h) + bias, where h is the name's text vector and f a
 * projection of the row's features, one for each level of the hierarchy. */
#pragma once

#include "models/preset.h"

/* A head over `features` channels, with its own parameters "`name`.*", for the names of `names`. */
OvClassHead *ov_class_head_new(const OvClassHead *names, OvParams *params, const char *name, int features);

/* Sets the logits of the levels in use: the bottom one, and with `training` its parents if they are taught.
 */
void ov_class_head_forward(const OvClassHead *head, OvTape *tape, OvTensor *features, gboolean training,
                           OvTensor *logits[OV_LEVELS]);

void ov_class_head_free(OvClassHead *head);
