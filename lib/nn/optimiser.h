/* AdamW, or Muon for the hidden layers, with clipping, in one pass over the flat buffers. To checkpoint it,
 * save the buffers (nn/params.h) and the step's number: it has no other state. */
#pragma once

#include "nn/params.h"

typedef struct {
    float beta1, beta2, eps; /* as in PyTorch */
    float weight_decay;      /* as in PyTorch */
    bool spare_vectors;      /* parameters of one row, such as biases and gains, do not decay */
    float clip;              /* the gradient's greatest L2 norm; 0 for no limit */
    bool average;            /* keep OV_AVERAGES */
    bool muon;               /* for the layers of ov_params_mark_hidden() */
} OvOptimiserOptions;

typedef struct OvOptimiser OvOptimiser;

/* Makes the moments, zero, and the averages, a copy of the present values. */
OvOptimiser *ov_optimiser_new(OvParams *params, OvOptimiserOptions options);
void ov_optimiser_free(OvOptimiser *optimiser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvOptimiser, ov_optimiser_free)

/* Queues update number `step` (from 1), then zeroes the gradients. With averages,
 * average = average_decay average + (1 - average_decay) value. A gradient that is not finite changes nothing.
 */
void ov_optimiser_step(OvOptimiser *optimiser, int64_t step, float learning_rate, float average_decay);

/* The gradient's norm before clipping at the latest step that a sync has followed; it is not finite if that
 * step was skipped. Reading it after the next step's sync costs no round trip. */
float ov_optimiser_gradient_norm(const OvOptimiser *optimiser);
