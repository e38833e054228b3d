// Attention, and its plain kernels for float32 and for heads that the tensor cores cannot take. In these a
// warp has one row of one head.
#include "attention.cuh"

namespace
{

constexpr int WIDEST_HEAD = 128;
constexpr int OWN = WIDEST_HEAD / OV_WARP;
using Row = Values<OWN>; // a lane's columns, OV_WARP apart

__device__ Row load_row(const OvMatrix &m, const Head &head, int row)
{
    Row v = {};
    UNROLLED (i, OWN)
        if (const int col = i * OV_WARP + threadIdx.x % OV_WARP; col < head.width)
            v[i] = load<1>(m, head.first_row + row, head.first_col + col)[0];
    return v;
}

__device__ void store_row(const OvMatrix &m, const Head &head, int row, const Row &v, float factor)
{
    UNROLLED (i, OWN)
        if (const int col = i * OV_WARP + threadIdx.x % OV_WARP; col < head.width)
            store<1>(m, head.first_row + row, head.first_col + col, {v[i] * factor});
}

__device__ float dot(const Row &a, const Row &b)
{
    float sum = 0;
    UNROLLED (i, OWN)
        sum += a[i] * b[i];
    return lane_sum(sum);
}

// visit(head, row) for this warp's row, if it has one.
template <class Visit> __device__ void with_my_row(const OvAttention &op, Visit visit)
{
    const int64_t warp = thread_number() / OV_WARP;
    if (warp < int64_t(op.q.rows) * op.heads)
        visit(Head(op, int(warp / op.length)), int(warp % op.length));
}

// `query` counts from the first row of `queries`; `head` gives the keys.
__device__ void attend(const OvAttention &op, const Head &queries, const Head &head, int query)
{
    const Row q = load_row(op.q, queries, query);
    Row y = {};
    float greatest = -INFINITY, total = 0;
    for (int key = 0; head.sees(query, key); key++) {
        const float score = dot(q, load_row(op.k, head, key)) * head.scale, top = fmaxf(greatest, score);
        const float shrink = __expf(greatest - top), weight = __expf(score - top);
        const Row v = load_row(op.v, head, key);
        UNROLLED (i, OWN)
            y[i] = y[i] * shrink + weight * head.gain(query, key) * v[i];
        total = total * shrink + weight;
        greatest = top;
    }
    store_row(op.y, queries, query, y, 1 / total);
    if (op.log_sums)
        op.log_sums[head.first_sum + query] = greatest + logf(total);
}

__global__ void plain_attention_kernel(const OvAttention op)
{
    with_my_row(op, [&](const Head &head, int query) { attend(op, head, head, query); });
}

__global__ void cross_attention_kernel(const OvAttention op)
{
    const int64_t warp = thread_number() / OV_WARP;
    if (warp >= int64_t(op.q.rows) * op.heads)
        return;
    const int row = int(warp % op.q.rows);
    int sequence = 0; // the last that starts at or before the row
    for (int end = op.sequences; end - sequence > 1;) {
        const int middle = (sequence + end) / 2;
        (op.query_offsets[middle] <= row ? sequence : end) = middle;
    }
    const Head queries(op, int(warp / op.q.rows));
    Head keys = queries;
    keys.first_row = op.key_offsets[sequence];
    keys.length = op.key_offsets[sequence + 1] - keys.first_row;
    attend(op, queries, keys, row);
}

// A thread has one row of one head.
template <int V> __global__ void dots_kernel(const AttentionBackward pass)
{
    const OvAttention &op = pass.op;
    const int row = int(thread_number() / op.heads), head = int(thread_number() % op.heads);
    const int width = op.q.cols / op.heads;
    if (row >= op.q.rows)
        return;
    float sum = 0;
    for (int col = head * width; col < (head + 1) * width; col += V) {
        const Values<V> y = load<V>(op.y, row, col), dy = load<V>(pass.d.dy, row, col);
        UNROLLED (i, V)
            sum += y[i] * dy[i];
    }
    pass.dots[(int64_t(row / op.length) * op.heads + head) * op.length + row % op.length] = sum;
}

template <bool BY_KEYS> __global__ void plain_backward_kernel(const AttentionBackward pass)
{
    const OvAttention &op = pass.op;
    with_my_row(op, [&](const Head &head, int own) {
        Row sum = {}, dv = {};
        for (int other = 0; other < op.length; other++) {
            const int query = BY_KEYS ? other : own, key = BY_KEYS ? own : other;
            if (!head.sees(query, key))
                continue;
            const Row q = load_row(op.q, head, query), k = load_row(op.k, head, key);
            const Row dy = load_row(pass.d.dy, head, query);
            const float weight = __expf(dot(q, k) * head.scale - op.log_sums[head.first_sum + query]);
            const float gain = head.gain(query, key);
            const float dscore =
                weight * (gain * dot(dy, load_row(op.v, head, key)) - pass.dots[head.first_sum + query]);
            UNROLLED (i, OWN) {
                sum[i] += dscore * (BY_KEYS ? q[i] : k[i]);
                dv[i] += weight * gain * dy[i];
            }
        }
        store_row(BY_KEYS ? pass.d.dk : pass.d.dq, head, own, sum, head.scale);
        if (BY_KEYS)
            store_row(pass.d.dv, head, own, dv, 1);
    });
}

bool suits_tensor_cores(const OvAttention &op)
{
    const int width = op.q.cols / op.heads;
    return op.q.dtype == OV_BF16 && width % OV_VECTOR == 0 && width <= OV_LINE &&
           have_vectors(op.y, op.q, op.k, op.v);
}

} // namespace

void gpu_attention(OvDevice *device, const OvAttention *op)
{
    if (op->query_offsets)
        return gpu_of(device)->spread(cross_attention_kernel, int64_t(op->q.rows) * op->heads * OV_WARP, *op);
    if (op->q.rows > 0 && suits_tensor_cores(*op))
        return tiled_attention(gpu_of(device), *op);
    gpu_of(device)->spread(plain_attention_kernel, int64_t(op->q.rows) * op->heads * OV_WARP, *op);
}

void gpu_attention_backward(OvDevice *device, const OvAttention *op, const OvAttentionGradients *d)
{
    Gpu *gpu = gpu_of(device);
    const int64_t rows = int64_t(op->q.rows) * op->heads;
    const Scratch dots(gpu, 1, rows);
    const AttentionBackward pass = {*op, *d, dots.floats()};
    const bool tiled = rows > 0 && suits_tensor_cores(*op) && have_vectors(d->dy, d->dq, d->dk, d->dv);
    gpu->spread(tiled ? dots_kernel<OV_VECTOR> : dots_kernel<1>, rows, pass);
    if (tiled)
        return tiled_attention_backward(gpu, pass);
    gpu->spread(plain_backward_kernel<false>, rows * OV_WARP, pass);
    gpu->spread(plain_backward_kernel<true>, rows * OV_WARP, pass);
}
