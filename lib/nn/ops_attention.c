/* Attention, and what a decoder's queries use beside it: sampling and the sine code. */
#include "base/random.h"
#include "nn/internal.h"

/* in: q, k, v. */
static void attention_backward(OvTape *tape, OvTensor *y)
{
    OvMatrix target[3];
    OvBlock apart[3] = {0};

    /* The op writes all three at once, so one tensor in two roles needs a second place. */
    for (int i = 0; i < 3; i++) {
        bool again = (i > 0 && y->in[i] == y->in[0]) || (i > 1 && y->in[i] == y->in[1]);

        target[i] = y->in[i]->needs_gradient && !again
                        ? ov_gradient_target(tape, y->in[i])
                        : ov_tape_scratch(tape, &apart[i], ov_rows(y), ov_cols(y), y->value.dtype);
    }
    OV_RUN(tape->device, attention_backward, &y->op.attention,
           &(OvAttentionGradients){y->gradient, target[0], target[1], target[2]});
    for (int i = 0; i < 3; i++) {
        if (apart[i].data && y->in[i]->needs_gradient)
            ov_tape_copy(tape, ov_gradient_target(tape, y->in[i]), target[i]);
        ov_tape_give_back(tape, &apart[i]);
    }
}

/* A sequence's key depends on its scene's key and its place in that scene, not in the batch. */
static const uint32_t *send_sequence_keys(OvTape *tape, int sequences)
{
    size_t bytes = (size_t)sequences * sizeof(uint32_t);
    uint32_t *keys = ov_tape_stage(tape, bytes);
    int per_scene = sequences / tape->scenes;

    g_assert(sequences % tape->scenes == 0);
    for (int s = 0; s < sequences; s++)
        keys[s] = (uint32_t)ov_mix64((uint64_t)tape->keys[s / per_scene] << 32 | (uint32_t)(s % per_scene));
    return ov_tape_send(tape, keys, bytes);
}

OvTensor *ov_attention(OvTape *tape, OvTensor *q, OvTensor *k, OvTensor *v, OvAttentionOptions options)
{
    int rows = ov_rows(q), cols = ov_cols(q);

    g_assert(options.length > 0 && rows % options.length == 0 && options.heads > 0 &&
             cols % options.heads == 0);
    g_assert(ov_rows(k) == rows && ov_rows(v) == rows && ov_cols(k) == cols && ov_cols(v) == cols);
    q = ov_to_activation(tape, q);
    k = ov_to_activation(tape, k);
    v = ov_to_activation(tape, v);

    OvTensor *y =
        ov_record(ov_tensor_new(tape, rows, cols, q->value.dtype), attention_backward, OV_INPUTS(q, k, v));
    OvAttention *op = &y->op.attention;

    *op = (OvAttention){.y = y->value,
                        .q = q->value,
                        .k = k->value,
                        .v = v->value,
                        .length = options.length,
                        .heads = options.heads,
                        .causal = options.causal};
    if (ov_tape_drops(tape, options.dropout)) {
        op->dropout = options.dropout;
        op->keys = send_sequence_keys(tape, rows / options.length);
        op->salt = ov_tape_salt(tape);
    }
    if (y->needs_gradient) {
        y->saved_block = ov_tape_take(tape, (size_t)rows * (size_t)options.heads * sizeof(float));
        op->log_sums = y->saved_block.data;
    }
    OV_RUN(tape->device, attention, op);
    return y;
}

OvTensor *ov_cross_attention(OvTape *tape, OvTensor *q, OvTensor *k, OvTensor *v,
                             OvCrossAttentionOptions options)
{
    const int cols = ov_cols(q), n = options.sequences;
    const size_t bytes = ((size_t)n + 1) * sizeof(int32_t);

    g_assert(tape->mode == OV_INFERENCE && options.heads > 0 && cols % options.heads == 0);
    g_assert(ov_rows(q) == options.query_offsets[n] && ov_rows(k) == options.key_offsets[n]);
    g_assert(ov_rows(v) == ov_rows(k) && ov_cols(k) == cols && ov_cols(v) == cols);

    OvTensor *y = ov_tensor_new(tape, ov_rows(q), cols, tape->device->dtype);
    OvAttention op = {.y = y->value, .length = 1, .heads = options.heads, .sequences = n};

    op.q = ov_to_activation(tape, q)->value;
    op.k = ov_to_activation(tape, k)->value;
    op.v = ov_to_activation(tape, v)->value;
    op.query_offsets = ov_tape_send_copy(tape, options.query_offsets, bytes);
    op.key_offsets = ov_tape_send_copy(tape, options.key_offsets, bytes);
    for (int s = 0; s < n; s++)
        op.length = MAX(op.length, options.key_offsets[s + 1] - options.key_offsets[s]);
    OV_RUN(tape->device, attention, &op);
    return y;
}

/* in: volume, points. */
static void sample_backward(OvTape *tape, OvTensor *y)
{
    OvSampleGradients gradients = {.dy = y->gradient, .dvolume = ov_gradient_target(tape, y->in[0])};

    gradients.dpoints = ov_gradient_target(tape, y->in[1]);
    OV_RUN(tape->device, sample_backward, &y->op.sample, &gradients);
}

OvTensor *ov_sample(OvTape *tape, OvTensor *volume, const int32_t size[3], OvTensor *at)
{
    int cells = size[0] * size[1] * size[2], scenes = ov_rows(volume) / cells;

    g_assert(scenes > 0 && ov_rows(volume) % cells == 0 && ov_rows(at) % scenes == 0 && ov_cols(at) == 3);
    volume = ov_compact(tape, volume, tape->device->dtype);
    at = ov_compact(tape, at, OV_F32);

    OvTensor *y = ov_tensor_new(tape, ov_rows(at), ov_cols(volume), volume->value.dtype);
    y->op.sample = (OvSample){y->value, volume->value, at->value, scenes, {size[2], size[1], size[0]}};
    OV_RUN(tape->device, sample, &y->op.sample);
    return ov_record(y, sample_backward, OV_INPUTS(volume, at));
}

static void sine_code_backward(OvTape *tape, OvTensor *y)
{
    OvBlock block;
    OvMatrix terms = ov_tape_scratch(tape, &block, ov_rows(y), ov_cols(y), OV_F32);
    OvMatrix du = ov_gradient_target(tape, y->in[0]);

    OV_RUN(
        tape->device, each,
        &(OvEach){
            .op = OV_EACH_SINE_GRADIENT, .y = terms, .x = {y->gradient, y->in[0]->value}, .k = y->op.each.k});
    OV_RUN(tape->device, sum, &du, &terms);
    ov_tape_give_back(tape, &block);
}

OvTensor *ov_sine_code(OvTape *tape, OvTensor *u, int width)
{
    OvTensor *y = ov_tensor_new(tape, ov_rows(u), ov_cols(u) * width, tape->device->dtype);

    g_assert(width % 2 == 0);
    y->op.each = (OvEach){.op = OV_EACH_SINE, .y = y->value, .x = {u->value}, .k = (float)width};
    OV_RUN(tape->device, each, &y->op.each);
    return ov_record(y, sine_code_backward, OV_INPUTS(u));
}
