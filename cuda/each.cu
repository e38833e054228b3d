// The memory-bound ops: element-wise functions, reductions, gathers and the optimiser.
#include "access.cuh"
#include "gpu.cuh"

namespace
{

template <int V> __device__ Values<V> load_broadcast(const OvMatrix &x, const OvMatrix &y, int row, int col)
{
    Values<V> v = {};
    if (!x.data)
        return v;
    if (x.rows != y.rows)
        row %= x.rows;
    if (x.cols == y.cols)
        return load<V>(x, row, col);
    const float value = load<1>(x, row, col / (y.cols / x.cols))[0];
    UNROLLED (i, V)
        v[i] = value;
    return v;
}

// Makes the op a compile-time constant, so that the switch runs once for all V elements.
template <int V, int OP = 0, class Compute> __device__ Values<V> each_values(int op, Compute compute)
{
    if constexpr (OP + 1 < OV_EACH_COUNT)
        if (op != OP)
            return each_values<V, OP + 1>(op, compute);
    Values<V> y;
    UNROLLED (i, V)
        y[i] = compute(OP, i);
    return y;
}

template <int V> __global__ void each_kernel(const OvEach op)
{
    int row, col;
    if (!my_elements<V>(op.y, row, col))
        return;
    Values<V> x[3];
    UNROLLED (i, 3)
        x[i] = load_broadcast<V>(op.x[i], op.y, row, col);
    const uint32_t key = op.salt + (op.keys ? op.keys[row / op.rows_per_key] : 0);
    const uint32_t index = uint32_t(op.keys ? row % op.rows_per_key : row) * op.y.cols + col;
    store(op.y, row, col, each_values<V>(op.op, [&](int which, int i) {
              return ov_each_value(which, x[0][i], x[1][i], x[2][i], op.k, key, index + i, col + i);
          }));
}

// Whether a broadcast can be vectorised: each OV_VECTOR outputs read OV_VECTOR elements of x, or only one.
bool spreads_in_vectors(const OvMatrix &x, const OvMatrix &y)
{
    return !x.data || (x.cols == y.cols ? ov_has_vectors(&x) : y.cols / x.cols % OV_VECTOR == 0);
}

// A warp sums a run of x's columns into one element of y.
__global__ void sum_across_kernel(const OvMatrix y, const OvMatrix x)
{
    const int64_t i = thread_number() / OV_WARP;
    if (i >= int64_t(y.rows) * y.cols)
        return;
    const int row = int(i / y.cols), col = int(i % y.cols), run = x.cols / y.cols;
    float sum = 0;
    for (int c = threadIdx.x % OV_WARP; c < run; c += OV_WARP)
        sum += load<1>(x, row, col * run + c)[0];
    sum = lane_sum(sum);
    if (threadIdx.x % OV_WARP == 0)
        store<1>(y, row, col, {sum});
}

// x is a stack of blocks of `rows` rows, which this sums. Each part of the stack gives a partial sum in y.
template <int V> __global__ void sum_down_kernel(const OvMatrix y, const OvMatrix x, int rows)
{
    const int vectors = y.cols / V, i = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = i / vectors, col = i % vectors * V;
    const int repeats = row < rows ? (x.rows - row + rows - 1) / rows : 0;
    const int end = ov_part_start(repeats, blockIdx.y + 1, gridDim.y);
    Values<V> sum = {};
#pragma unroll 4
    for (int r = ov_part_start(repeats, blockIdx.y, gridDim.y) + threadIdx.y; r < end; r += blockDim.y)
        sum += load<V>(x, r * rows + row, col);
    if (blockDim.y > 1)
        sum = fold_down(sum);
    if (threadIdx.y == 0 && row < rows)
        store(y, blockIdx.y * rows + row, col, sum);
}

void sum_down(Gpu *gpu, const OvMatrix &y, const OvMatrix &x)
{
    const bool vectors = have_vectors(y, x);
    const auto kernel = vectors ? sum_down_kernel<OV_VECTOR> : sum_down_kernel<1>;
    const OvFold fold =
        ov_fold(int64_t(y.rows) * y.cols / (vectors ? OV_VECTOR : 1), x.rows / y.rows, 1, gpu->processors);
    const dim3 block(fold.across, fold.down);
    if (fold.parts == 1)
        return gpu->launch(kernel, fold.tiles, block, y, x, y.rows);
    const Scratch partial(gpu, fold.parts * y.rows, y.cols);
    gpu->launch(kernel, dim3(fold.tiles, fold.parts), block, partial.matrix, x, y.rows);
    gpu->launch(kernel, fold.tiles, block, y, partial.matrix, y.rows);
}

template <int V> __global__ void gather_kernel(const OvGather op)
{
    int row, col;
    if (!my_elements<V>(op.y, row, col))
        return;
    const int end = op.offsets ? op.offsets[row + 1] : row + 1;
    Values<V> sum = {};
    for (int i = op.offsets ? op.offsets[row] : row; i < end; i++)
        if (op.index[i] >= 0)
            sum += load<V>(op.x, op.index[i], col);
    store(op.y, row, col, sum);
}

constexpr int LENGTH_PARTS = 1024;

// Both kernels have blocks of 1 x OV_BLOCK threads.
__global__ void squares_kernel(float *squares, const float *values, int64_t count)
{
    float sum = 0;
#pragma unroll 8
    for (int64_t i = blockIdx.x * OV_BLOCK + threadIdx.y; i < count; i += LENGTH_PARTS * OV_BLOCK)
        sum += values[i] * values[i];
    squares[blockIdx.x] = fold_down<1>({sum})[0];
}

// Works on a copy in registers, so that no read has to wait for a write.
__device__ void update(const OvAdamW &op, int64_t i, float length)
{
    constexpr int BUFFERS = 5;
    float *const buffers[BUFFERS] = {op.values, op.gradients, op.mean, op.square, op.average};
    float held[BUFFERS];
    uint16_t shadow;
    UNROLLED (b, BUFFERS)
        held[b] = buffers[b] ? buffers[b][i] : 0;
    OvAdamW one = op;
    one.values = &held[0], one.gradients = &held[1], one.mean = &held[2], one.square = &held[3];
    one.average = &held[4], one.shadow = &shadow, one.decayed = op.decayed - i, one.given = op.given - i;
    ov_adamw_at(&one, 0, length);
    UNROLLED (b, BUFFERS)
        if (buffers[b])
            buffers[b][i] = held[b];
    if (op.shadow && isfinite(length))
        op.shadow[i] = shadow;
}

// As many blocks as a processor holds: 2,048 threads on data-centre cards, and 1,536 on the others.
#if __CUDA_ARCH__ % 100 == 0 && __CUDA_ARCH__ <= 1000
constexpr int RESIDENT_BLOCKS = 2048 / OV_BLOCK;
#else
constexpr int RESIDENT_BLOCKS = 1536 / OV_BLOCK;
#endif

__global__ void __launch_bounds__(OV_BLOCK, RESIDENT_BLOCKS)
    adamw_kernel(const OvAdamW op, const float *squares)
{
    float sum = 0;
    for (int i = threadIdx.y; i < LENGTH_PARTS; i += OV_BLOCK)
        sum += squares[i];
    const float length = sqrtf(fold_down<1>({sum})[0]);
    if (blockIdx.x == 0 && threadIdx.y == 0)
        *op.length = length;
    for (int64_t i = blockIdx.x * OV_BLOCK + threadIdx.y; i < op.count; i += LENGTH_PARTS * OV_BLOCK)
        update(op, i, length);
}

} // namespace

