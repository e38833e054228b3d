/* From voxels to the dense volume of features: the sparse encoder, the dense backbone and the neck. */
#pragma once

#include "models/uni3detr/inputs.h"
#include "nn/ops.h"

typedef struct OvUniVolume OvUniVolume;

/* Declares the parameters. `shape` must outlive the result, which is freed with g_free(). */
OvUniVolume *ov_uni_volume_new(const OvUniShape *shape, OvParams *params);

/* (windows x z x y x x, width). */
OvTensor *ov_uni_volume_forward(const OvUniVolume *volume, OvTape *tape, const OvUniPass *pass);
