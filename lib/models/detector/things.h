/* Names that training never saw. A *thing* is a region of an image that looks like an object, whatever its
 * name. The things' vectors are gathered into prototypes, and a second head learns where things are and which
 * prototype each resembles. A new name is then scored as the 2D model would score those prototypes. */
#pragma once

#include "models/detector/preset.h"
#include "models/pretrained/regions.h"

/* The things' head is a network's last layer. It has one logit, for being a thing, and the prototypes' logits
 * as its `extra`. */

/* A detections file of things names its detector so, followed by the text encoder as in OvClasses. */
#define OV_THINGS_DETECTOR "things:"

/* In files, a thing or a prototype is its unit vector and then these two, as in OvRegion. */
enum { OV_THING_SHIFT, OV_THING_SCALE, OV_THING_TAIL };

void ov_thing_to_row(float *row, const OvRegions *things, int index);
/* FALSE if the row cannot be a thing's. */
OV_CHECKED gboolean ov_thing_from_row(OvRegions *things, int index, const float *row);

/* The scene as the things' head is taught it: its objects are its things. It owns nothing. */
OvExample ov_things_example(const OvExample *example);

/* The cross-entropy of a softmax over `logits` (prototypes); sets their gradients. Both are times `weight`.
 */
float ov_prototype_loss(const float *logits, float *gradients, int prototypes, int target, float weight);

/* The asked names that the things' head answers for: those that are new, and no synonym of a trained one. */
typedef struct OvNewNames OvNewNames;

/* `is_new` has an entry for each of `asked`. NULL if there are no such names. */
OvNewNames *ov_new_names(const OvRegions *prototypes, const OvClassLevel *trained, const OvClasses *asked,
                         const gboolean *is_new);
size_t ov_new_names_count(const OvNewNames *names);
void ov_new_names_free(OvNewNames *names);

/* As the preset's decode(), for a network whose last layer is the things' head. Changes `layers`. */
void ov_new_names_decode(const OvNewNames *names, const OvPreset *preset, const void *net, const void *inputs,
                         OvRows *layers, int n_layers, float min_score, GArray *found);
