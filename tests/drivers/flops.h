/* Counts the FLOPs of a CPU's products, convolutions and attention, by standing between the ops and the
 * device. A convolution counts two for each weight and pair of rows that exists, however it is computed. */
#pragma once

#include "nn/device.h"

static OvDevice counted; /* the device's own table */
static double flops_counted;

static void count_product(OvDevice *device, const OvProduct *op)
{
    flops_counted += 2.0 * op->c.rows * op->c.cols * (op->transpose_a ? op->a.rows : op->a.cols);
    counted.product(device, op);
}

static void count_pairs(const OvConv *op)
{
    const OvLinks *links = &op->links;
    double pairs = 0;

    for (int32_t row = 0; row < op->y.rows; row++)
        for (int32_t tap = 0; tap < links->taps; tap++)
            pairs += (links->grid.scenes > 0 ? ov_grid_input(&links->grid, row, tap)
                                             : links->table[(int64_t)row * links->taps + tap]) >= 0;
    flops_counted += 2 * pairs * op->x.cols * op->y.cols;
}

static void count_conv(OvDevice *device, const OvConv *op)
{
    count_pairs(op);
    counted.conv(device, op);
}

static void count_input_gradient(OvDevice *device, const OvConv *op)
{
    count_pairs(op);
    counted.conv_input_gradient(device, op);
}

static void count_weight_gradient(OvDevice *device, const OvConv *op)
{
    count_pairs(op);
    counted.conv_weight_gradient(device, op);
}

static void count_attention(OvDevice *device, const OvAttention *op)
{
    flops_counted += 4.0 * op->q.rows * op->length * op->q.cols;
    counted.attention(device, op);
}

static void count_attention_backward(OvDevice *device, const OvAttention *op,
                                     const OvAttentionGradients *gradients)
{
    flops_counted += 8.0 * op->q.rows * op->length * op->q.cols;
    counted.attention_backward(device, op, gradients);
}

/* A GPU's tables cannot be read from here, so it counts nothing. */
static void start_counting(OvDevice *device)
{
    counted = *device;
    flops_counted = 0;
    if (device->is_gpu)
        return;
    device->product = count_product;
    device->conv = count_conv;
    device->conv_input_gradient = count_input_gradient;
    device->conv_weight_gradient = count_weight_gradient;
    device->attention = count_attention;
    device->attention_backward = count_attention_backward;
}

static double stop_counting(OvDevice *device)
{
    counted.failure = device->failure;
    *device = counted;
    return flops_counted;
}
