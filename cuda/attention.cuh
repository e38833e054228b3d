// What the tiled and the plain attention kernels share. Neither stores the weights. The backward pass works
// them out twice, by queries and by keys, so that each gradient has one writer.
#pragma once

#include "access.cuh"
#include "gpu.cuh"

// One head of one sequence.
struct Head {
    int first_row, first_col, width, length;
    int64_t first_sum; // in `log_sums`
    uint32_t key, first_index;
    float scale, dropout, kept_gain;
    bool causal;

    __device__ Head(const OvAttention &op, int number)
        : first_row(number / op.heads * op.length), width(op.q.cols / op.heads), length(op.length),
          first_sum(int64_t(number) * op.length), dropout(op.dropout), kept_gain(1 / (1 - op.dropout)),
          causal(op.causal)
    {
        first_col = number % op.heads * width;
        key = dropout > 0 ? op.keys[number / op.heads] + op.salt : 0;
        first_index = uint32_t(number % op.heads) * length * length;
        scale = rsqrtf(float(width));
    }

    __device__ bool sees(int query, int key_row) const
    {
        return key_row < length && (!causal || key_row <= query);
    }

    // What dropout multiplies a weight by.
    __device__ float gain(int query, int key_row) const
    {
        if (dropout == 0)
            return 1;
        return ov_dropout_keeps(key, first_index + uint32_t(query) * length + key_row, dropout) ? kept_gain
                                                                                                : 0;
    }
};

struct AttentionBackward {
    OvAttention op;
    OvAttentionGradients d;
    float *dots; // of y's and dy's rows, laid out as `log_sums`
};

// These need bfloat16, and heads of at most OV_LINE columns that start on whole vectors.
void tiled_attention(Gpu *gpu, const OvAttention &op);
void tiled_attention_backward(Gpu *gpu, const AttentionBackward &pass);
