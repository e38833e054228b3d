/* A device that stores bfloat16 as a GPU does, and holds its callers to the rules of nn/device.h. It widens
 * each matrix, runs the CPU's op and rounds the results, so the tape's handling of types is tested without a
 * GPU. */
#pragma once

#include "nn/cpu/device.h"
#include "nn/each.h"

static OvDevice plain; /* the CPU's own entries */

static OvMatrix widen(OvMatrix m)
{
    if (!m.data || m.dtype == OV_F32)
        return m;

    float *wide = g_new(float, (size_t)m.rows *m.cols + 1);
    for (int r = 0; r < m.rows; r++)
        for (int c = 0; c < m.cols; c++)
            wide[(size_t)r * m.cols + c] = ov_float_from_bf16(((uint16_t *)m.data)[(size_t)r * m.stride + c]);
    return (OvMatrix){wide, m.rows, m.cols, m.cols, OV_F32, m.add};
}

static void narrow(OvMatrix m, OvMatrix wide, bool written)
{
    if (wide.data == m.data)
        return;
    for (int r = 0; written && r < m.rows; r++)
        for (int c = 0; c < m.cols; c++)
            ((uint16_t *)m.data)[(size_t)r * m.stride + c] =
                ov_bf16_from_float(((float *)wide.data)[(size_t)r * m.cols + c]);
    g_free(wide.data);
}

/* Runs `call` with the listed matrices widened in place. The first `outputs` are written. */
#define WIDENED(call, outputs, ...)                                                                          \
    do {                                                                                                     \
        OvMatrix *all[] = {__VA_ARGS__}, stored[G_N_ELEMENTS(all)];                                          \
        for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {                                                     \
            stored[i] = *all[i];                                                                             \
            *all[i] = widen(stored[i]);                                                                      \
        }                                                                                                    \
        call;                                                                                                \
        for (size_t i = 0; i < G_N_ELEMENTS(all); i++)                                                       \
            narrow(stored[i], *all[i], i < (outputs));                                                       \
    } while (0)

static bool alike(OvMatrix a, OvMatrix b)
{
    return !b.data || a.dtype == b.dtype;
}

static bool alike_and_compact(OvMatrix a, OvMatrix b)
{
    return !b.data || (a.dtype == b.dtype && b.stride == b.cols);
}

static void bf16_each(OvDevice *device, const OvEach *given)
{
    OvEach op = *given;

    WIDENED(plain.each(device, &op), 1, &op.y, &op.x[0], &op.x[1], &op.x[2]);
}

static void bf16_sum(OvDevice *device, const OvMatrix *given_y, const OvMatrix *given_x)
{
    OvMatrix y = *given_y, x = *given_x;

    WIDENED(plain.sum(device, &y, &x), 1, &y, &x);
}

static void bf16_product(OvDevice *device, const OvProduct *given)
{
    OvProduct op = *given;

    g_assert(alike(op.a, op.b) && (alike(op.a, op.c) || op.c.dtype == OV_F32) && alike(op.c, op.residual));
    g_assert(!op.c.add || (op.act == OV_ACT_NONE && !op.residual.data));
    WIDENED(plain.product(device, &op), 1, &op.c, &op.a, &op.b, &op.residual);
}

static void bf16_conv(OvDevice *device, const OvConv *given)
{
    OvConv op = *given;

    g_assert(alike_and_compact(op.y, op.x) && alike_and_compact(op.x, op.w));
    WIDENED(plain.conv(device, &op), 1, &op.y, &op.x, &op.w);
}

static void bf16_conv_input_gradient(OvDevice *device, const OvConv *given)
{
    OvConv op = *given;

    g_assert(alike_and_compact(op.x, op.y) && alike_and_compact(op.x, op.w));
    WIDENED(plain.conv_input_gradient(device, &op), 1, &op.x, &op.y, &op.w);
}

