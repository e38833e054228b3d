/* Eq. 7: a row's logit for a name is scale * cos(f, h) + bias, where h is the name's text embedding and f a
 * projection of the row's features, one for each level of the hierarchy.
 *
 * Training can only move f within the span of the names that it sees, so f is kept in an orthonormal basis of
 * that span, with one more axis for "none of them". The cosine with any other name is still exact, and costs
 * as many products as there were names, not as the text vectors are wide. */
#pragma once

#include "models/detector/preset.h"

/* The names that heads are made for. `trained` has the levels of training, of which those with no names are
 * left out; `asked`, unless NULL, replaces the bottom level's names. */
OvClassHead *ov_class_head_names(const OvClassLevel trained[OV_LEVELS], const OvClassLevel *asked,
                                 int text_width, gboolean bare_cosine);

/* A head over `features` channels, with its own parameters "`name`.*". `names` must outlive it. */
OvClassHead *ov_class_head_new(const OvClassHead *names, OvParams *params, const char *name, int features);

/* Sets the logits of the levels in use: the bottom one, and with `training` its parents if they are
 * supervised.
 */
void ov_class_head_forward(const OvClassHead *head, OvTape *tape, OvTensor *features, gboolean training,
                           OvTensor *logits[OV_LEVELS]);

/* A level's text vectors in its basis, (*names, *axes), or NULL if the level is not in use. */
const float *ov_class_head_texts(const OvClassHead *head, OvLevel level, int *names, int *axes);

void ov_class_head_free(OvClassHead *head);
