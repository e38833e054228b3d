// Shared by the tiled and the fallback attention kernels. Neither stores the attention weights. The backward
// pass recomputes them twice, once over queries and once over keys, so that no gradient needs atomics.
#pragma once

#include "access.cuh"
#include "gpu.cuh"

// One head of one sequence.
struct Head {
    int first_row, first_col, width, length;
    int64_t first_sum; // offset into `log_sums`, the log-sum-exp of each query's scores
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

    // The dropout factor of an attention weight: 0 or 1 / (1 - dropout).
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
    float *dots; // y . dy for each row and head, laid out as `log_sums`
};

// These need bfloat16, and heads of at most OV_LINE columns that start at multiples of OV_VECTOR.
void tiled_attention(Gpu *gpu, const OvAttention &op);
void tiled_attention_backward(Gpu *gpu, const AttentionBackward &pass);
