// Loads and stores that convert float32 or bfloat16 matrices to floats, and deterministic reductions.
#pragma once

#include "plan.h"

#include "nn/each.h"

constexpr unsigned ALL_LANES = 0xffffffffu;

// V consecutive elements of a row, where V is 1 or OV_VECTOR.
template <int V> struct Values {
    float at[V];

    __device__ float &operator[](int i)
    {
        return at[i];
    }
    __device__ float operator[](int i) const
    {
        return at[i];
    }
};

// A loop that is unrolled, so that the arrays it indexes stay in registers.
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

__device__ inline int64_t thread_number()
{
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline uint32_t pack_bf16(float low, float high)
{
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

__device__ inline Values<OV_VECTOR> unpack_bf16(uint4 chunk)
{
    const uint32_t pairs[] = {chunk.x, chunk.y, chunk.z, chunk.w};
    Values<OV_VECTOR> v;
    UNROLLED (i, 4) {
        v[2 * i] = __uint_as_float(pairs[i] << 16);
        v[2 * i + 1] = __uint_as_float(pairs[i] & 0xffff0000u);
    }
    return v;
}

template <class T> __device__ T *element(const OvMatrix &m, int row, int col)
{
    return static_cast<T *>(m.data) + (int64_t(row) * m.stride + col);
}

template <int V> __device__ Values<V> load(const OvMatrix &m, int row, int col)
{
    if constexpr (V == 1) {
        return {m.dtype == OV_F32 ? *element<float>(m, row, col)
                                  : __uint_as_float(uint32_t(*element<uint16_t>(m, row, col)) << 16)};
    } else if (m.dtype == OV_BF16) {
        return unpack_bf16(*reinterpret_cast<const uint4 *>(element<uint16_t>(m, row, col)));
    } else {
        const float4 *from = reinterpret_cast<const float4 *>(element<float>(m, row, col));
        const float4 a = from[0], b = from[1];
        return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    }
}

template <int V> __device__ Values<V> load_or_zero(const OvMatrix &m, int row, int col)
{
    return m.data ? load<V>(m, row, col) : Values<V>{};
}

template <int V> __device__ Values<V> load_floats(const float *from)
{
    Values<V> v;
    UNROLLED (i, V)
        v[i] = from[i];
    return v;
}

template <int V> __device__ void operator+=(Values<V> &sum, const Values<V> &v)
{
    UNROLLED (i, V)
        sum[i] += v[i];
}

// Overwrites the elements, or accumulates into them if `m.add` is set.
template <int V> __device__ void store(const OvMatrix &m, int row, int col, Values<V> v)
{
    if (m.add)
        v += load<V>(m, row, col);
    if constexpr (V == 1) {
        if (m.dtype == OV_F32)
            *element<float>(m, row, col) = v[0];
        else
            *element<uint16_t>(m, row, col) = uint16_t(pack_bf16(v[0], 0));
    } else if (m.dtype == OV_BF16) {
        *reinterpret_cast<uint4 *>(element<uint16_t>(m, row, col)) = {
            pack_bf16(v[0], v[1]), pack_bf16(v[2], v[3]), pack_bf16(v[4], v[5]), pack_bf16(v[6], v[7])};
    } else {
        float4 *to = reinterpret_cast<float4 *>(element<float>(m, row, col));
        to[0] = {v[0], v[1], v[2], v[3]};
        to[1] = {v[4], v[5], v[6], v[7]};
    }
}

template <int V> __device__ Values<V> activated(OvAct act, Values<V> v)
{
    if (act == OV_ACT_RELU) {
        UNROLLED (i, V)
            v[i] = ov_act(OV_ACT_RELU, v[i]);
    } else if (act != OV_ACT_NONE) {
        UNROLLED (i, V)
            v[i] = ov_act(act, v[i]);
    }
    return v;
}

// The same matrix with a constant dtype of bfloat16, so that the compiler removes the branches on the type.
__device__ inline OvMatrix as_bf16(OvMatrix m)
{
    m.dtype = OV_BF16;
    return m;
}

// Finds this thread's V elements of `m`; false if the thread is past the end.
template <int V> __device__ bool my_elements(const OvMatrix &m, int &row, int &col)
{
    const int64_t i = thread_number();
    const uint32_t vectors = m.cols / V;
    if (i >= int64_t(m.rows) * vectors)
        return false;
    row = i >> 32 ? int(i / vectors) : int(uint32_t(i) / vectors);
    col = int(i - int64_t(row) * vectors) * V;
    return true;
}

// The sum over each aligned group of LANES lanes, returned to every lane of the group.
template <int LANES = OV_WARP> __device__ float lane_sum(float v)
{
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        v += __shfl_xor_sync(ALL_LANES, v, distance);
    return v;
}

// The sum over threadIdx.y, returned to every thread. The block's shape comes from OvFold.
template <int V> __device__ Values<V> fold_down(Values<V> v)
{
    __shared__ float shared[V][OV_BLOCK];
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    const int holder = max(blockDim.x, OV_WARP); // threads from one sum's holder to the next
    for (int distance = blockDim.x; distance < OV_WARP; distance *= 2)
        UNROLLED (i, V)
            v[i] += __shfl_xor_sync(ALL_LANES, v[i], distance);
    __syncthreads();
    UNROLLED (i, V)
        shared[i][thread] = v[i];
    __syncthreads();
    Values<V> sum = {};
    for (int other = threadIdx.x; other < OV_BLOCK; other += holder)
        UNROLLED (i, V)
            sum[i] += shared[i][other];
    return sum;
}