static void bf16_conv_weight_gradient(OvDevice *device, const OvConv *given)
{
    OvConv op = *given;

    g_assert(alike_and_compact(op.x, op.y) && op.w.dtype == OV_F32);
    WIDENED(plain.conv_weight_gradient(device, &op), 0, &op.x, &op.y);
}

static void bf16_norm(OvDevice *device, const OvNorm *given)
{
    OvNorm op = *given;

    g_assert(alike_and_compact(op.y, op.x) && alike_and_compact(op.y, op.residual));
    WIDENED(plain.norm(device, &op), 1, &op.y, &op.x, &op.residual);
}

static void bf16_norm_backward(OvDevice *device, const OvNorm *given, const OvNormGradients *gradients)
{
    OvNorm op = *given;
    OvNormGradients g = *gradients;

    g_assert(alike_and_compact(op.y, g.dy) && alike_and_compact(op.y, g.dx) &&
             alike_and_compact(op.y, g.dresidual));
    WIDENED(plain.norm_backward(device, &op, &g), 2, &g.dx, &g.dresidual, &g.dy, &op.y, &op.x, &op.residual);
}

static void bf16_attention(OvDevice *device, const OvAttention *given)
{
    OvAttention op = *given;

    g_assert(alike(op.y, op.q) && alike(op.y, op.k) && alike(op.y, op.v));
    WIDENED(plain.attention(device, &op), 1, &op.y, &op.q, &op.k, &op.v);
}

static void bf16_attention_backward(OvDevice *device, const OvAttention *given,
                                    const OvAttentionGradients *gradients)
{
    OvAttention op = *given;
    OvAttentionGradients g = *gradients;

    g_assert(alike(op.y, g.dy) && alike(op.y, g.dq) && alike(op.y, g.dk) && alike(op.y, g.dv));
    WIDENED(plain.attention_backward(device, &op, &g), 3, &g.dq, &g.dk, &g.dv, &g.dy, &op.y, &op.q, &op.k,
            &op.v);
}

static void bf16_gather(OvDevice *device, const OvGather *given)
{
    OvGather op = *given;

    WIDENED(plain.gather(device, &op), 1, &op.y, &op.x);
}

static void bf16_sample(OvDevice *device, const OvSample *given)
{
    OvSample op = *given;

    g_assert(alike(op.y, op.volume) && op.points.dtype == OV_F32);
    WIDENED(plain.sample(device, &op), 1, &op.y, &op.volume);
}

static void bf16_sample_backward(OvDevice *device, const OvSample *given, const OvSampleGradients *gradients)
{
    OvSample op = *given;
    OvSampleGradients g = *gradients;

    WIDENED(plain.sample_backward(device, &op, &g), 1, &g.dvolume, &g.dy, &op.volume);
}

static void bf16_adamw(OvDevice *device, const OvAdamW *given)
{
    OvAdamW op = *given;

    op.shadow = NULL;
    plain.adamw(device, &op);
    for (int64_t i = 0; i < op.count; i++)
        given->shadow[i] = ov_bf16_from_float(op.values[i]);
}

static OvDevice *bf16_device_open(void)
{
    OvDevice *device = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);

    plain = *device;
    device->is_gpu = true;
    device->dtype = OV_BF16;
    device->each = bf16_each;
    device->sum = bf16_sum;
    device->product = bf16_product;
    device->conv = bf16_conv;
    device->conv_input_gradient = bf16_conv_input_gradient;
    device->conv_weight_gradient = bf16_conv_weight_gradient;
    device->norm = bf16_norm;
    device->norm_backward = bf16_norm_backward;
    device->attention = bf16_attention;
    device->attention_backward = bf16_attention_backward;
    device->gather = bf16_gather;
    device->sample = bf16_sample;
    device->sample_backward = bf16_sample_backward;
    device->adamw = bf16_adamw;
    device->pack = NULL;
    device->pack_conv = NULL;
    return device;
}
