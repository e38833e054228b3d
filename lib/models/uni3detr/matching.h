/* Uni3DETR on the host: Hungarian assignment of queries to targets, its IoU losses, and box decoding.
 * Each takes one scene's rows of one layer. */
#pragma once

#include "models/uni3detr/inputs.h"

/* Matches each group of queries, one to one, with the objects whose centres lie in the window. */
void ov_uni_assign(const OvUniShape *shape, const OvUniWindow *window, const OvExample *example,
                   const OvRows *values, GArray *matches);

/* OvPreset's own_loss(): the decoupled IoU loss, and the loss on predicting the oriented boxes' 3D IoU. */
void ov_uni_own_loss(const OvUniShape *shape, const OvExample *example, const OvRows *values,
                     const GArray *matches, float scale, OvRows *gradients, double terms[OV_TERMS]);

/* Appends the best pairs of query and class of each of the scene's windows to `found` (OvFound). */
void ov_uni_decode(const OvUniShape *shape, const OvUniInputs *inputs, const OvRows *values, float min_score,
                   GArray *found);
