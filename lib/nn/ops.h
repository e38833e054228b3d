/* The differentiable ops. Each returns a new tensor; none has trouble with zero rows. Shapes are in comments,
 * and a mismatch is a bug that aborts. Results have the device's type for activations unless a comment says
 * otherwise. Option structs are meant to be written in place, with what is not named left off:
 *     ov_linear(tape, x, layer, (OvLinearOptions){.act = OV_ACT_RELU}) */
#pragma once

#include "nn/params.h"
#include "nn/sites.h"
#include "nn/tape.h"

/* A parameter as a float32 tensor, such as a table of embeddings to gather from. No copy is made. */
OvTensor *ov_param(OvTape *tape, const OvParam *param);

/* ---- Products ---- */

typedef struct {
    OvAct act;
    OvTensor *residual; /* added after the activation */
    bool f32;           /* a float32 result on any device: for heads and positions */
} OvLinearOptions;

/* act(x weight' + bias) + residual: (n, in) -> (n, out). */
OvTensor *ov_linear(OvTape *tape, OvTensor *x, OvLayer layer, OvLinearOptions options);

/* a b', in float32: (n, k) and (m, k) -> (n, m). For scores against text vectors. */
OvTensor *ov_dot_rows(OvTape *tape, OvTensor *a, OvTensor *b);

/* Constant weights (out x in) and bias (or NULL), copied into the form that the device multiplies fastest.
 * With `int8` a CPU quantises the weights now and each row of the input at each use; a GPU ignores it.
 * Threads may make these side by side. Free them before the device. */
typedef struct OvFrozen OvFrozen;
OvFrozen *ov_frozen_new(OvDevice *device, const float *weight, const float *bias, int out, int in, bool int8);
void ov_frozen_free(OvFrozen *frozen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFrozen, ov_frozen_free)

/* As ov_linear(), for inference only. */
OvTensor *ov_linear_frozen(OvTape *tape, OvTensor *x, const OvFrozen *frozen, OvLinearOptions options);

/* y[o] = sum over taps t of weight[:, t, :] x[input of o at t]: (in rows, in) -> (out rows, out).
 * `neighbours` must live until the tape is reset, and is sent to a GPU once a step however often it
 * is used. */
OvTensor *ov_conv(OvTape *tape, OvTensor *x, const OvParam *weight, const OvNeighbours *neighbours);

/* A table between two different sets of sites, the other way: (out rows, in) -> (in rows, out). PyTorch's
 * ConvTranspose3d has weight[i, o, t] where this has weight[o, t, i]. */
OvTensor *ov_conv_transposed(OvTape *tape, OvTensor *x, const OvParam *weight,
                             const OvNeighbours *neighbours);

/* ---- Norms ---- */

typedef struct {
    OvAct act;
    OvTensor *residual;
    float eps; /* 0 stands for 1e-5 */
} OvNormOptions;

/* act(norm(x) gain + bias + residual), with each channel's mean and variance taken over one scene's rows,
 * which `offsets` (scenes + 1, copied) gives: batch norm for a batch of one, the same in training and
 * inference. */
OvTensor *ov_scene_norm(OvTape *tape, OvTensor *x, const int32_t *offsets, int scenes, OvLayer layer,
                        OvNormOptions options);

/* act(norm(x + residual) gain + bias), over each row. Here the residual comes first, as in a post-norm
 * transformer; a pre-norm one adds it in ov_linear(). */
OvTensor *ov_layer_norm(OvTape *tape, OvTensor *x, OvLayer layer, OvNormOptions options);

/* x / (|x| + eps), row by row. */
OvTensor *ov_unit_rows(OvTape *tape, OvTensor *x, float eps);

/* ---- Attention and sampling ---- */

typedef struct {
    int length; /* rows of one sequence; the tensors hold a whole number of sequences */
    int heads;  /* consecutive slices of the columns */
    bool causal;
    float dropout; /* of the weights. The sequences are shared equally, in order, among the tape's keys */
} OvAttentionOptions;

/* softmax(q k' / sqrt(cols / heads)) v for each sequence and head; all four have one shape. */
OvTensor *ov_attention(OvTape *tape, OvTensor *q, OvTensor *k, OvTensor *v, OvAttentionOptions options);

/* Sequence s has the queries query_offsets[s] to before query_offsets[s + 1], and likewise at least one key.
 */
typedef struct {
    int sequences;
    const int32_t *query_offsets, *key_offsets; /* sequences + 1, from 0 to the rows of q and of k; copied */
    int heads;
} OvCrossAttentionOptions;

/* As ov_attention(), for sequences with their own numbers of queries and of keys. For inference only. */
OvTensor *ov_cross_attention(OvTape *tape, OvTensor *q, OvTensor *k, OvTensor *v,
                             OvCrossAttentionOptions options);

/* Trilinear samples, (n, channels), of `volume`, (scenes x z x y x x, channels), whose `size` is x, y, z.
 * `at` is (n, 3), float32, shared equally among the scenes: x, y, z in 0..1, read at index u size - 0.5, with
 * zeros outside. Both get gradients. */
OvTensor *ov_sample(OvTape *tape, OvTensor *volume, const int32_t size[3], OvTensor *at);

/* (n, 3) float32 -> (n, 3 x width). For each axis, pair k is the sine and cosine of 2 pi u / 10000^(2k /
 * width). */
OvTensor *ov_sine_code(OvTape *tape, OvTensor *u, int width);

/* ---- Element-wise and moving data: the result has the first argument's type ---- */

/* b has a's shape; or one row, one column or one element, which is repeated. */
OvTensor *ov_add(OvTape *tape, OvTensor *a, OvTensor *b);
OvTensor *ov_mul(OvTape *tape, OvTensor *a, OvTensor *b);
OvTensor *ov_max(OvTape *tape, OvTensor *a, OvTensor *b); /* for inference only */

OvTensor *ov_activate(OvTape *tape, OvTensor *x, OvAct act);

/* Zeroes each element with this probability and scales the rest up. The rows are shared equally, in order,
 * among the tape's keys, and each call in a step draws afresh. */
OvTensor *ov_dropout(OvTape *tape, OvTensor *x, float probability);

/* Row i is x[index[i]], or zeros where that is -1. Rows may repeat. `index` is copied. */
OvTensor *ov_gather(OvTape *tape, OvTensor *x, const int32_t *index, int rows);

/* A view of some columns, such as the queries in a joint product for q, k and v. No copy is made. */
OvTensor *ov_columns(OvTape *tape, OvTensor *x, int first, int count);

/* A view of the same elements in another shape. */
OvTensor *ov_reshape(OvTape *tape, OvTensor *x, int rows, int cols);

/* a's rows, then b's; a's columns, then b's. */
OvTensor *ov_concat_rows(OvTape *tape, OvTensor *a, OvTensor *b);
OvTensor *ov_join_columns(OvTape *tape, OvTensor *a, OvTensor *b);

/* x's values, with no gradient flowing back. */
OvTensor *ov_detach(OvTape *tape, OvTensor *x);

/* x in the type for activations, or in float32; x itself if it already is. Ops convert their inputs as they
 * need, so these only save doing it twice. */
OvTensor *ov_to_activation(OvTape *tape, OvTensor *x);
OvTensor *ov_to_f32(OvTape *tape, OvTensor *x);
