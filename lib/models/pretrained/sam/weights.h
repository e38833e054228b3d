/* Loading SAM's tensors by name and shape. A missing or misshapen tensor reads as zeros, and the first such
 * fault is reported by ov_sam_weights_finish(). */
#pragma once

#include "formats/safetensors.h"
#include "nn/ops.h"

/* It owns all that these functions return. */
typedef struct OvSamWeights OvSamWeights;

/* `int8` is as for ov_frozen_new(). */
OvSamWeights *ov_sam_weights_new(const OvSafetensors *file, OvDevice *device, bool int8);
void ov_sam_weights_free(OvSamWeights *weights);

/* ---- On the host, until the next ov_sam_weights_drop_host() ---- */

float *ov_sam_zeros(OvSamWeights *weights, int rows, int cols);
/* The name is `scope` followed by `name`. */
float *ov_sam_tensor(OvSamWeights *weights, const char *scope, const char *name, int rows, int cols);

/* y = weight x + bias */
typedef struct {
    int out, in;
    float *weight, *bias; /* (out, in) and (out) */
} OvAffine;

OvAffine ov_sam_affine(OvSamWeights *weights, const char *scope, const char *name, int out, int in);
/* Some of its outputs. */
OvAffine ov_affine_part(OvAffine affine, int first, int count);
/* a's outputs, then b's. */
OvAffine ov_affine_stack(OvSamWeights *weights, OvAffine a, OvAffine b);
/* second(first(x)) */
OvAffine ov_affine_compose(OvSamWeights *weights, OvAffine second, OvAffine first);

void ov_sam_weights_drop_host(OvSamWeights *weights);

/* ---- On the device ---- */

/* Without `may_round`, it stays in float32 on a CPU. */
const OvFrozen *ov_sam_freeze(OvSamWeights *weights, OvAffine affine, bool may_round);
const OvFrozen *ov_sam_linear(OvSamWeights *weights, const char *scope, const char *name, int out, int in);
OvLayer ov_sam_norm(OvSamWeights *weights, const char *scope, const char *name, int width);
const OvParam *ov_sam_constant(OvSamWeights *weights, const float *values, int rows, int cols);

/* Ends the loading. */
OV_CHECKED gboolean ov_sam_weights_finish(OvSamWeights *weights, GError **error);
