/* The losses that all presets share, on the host: the focal loss, L1, and the paper's Eq. 3 to 5, 8 and 9.
 * They take a layer's predictions and the preset's assignment, and know nothing else of the network. */
#pragma once

#include "models/detector/outputs.h"

typedef struct {
    gboolean uncertainty;  /* Eq. 3 to 5 in place of L1 */
    gboolean matched_only; /* Eq. 8 as printed at the bottom level too, in place of the focal loss */
    double momentum;       /* of the moving average of ln sigma */
    double class_weight, box_weight, parent_weight;
    /* (classes) each class's row at the mid and top levels; used where the network gives those levels' logits
     */
    const gint32 *parents[OV_LEVELS];
    const float *emphasis; /* (classes) the weight of a class's positives in the focal loss; NULL for 1 */
    /* Sums in place over all the processes that share the batch; NULL if this one has it all. */
    void (*sum_over_ranks)(double *values, int count);
} OvLossOptions;

/* For each layer, the moving average of ln sigma (the uncertainty) over ground-truth boxes. It starts zeroed.
 */
typedef struct {
    float average[OV_LAYERS_MAX];
    gint32 seen[OV_LAYERS_MAX];
} OvLossState;

typedef struct {
    double terms[OV_TERMS]; /* weighted, and summed over the layers */
    double things;          /* all terms of the zero-shot head */
    double total;
    double matches;                 /* P of the last layer */
    double sigma_base, sigma_novel; /* the mean sigma of the last layer's matches; 0 without any */
} OvLossReport;

/* Target assignment: a GArray of OvMatch at [layer * scenes + scene]. If a scene's outputs
 * are not finite, returns NULL and sets *bad_scene. */
GPtrArray *ov_loss_assign(const OvDetector *detector, const void *inputs, const OvExample *examples,
                          const OvOutputs *outputs, int *bad_scene);

/* Fills outputs->gradients, and updates `state`. */
OvLossReport ov_loss(const OvDetector *detector, const void *inputs, const OvExample *examples,
                     const GPtrArray *assignment, const OvLossOptions *options, OvLossState *state,
                     OvOutputs *outputs);

/* The names of the terms, for logs. */
extern const char *const ov_term_names[OV_TERMS];
