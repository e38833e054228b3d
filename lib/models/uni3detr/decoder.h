/* Uni3DETR's queries, its decoder, and the heads after each layer. */
#pragma once

#include "models/uni3detr/inputs.h"
#include "nn/ops.h"

typedef struct OvUniDecoder OvUniDecoder;

/* Declares the parameters. `shape` must outlive the result. */
OvUniDecoder *ov_uni_decoder_new(const OvUniShape *shape, OvParams *params, const OvClassHead *classes);
void ov_uni_decoder_free(OvUniDecoder *decoder);

/* In training, fills every layer but for its offsets, with the IoU logit as `extra`. At inference, fills only
 * the first, with the mean code and class logits of all the layers after the first. Rows run over windows,
 * groups and queries. */
void ov_uni_decoder_forward(const OvUniDecoder *decoder, OvTape *tape, const OvUniPass *pass,
                            OvTensor *volume, gboolean training, OvLayerTensors *layers);
