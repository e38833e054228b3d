/* Norms. */
#include "nn/internal.h"

#define DEFAULT_EPS 1e-5f

/* in: x, gain, bias, residual. */
static void norm_backward(OvTape *tape, OvTensor *y)
{
    OvNormGradients gradients = {
        .dy = y->gradient, .dgain = y->in[1]->gradient.data, .dbias = y->in[2]->gradient.data};
    OvBlock unwanted = {0};

    gradients.dx = y->in[0]->needs_gradient
                       ? ov_gradient_target(tape, y->in[0])
                       : ov_tape_scratch(tape, &unwanted, ov_rows(y), ov_cols(y), y->value.dtype);
    gradients.dresidual = ov_gradient_target(tape, y->in[3]);
    OV_RUN(tape->device, norm_backward, &y->op.norm, &gradients);
    ov_tape_give_back(tape, &unwanted);
}

/* `offsets` is on the device, or NULL for a layer norm. */
static OvTensor *norm(OvTape *tape, OvTensor *x, const int32_t *offsets, int scenes, OvLayer layer,
                      OvNormOptions options)
{
    bool fused = options.act == OV_ACT_NONE || options.act == OV_ACT_RELU || options.act == OV_ACT_ELU;
    OvDtype dtype = tape->device->dtype;
    OvTensor *gain = ov_param(tape, layer.weight), *bias = ov_param(tape, layer.bias);
    OvTensor *residual = ov_compact(tape, options.residual, dtype);

    x = ov_compact(tape, x, dtype);
    OvTensor *y = ov_tensor_new(tape, ov_rows(x), ov_cols(x), dtype);
    size_t groups = offsets ? (size_t)scenes * (size_t)ov_cols(x) : (size_t)ov_rows(x);

    g_assert(ov_cols(gain) == ov_cols(x) && ov_cols(bias) == ov_cols(x));
    g_assert(!residual ||
             (residual != x && ov_rows(residual) == ov_rows(x) && ov_cols(residual) == ov_cols(x)));
    g_assert(gain->needs_gradient || !(x->needs_gradient || ov_needs_gradient(residual)));
    y->saved_block = ov_tape_take(tape, 2 * groups * sizeof(float));
    y->op.norm = (OvNorm){.y = y->value,
                          .x = x->value,
                          .residual = residual ? residual->value : (OvMatrix){0},
                          .gain = gain->value.data,
                          .bias = bias->value.data,
                          .offsets = offsets,
                          .scenes = scenes,
                          .epsilon = options.eps > 0 ? options.eps : DEFAULT_EPS,
                          .act = fused ? options.act : OV_ACT_NONE,
                          .moments = y->saved_block.data};
    OV_RUN(tape->device, norm, &y->op.norm);
    ov_record(y, norm_backward, OV_INPUTS(x, gain, bias, residual));
    return fused ? y : ov_activate(tape, y, options.act);
}

OvTensor *ov_scene_norm(OvTape *tape, OvTensor *x, const int32_t *offsets, int scenes, OvLayer layer,
                        OvNormOptions options)
{
    size_t bytes = ((size_t)scenes + 1) * sizeof *offsets;

    g_assert(offsets[0] == 0 && offsets[scenes] == ov_rows(x));
    /* Many layers share their offsets, and each copy to a GPU costs about as much as a small op. */
    if (!tape->offsets || tape->offset_scenes != scenes || memcmp(tape->offsets, offsets, bytes) != 0) {
        tape->offsets = memcpy(ov_tape_stage(tape, bytes), offsets, bytes);
        tape->offset_scenes = scenes;
    }
    return norm(tape, x, ov_tape_send(tape, tape->offsets, bytes), scenes, layer, options);
}

OvTensor *ov_layer_norm(OvTape *tape, OvTensor *x, OvLayer layer, OvNormOptions options)
{
    return norm(tape, x, NULL, 0, layer, options);
}

/* Sets `sums` (rows x 1) to the dot product of each row of a with that of b. */
static void dot_each_row(OvTape *tape, OvMatrix sums, OvMatrix a, OvMatrix b)
{
    OvBlock block;
    OvMatrix products = ov_tape_scratch(tape, &block, a.rows, a.cols, OV_F32);

    OV_RUN(tape->device, each, &(OvEach){.op = OV_EACH_MUL, .y = products, .x = {a, b}});
    OV_RUN(tape->device, sum, &sums, &products);
    ov_tape_give_back(tape, &block);
}

/* in: x, its rows' sums of squares, and their inverse lengths. */
static void unit_rows_backward(OvTape *tape, OvTensor *y)
{
    OvTensor *x = y->in[0];
    OvMatrix dy = y->gradient;
    OvBlock block;
    OvMatrix along = ov_tape_scratch(tape, &block, ov_rows(x), 1, OV_F32);

    dot_each_row(tape, along, dy, x->value);
    OV_RUN(tape->device, each,
           &(OvEach){
               .op = OV_EACH_LENGTH_GRADIENT, .y = along, .x = {along, y->in[1]->value}, .k = y->op.each.k});
    OV_RUN(tape->device, each, &(OvEach){.op = OV_EACH_MUL, .y = dy, .x = {dy, y->in[2]->value}});

    const OvMatrix dx = ov_gradient_target(tape, x);

    OV_RUN(tape->device, each, &(OvEach){.op = OV_EACH_MUL_ADD, .y = dx, .x = {x->value, along, dy}});
    ov_tape_give_back(tape, &block);
}

OvTensor *ov_unit_rows(OvTape *tape, OvTensor *x, float eps)
{
    OvTensor *squares = ov_tensor_new(tape, ov_rows(x), 1, OV_F32);
    OvTensor *inverse = ov_tensor_new(tape, ov_rows(x), 1, OV_F32);
    OvTensor *y = ov_tensor_new(tape, ov_rows(x), ov_cols(x), tape->device->dtype);

    dot_each_row(tape, squares->value, x->value, x->value);
    OV_RUN(tape->device, each,
           &(OvEach){.op = OV_EACH_INVERSE_LENGTH, .y = inverse->value, .x = {squares->value}, .k = eps});
    y->op.each = (OvEach){.op = OV_EACH_MUL, .y = y->value, .x = {x->value, inverse->value}, .k = eps};
    OV_RUN(tape->device, each, &y->op.each);
    return ov_record(y, unit_rows_backward, OV_INPUTS(x, squares, inverse));
}
