/* A batch's predictions on the host, and the loss's gradients on their way back: a step's one round trip. */
#pragma once

#include "models/detector/detector.h"

typedef struct {
    gboolean no_dropout; /* for comparing with other implementations */
    int scenes, layers;
    OvLayerTensors tensors[OV_LAYERS_MAX];
    OvRows values[OV_LAYERS_MAX], gradients[OV_LAYERS_MAX]; /* of all scenes; gradients only in training */
    float *memory;                                          /* kept from one batch to the next */
    size_t capacity;
} OvOutputs;

void ov_outputs_clear(OvOutputs *outputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvOutputs, ov_outputs_clear)

/* Resets the tape, runs the network on `inputs`, which the preset prepared from `examples`, and waits for its
 * outputs. `outputs` starts zeroed, and may be used again. */
OV_CHECKED gboolean ov_outputs_compute(OvOutputs *outputs, const OvDetector *detector, OvTape *tape,
                                       const void *inputs, const OvExample *examples, int scenes,
                                       GError **error);

/* One scene's share of a layer. */
OvRows ov_outputs_values(const OvOutputs *outputs, int layer, int scene);
OvRows ov_outputs_gradients(const OvOutputs *outputs, int layer, int scene);

gboolean ov_rows_are_finite(const OvRows *rows);
void ov_rows_zero(OvRows *rows);

/* Sends the gradients to the device, and runs the tape backwards. */
void ov_outputs_backward(const OvOutputs *outputs, OvTape *tape);
