// The two implicit GEMMs that serve all passes of a convolution. G is the input's im2col matrix, of shape
// y.rows x (taps * x.cols), which is never stored. A tap is one kernel offset.
#pragma once

#include "gpu.cuh"

struct Gathered {
    OvMatrix y, x, w;
    const int32_t *table; // y.rows x taps
    int32_t taps;
    OvDivider channels; // x.cols
};

// y = G w', and w = y' G. These need bfloat16 and channel counts that are multiples of OV_VECTOR.
void tensor_conv(Gpu *gpu, const Gathered &op);
void tensor_conv_weight_gradient(Gpu *gpu, const Gathered &op);

// Split-K: `queue` launches a kernel that writes `parts` partial weight gradients, one in each row of its
// argument. They are then added in a fixed order.
template <class Queue> void sum_parts(Gpu *gpu, const OvMatrix &w, int parts, Queue queue)
{
    const OvMatrix flat = {w.data, 1, w.rows * w.cols, w.rows * w.cols, OV_F32, w.add};
    const Scratch partial(gpu, parts, flat.cols);
    queue(partial.floats());
    gpu_sum(gpu, &flat, &partial.matrix);
}
