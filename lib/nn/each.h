/* The element-wise maths, compiled for both devices. Each device brings its own loops, loads and stores.
 * Nothing here turns a NaN into a number, so that a fault shows in the loss. */
#pragma once

#include "nn/device.h"

#include <math.h>
#include <string.h>

OV_INLINE uint32_t ov_bits_from_float(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

OV_INLINE float ov_float_from_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Rounds to the nearest, ties to even. */
OV_INLINE uint16_t ov_bf16_from_float(float x)
{
    uint32_t bits = ov_bits_from_float(x);
    return (uint16_t)((isnan(x) ? 0x7fc00000u : bits + 0x7fffu + (bits >> 16 & 1)) >> 16);
}

OV_INLINE float ov_float_from_bf16(uint16_t x)
{
    return ov_float_from_bits((uint32_t)x << 16);
}

/* 1.5 * 2^23: adding it to a smaller number leaves the nearest integer in the low bits. */
#define OV_ROUNDER 12582912.0f

/* Within 3e-7 of expf() from -87 to 88, and 0 below. Unlike the C library's, a loop over it vectorises. */
OV_INLINE float ov_exp(float x)
{
#ifdef __CUDA_ARCH__
    return __expf(x);
#else
    float t = x > 88.0f ? 88.0f : x;
    float shifted = t * 1.44269504f + OV_ROUNDER, n = shifted - OV_ROUNDER;
    float r = t - n * 0.693359375f + n * 2.12194440e-4f; /* t - n ln 2, in two parts */
    float p = 0.0082903f * r + 0.0418978f;

    p = (((p * r + 0.1666764f) * r + 0.4999915f) * r + 0.9999997f) * r + 1.0f;
    p *= ov_float_from_bits((ov_bits_from_float(shifted) + 127) << 23);
    return x < -87.0f ? 0.0f : p;
#endif
}

OV_INLINE float ov_sigmoid(float x)
{
    return 1.0f / (1.0f + ov_exp(-x));
}

/* The standard normal distribution function, within 4e-7 (Abramowitz and Stegun, 26.2.17). */
OV_INLINE float ov_normal_cdf(float x)
{
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(x));
    float p =
        ((((1.330274429f * t - 1.821255978f) * t + 1.781477937f) * t - 0.356563782f) * t + 0.319381530f) * t;
    float tail = 0.39894228f * ov_exp(-0.5f * x * x) * p;

    return x < 0.0f ? tail : 1.0f - tail;
}

#define OV_QUICK_GELU_GAIN 1.702f
/* GELU's approximation x (1 + tanh(u)) / 2 is x sigmoid(2 u), with 2 u = x (LINEAR + CUBIC x^2). */
#define OV_TANH_GELU_LINEAR 1.59576912f
#define OV_TANH_GELU_CUBIC 0.07135482f

OV_INLINE float ov_act(OvAct act, float x)
{
    switch (act) {
    case OV_ACT_RELU:
        return x < 0.0f ? 0.0f : x;
    case OV_ACT_ELU:
        return x < 0.0f ? ov_exp(x) - 1.0f : x;
    case OV_ACT_GELU:
        return x * ov_normal_cdf(x);
    case OV_ACT_QUICK_GELU:
        return x * ov_sigmoid(OV_QUICK_GELU_GAIN * x);
    case OV_ACT_SIGMOID:
        return ov_sigmoid(x);
    case OV_ACT_TANH_GELU:
        return x * ov_sigmoid(x * (OV_TANH_GELU_LINEAR + OV_TANH_GELU_CUBIC * x * x));
    default:
        return x;
    }
}

/* For all but the GELUs. */
OV_INLINE float ov_act_slope_from_output(OvAct act, float y)
{
    switch (act) {
    case OV_ACT_RELU:
        return y > 0.0f ? 1.0f : 0.0f;
    case OV_ACT_ELU:
        return y > 0.0f ? 1.0f : y + 1.0f;
    case OV_ACT_SIGMOID:
        return y * (1.0f - y);
    default:
        return 1.0f;
    }
}

OV_INLINE float ov_act_slope(OvAct act, float x)
{
    if (act == OV_ACT_GELU)
        return ov_normal_cdf(x) + x * 0.39894228f * ov_exp(-0.5f * x * x);
    if (act == OV_ACT_QUICK_GELU) {
        float s = ov_sigmoid(OV_QUICK_GELU_GAIN * x);
        return s + OV_QUICK_GELU_GAIN * x * s * (1.0f - s);
    }
    if (act == OV_ACT_TANH_GELU) {
        float s = ov_sigmoid(x * (OV_TANH_GELU_LINEAR + OV_TANH_GELU_CUBIC * x * x));
        return s + x * (OV_TANH_GELU_LINEAR + 3.0f * OV_TANH_GELU_CUBIC * x * x) * s * (1.0f - s);
    }
    return ov_act_slope_from_output(act, ov_act(act, x));
}