void gpu_each(OvDevice *device, const OvEach *op)
{
    bool vectors = ov_has_vectors(&op->y);
    for (const OvMatrix &x : op->x)
        vectors = vectors && spreads_in_vectors(x, op->y);
    gpu_of(device)->spread(vectors ? each_kernel<OV_VECTOR> : each_kernel<1>, vector_count(op->y, vectors),
                           *op);
}

void gpu_sum(OvDevice *device, const OvMatrix *y, const OvMatrix *x)
{
    Gpu *gpu = gpu_of(device);
    if (y->rows == 0 || y->cols == 0)
        return;
    if (x->cols == y->cols)
        return sum_down(gpu, *y, *x);
    const int64_t threads = int64_t(x->rows) * y->cols * OV_WARP;
    if (x->rows == y->rows)
        return gpu->spread(sum_across_kernel, threads, *y, *x);
    const Scratch narrow(gpu, x->rows, y->cols);
    gpu->spread(sum_across_kernel, threads, narrow.matrix, *x);
    sum_down(gpu, *y, narrow.matrix);
}

void gpu_gather(OvDevice *device, const OvGather *op)
{
    const bool vectors = have_vectors(op->y, op->x);
    gpu_of(device)->spread(vectors ? gather_kernel<OV_VECTOR> : gather_kernel<1>,
                           vector_count(op->y, vectors), *op);
}

void gpu_adamw(OvDevice *device, const OvAdamW *op)
{
    Gpu *gpu = gpu_of(device);
    const Scratch squares(gpu, 1, LENGTH_PARTS);
    gpu->launch(squares_kernel, LENGTH_PARTS, dim3(1, OV_BLOCK), squares.floats(), op->gradients, op->count);
    gpu->launch(adamw_kernel, LENGTH_PARTS, dim3(1, OV_BLOCK), *op, squares.floats());
}
