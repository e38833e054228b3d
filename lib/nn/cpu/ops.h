/* What the CPU's ops share. This and every file that includes it is built once for each instruction set
 * (nn.mk). */
#pragma once

#include "nn/cpu/device.h"
#include "nn/each.h"

#ifndef OV_ISA
#define OV_ISA portable
#endif

/* Functions that several files share have another name in each build. */
#define OV_BUILD_NAME(name) G_PASTE(ov_cpu_##name##_, OV_ISA)
#define cpu_activate OV_BUILD_NAME(activate)
#define cpu_each OV_BUILD_NAME(each)
#define cpu_sum OV_BUILD_NAME(sum)
#define cpu_adamw OV_BUILD_NAME(adamw)
#define cpu_gather OV_BUILD_NAME(gather)
#define cpu_sample OV_BUILD_NAME(sample)
#define cpu_sample_backward OV_BUILD_NAME(sample_backward)
#define cpu_product OV_BUILD_NAME(product)
#define cpu_pack OV_BUILD_NAME(pack)
#define cpu_pack_conv OV_BUILD_NAME(pack_conv)
#define cpu_conv OV_BUILD_NAME(conv)
#define cpu_conv_input_gradient OV_BUILD_NAME(conv_input_gradient)
#define cpu_conv_weight_gradient OV_BUILD_NAME(conv_weight_gradient)
#define cpu_norm OV_BUILD_NAME(norm)
#define cpu_norm_backward OV_BUILD_NAME(norm_backward)
#define cpu_attention OV_BUILD_NAME(attention)
#define cpu_attention_backward OV_BUILD_NAME(attention_backward)

#define INLINE static inline __attribute__((always_inline))

/* The microkernel keeps KERNEL_ROWS x KERNEL_VECTORS vectors of sums in registers. */
#if defined(__AVX512F__)
enum { LANES = 16, KERNEL_VECTORS = 4 };
#elif defined(__AVX2__)
enum { LANES = 8, KERNEL_VECTORS = 2 };
#elif defined(__aarch64__)
enum { LANES = 4, KERNEL_VECTORS = 4 };
#else
enum { LANES = 4, KERNEL_VECTORS = 2 };
#endif
enum { KERNEL_ROWS = 6, PANEL = KERNEL_VECTORS * LANES };

/* Neither needs aligned memory. */
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t Words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* Elements in a task of an op that only streams through memory. */
enum { TASK_ELEMENTS = 32768 };

INLINE int pieces(int count, int piece)
{
    return (count + piece - 1) / piece;
}

INLINE int round_up(int count, int piece)
{
    return pieces(count, piece) * piece;
}

INLINE float *row_of(const OvMatrix *m, int64_t row)
{
    return (float *)m->data + row * m->stride;
}

/* How many rows of `cols` make such a task. */
INLINE int task_rows(int cols)
{
    return MAX(TASK_ELEMENTS / cols, 1);
}

/* Cuts the next `bytes` from scratch memory. From NULL it only counts, so one function can size and lay out.
 */
typedef struct {
    char *base;
    size_t used;
} Carver;

INLINE void *carve(Carver *carver, size_t bytes)
{
    void *piece = carver->base ? carver->base + carver->used : NULL;

    carver->used += (bytes + 63) / 64 * 64;
    return piece;
}

INLINE float lane_sum(Floats v)
{
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            v[i] += v[i + half];
    return v[0];
}

/* The sum of a[i], or of a[i] b[i]. */
INLINE float sum_of(const float *a, const float *b, int count)
{
    const Floats ones = (Floats){0} + 1;
    Floats sums[4] = {0};
    float rest = 0;
    int i = 0;

    for (; i + 4 * LANES <= count; i += 4 * LANES)
        for (int v = 0; v < 4; v++)
            sums[v] += ((const Floats *)(a + i))[v] * (b ? ((const Floats *)(b + i))[v] : ones);
    for (; i + LANES <= count; i += LANES)
        sums[0] += *(const Floats *)(a + i) * (b ? *(const Floats *)(b + i) : ones);
    for (; i < count; i++)
        rest += a[i] * (b ? b[i] : 1);
    return lane_sum(sums[0] + sums[1] + (sums[2] + sums[3])) + rest;
}

/* y = x, or y += x. The empty statement keeps the compiler from calling memcpy(), which is slower on rows
 * this short. */
INLINE void put(float *restrict y, const float *restrict x, int count, bool add)
{
    int i = 0;

    for (; i + LANES <= count; i += LANES) {
        if (add)
            *(Floats *)(y + i) += *(const Floats *)(x + i);
        else
            *(Floats *)(y + i) = *(const Floats *)(x + i);
        __asm__("");
    }
    for (; i < count; i++) {
        y[i] = add ? y[i] + x[i] : x[i];
        __asm__("");
    }
}

/* Applies an activation in place. */
void cpu_activate(float *x, int count, OvAct act);

/* The entries of the device's table. */
void cpu_each(OvDevice *device, const OvEach *op);
void cpu_sum(OvDevice *device, const OvMatrix *y, const OvMatrix *x);
void cpu_adamw(OvDevice *device, const OvAdamW *op);
void cpu_gather(OvDevice *device, const OvGather *op);
void cpu_sample(OvDevice *device, const OvSample *op);
void cpu_sample_backward(OvDevice *device, const OvSample *op, const OvSampleGradients *gradients);
void cpu_product(OvDevice *device, const OvProduct *op);
void *cpu_pack(OvDevice *device, const OvMatrix *weights, bool int8);
void *cpu_pack_conv(OvDevice *device, const OvConv *op);
void cpu_conv(OvDevice *device, const OvConv *op);
void cpu_conv_input_gradient(OvDevice *device, const OvConv *op);
void cpu_conv_weight_gradient(OvDevice *device, const OvConv *op);
void cpu_norm(OvDevice *device, const OvNorm *op);
void cpu_norm_backward(OvDevice *device, const OvNorm *op, const OvNormGradients *gradients);
void cpu_attention(OvDevice *device, const OvAttention *op);
void cpu_attention_backward(OvDevice *device, const OvAttention *op, const OvAttentionGradients *gradients);