/* In terms of the inputs a, b and c and the constant k. */
typedef enum {
    OV_EACH_COPY,            /* a */
    OV_EACH_ADD,             /* a + b */
    OV_EACH_MUL,             /* a b */
    OV_EACH_ACT,             /* act k of a */
    OV_EACH_ACT_GRADIENT,    /* a times the slope of act k at input b */
    OV_EACH_OUTPUT_GRADIENT, /* a times the slope of act k at output b */
    OV_EACH_DROPOUT,         /* a / (1 - k), or 0 with probability k */
    OV_EACH_SINE,            /* the column's part of the sine code, k wide, of a */
    OV_EACH_SINE_GRADIENT,   /* a times the slope of that at b */
    OV_EACH_INVERSE_LENGTH,  /* 1 / (sqrt(a) + k) */
    OV_EACH_LENGTH_GRADIENT, /* 2 a times the slope of that at b */
    OV_EACH_MUL_ADD,         /* a b + c */
    OV_EACH_MAX,             /* the larger of a and b */
    OV_EACH_COUNT
} OvEachOp;

/* The sine code's radians for each unit of position. */
OV_INLINE float ov_sine_frequency(int col, float width)
{
    return 6.28318531f * ov_exp(-9.21034037f * (float)(col % (int)width & ~1) / width); /* ln 10000 */
}

OV_INLINE float ov_each_value(int op, float a, float b, float c, float k, uint32_t key, uint32_t index,
                              int col)
{
    switch (op) {
    case OV_EACH_ADD:
        return a + b;
    case OV_EACH_MUL:
        return a * b;
    case OV_EACH_ACT:
        return ov_act((OvAct)(int)k, a);
    case OV_EACH_ACT_GRADIENT:
        return a * ov_act_slope((OvAct)(int)k, b);
    case OV_EACH_OUTPUT_GRADIENT:
        return a * ov_act_slope_from_output((OvAct)(int)k, b);
    case OV_EACH_DROPOUT:
        return a * (ov_dropout_keeps(key, index, k) ? 1.0f / (1.0f - k) : 0.0f);
    case OV_EACH_SINE: {
        float angle = a * ov_sine_frequency(col, k);
        return col & 1 ? cosf(angle) : sinf(angle);
    }
    case OV_EACH_SINE_GRADIENT: {
        float frequency = ov_sine_frequency(col, k);
        return a * frequency * (col & 1 ? -sinf(b * frequency) : cosf(b * frequency));
    }
    case OV_EACH_INVERSE_LENGTH:
        return 1.0f / (sqrtf(a) + k);
    case OV_EACH_LENGTH_GRADIENT: {
        float length = sqrtf(b);
        return b == 0.0f ? 0.0f : -a / length / ((length + k) * (length + k));
    }
    case OV_EACH_MUL_ADD:
        return a * b + c;
    case OV_EACH_MAX:
        return a > b || isnan(a) ? a : b;
    default:
        return a;
    }
}

/* One of the 8 corners around `point` (x, y, z) in a volume of `size` (z, y, x): returns its cell within the
 * scene, or -1 if it lies outside, with its weight and that weight's slopes by x, y and z. */
OV_INLINE int32_t ov_trilinear(const float point[3], const int32_t size[3], int corner, float *weight,
                               float slope[3])
{
    float share[3], change[3];
    int32_t cell = 0;

    for (int axis = 2; axis >= 0; axis--) {
        float cells = (float)size[2 - axis], at = point[axis] * cells - 0.5f, low = floorf(at);
        bool upper = corner >> axis & 1;
        float index = upper ? low + 1.0f : low;

        if (!(index >= 0.0f && index < cells))
            return -1;
        cell = cell * size[2 - axis] + (int32_t)index;
        share[axis] = upper ? at - low : 1.0f - (at - low);
        change[axis] = upper ? cells : -cells;
    }
    *weight = share[0] * share[1] * share[2];
    slope[0] = change[0] * share[1] * share[2];
    slope[1] = share[0] * change[1] * share[2];
    slope[2] = share[0] * share[1] * change[2];
    return cell;
}

/* All of the step for parameter i, given the whole gradient's length. */
OV_INLINE void ov_adamw_at(const OvAdamW *op, int64_t i, float length)
{
    float gradient = op->gradients[i];

    op->gradients[i] = 0.0f;
    if (!isfinite(length))
        return;
    gradient *= op->clip > 0.0f && length > op->clip ? op->clip / length : 1.0f;

    float mean = op->beta1 * op->mean[i] + (1.0f - op->beta1) * gradient;
    float square = op->beta2 * op->square[i] + (1.0f - op->beta2) * gradient * gradient;
    float value = op->values[i] * (i < op->decayed ? 1.0f - op->rate * op->decay : 1.0f);

    op->mean[i] = mean;
    if (i < op->given) {
        value -= op->rate * op->square[i];
    } else {
        value -= op->rate / op->correction1 * mean / (sqrtf(square * (1.0f / op->correction2)) + op->epsilon);
        op->square[i] = square;
    }
    op->values[i] = value;
    if (op->shadow)
        op->shadow[i] = ov_bf16_from_float(value);
    if (op->average)
        op->average[i] += op->average_rate * (value - op->average[i]);
}
