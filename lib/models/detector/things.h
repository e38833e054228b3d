/* The zero-shot head. A *thing* is a class-agnostic box with high objectness. The things' image
 * embeddings are clustered into prototypes, and the head predicts objectness, a box and a distribution over
 * the prototypes. A zero-shot class is scored by the image model's scores for those prototypes
 * (docs/new-names.md). */
#pragma once

#include "models/detector/preset.h"
#include "models/pretrained/regions.h"

/* The head is a network's last layer. It has one logit, the objectness, and the prototypes' logits
 * as its `extra`. */

/* A detections file of things names its detector so, followed by the text encoder as in OvClasses. */
#define OV_THINGS_DETECTOR "things:"

/* In files, a thing or a prototype is its unit vector and then these two, as in OvRegion. */
enum { OV_THING_SHIFT, OV_THING_SCALE, OV_THING_TAIL };

typedef struct {
    OvRegions *vectors;
    char *siglip; /* the identity of the SigLIP that embedded the things; NULL if the classes' encoder did */
} OvPrototypes;

void ov_prototypes_free(OvPrototypes *prototypes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvPrototypes, ov_prototypes_free)

void ov_thing_to_row(float *row, const OvRegions *things, int index);
/* FALSE if the row cannot be a thing's. */
OV_CHECKED gboolean ov_thing_from_row(OvRegions *things, int index, const float *row);

/* The example that supervises the zero-shot head: its objects are the scene's things. It owns no memory. */
OvExample ov_things_example(const OvExample *example);

/* The cross-entropy of a softmax over `logits` (prototypes); sets their gradients. Both are times `weight`.
 */
float ov_prototype_loss(const float *logits, float *gradients, int prototypes, int target, float weight);

/* The requested classes that the zero-shot head scores: those that are neither training classes nor their
 * synonyms. */
typedef struct OvNewNames OvNewNames;

/* `is_new` has an entry for each of `asked`. Leaves *names NULL if there are no such names. `siglip` is as
 * for ov_checkpoint_open_siglip(), and is opened only for SigLIP's prototypes. */
OV_CHECKED gboolean ov_new_names(OvNewNames **names, const OvPrototypes *prototypes, const char *siglip,
                                 const OvClassLevel *trained, const OvClasses *asked, const gboolean *is_new,
                                 GError **error);
size_t ov_new_names_count(const OvNewNames *names);
void ov_new_names_free(OvNewNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvNewNames, ov_new_names_free)

/* As the preset's decode(), for a network whose last layer is the zero-shot head. Changes `layers`. */
void ov_new_names_decode(const OvNewNames *names, const OvPreset *preset, const void *net, const void *inputs,
                         OvRows *layers, int n_layers, float min_score, GArray *found);
