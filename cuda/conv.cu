// A convolution's forward and backward passes, as implicit GEMMs over a neighbour table. Also the fallback
// GEMM kernels, for float32 and for channel counts that the tensor cores cannot take.
#include "conv.cuh"

#include "access.cuh"

#include <cstring>

namespace
{

constexpr int TILE = 64, TERMS = 16, OWN = 4; // a thread computes OWN x OWN of a block's TILE x TILE outputs
constexpr int SIDE = TILE / OWN;

__device__ float gathered(const Gathered &op, int row, int term)
{
    if (row >= op.y.rows || term >= op.w.cols)
        return 0;
    const int tap = ov_divide(term, op.channels);
    const int source = op.table[int64_t(row) * op.taps + tap];
    return source < 0 ? 0 : load<1>(op.x, source, term - tap * op.x.cols)[0];
}

__device__ float within(const OvMatrix &m, int row, int col)
{
    return row < m.rows && col < m.cols ? load<1>(m, row, col)[0] : 0;
}

// put(i, j, the sum over k from `begin` to `end` of left(i, k) right(j, k)) for a tile's i and j.
// Neighbouring threads read neighbouring k, or with ACROSS neighbouring i and j.
template <bool ACROSS, class Left, class Right, class Put>
__device__ void tile_product(int begin, int end, Left left, Right right, Put put)
{
    __shared__ float a[TERMS][TILE + 1], b[TERMS][TILE + 1];
    const int i0 = threadIdx.x / SIDE, j0 = threadIdx.x % SIDE;
    float sums[OWN][OWN] = {};
    for (int first = begin; first < end; first += TERMS) {
        for (int n = threadIdx.x; n < TERMS * TILE; n += OV_BLOCK) {
            const int k = ACROSS ? n / TILE : n % TERMS, i = ACROSS ? n % TILE : n / TERMS;
            a[k][i] = left(i, first + k);
            b[k][i] = right(i, first + k);
        }
        __syncthreads();
        UNROLLED (k, TERMS)
            UNROLLED (i, OWN)
                UNROLLED (j, OWN)
                    sums[i][j] += a[k][i0 + i * SIDE] * b[k][j0 + j * SIDE];
        __syncthreads();
    }
    UNROLLED (i, OWN)
        UNROLLED (j, OWN)
            put(i0 + i * SIDE, j0 + j * SIDE, sums[i][j]);
}

__global__ void plain_conv_kernel(const Gathered op)
{
    const int row = blockIdx.x * TILE, col = blockIdx.y * TILE;
    tile_product<false>(
        0, op.w.cols, [&](int i, int k) { return gathered(op, row + i, k); },
        [&](int j, int k) { return within(op.w, col + j, k); },
        [&](int i, int j, float sum) {
            if (row + i < op.y.rows && col + j < op.y.cols)
                store<1>(op.y, row + i, col + j, {sum});
        });
}

__global__ void plain_weight_gradient_kernel(const Gathered op, float *partial, int part_rows)
{
    const int term = blockIdx.x * TILE, col = blockIdx.y * TILE, begin = blockIdx.z * part_rows;
    tile_product<true>(
        begin, min(begin + part_rows, op.y.rows), [&](int i, int k) { return within(op.y, k, col + i); },
        [&](int j, int k) { return gathered(op, k, term + j); },
        [&](int i, int j, float sum) {
            if (col + i < op.w.rows && term + j < op.w.cols)
                partial[(int64_t(blockIdx.z) * op.w.rows + col + i) * op.w.cols + term + j] = sum;
        });
}

// to[in][tap][out] = w[out][tap][in], with the taps in reverse order on request.
template <class T>
__global__ void turn_weights_kernel(T *to, const T *w, int outputs, int taps, int inputs, bool reverse)
{
    __shared__ T tile[OV_WARP][OV_WARP + 1];
    const int in = blockIdx.x * OV_WARP, out = blockIdx.y * OV_WARP, x = threadIdx.x;
    const int tap = blockIdx.z, to_tap = reverse ? taps - 1 - tap : tap;
    for (int y = threadIdx.y; y < OV_WARP; y += blockDim.y)
        if (out + y < outputs && in + x < inputs)
            tile[y][x] = w[((out + y) * taps + tap) * inputs + in + x];
    __syncthreads();
    for (int y = threadIdx.y; y < OV_WARP; y += blockDim.y)
        if (in + y < inputs && out + x < outputs)
            to[((in + y) * taps + to_tap) * outputs + out + x] = tile[x][y];
}

template <class T> void turn_weights(Gpu *gpu, void *to, const OvConv *op, bool reverse)
{
    const dim3 grid(unsigned(ov_ceil_div(op->x.cols, OV_WARP)), unsigned(ov_ceil_div(op->y.cols, OV_WARP)),
                    op->links.taps);
    gpu->launch(turn_weights_kernel<T>, grid, dim3(OV_WARP, OV_BLOCK / OV_WARP), static_cast<T *>(to),
                static_cast<const T *>(op->w.data), op->y.cols, op->links.taps, op->x.cols, reverse);
}

__global__ void grid_table_kernel(int32_t *table, int64_t count, const OvGrid grid, int taps, bool reverse)
{
    const int64_t i = thread_number();
    if (i >= count)
        return;
    const int row = int(i / taps), tap = int(i % taps);
    table[i] = reverse ? ov_grid_output(&grid, row, tap) : ov_grid_input(&grid, row, tap);
}

// A dense grid's neighbour table for `rows` rows. The table for a smaller batch is a prefix of that for a
// larger one, so only the largest is cached for each shape.
const int32_t *grid_table(Gpu *gpu, const OvLinks &links, int rows, bool reverse)
{
    OvGrid shape = links.grid;
    shape.scenes = 0;
    auto known = gpu->grids.begin();
    while (known != gpu->grids.end() &&
           (known->reverse != reverse || memcmp(&known->shape, &shape, sizeof shape)))
        ++known;
    if (known == gpu->grids.end())
        known = gpu->grids.insert(known, {shape, reverse, 0, nullptr});
    if (known->rows < rows) {
        const int64_t count = int64_t(rows) * links.taps;
        gpu->free(gpu, known->table);
        known->table = nullptr;
        known->rows = rows;
        gpu->check(cudaMalloc(&known->table, count * sizeof(int32_t)));
        gpu->spread(grid_table_kernel, count, known->table, count, links.grid, links.taps, reverse);
    }
    return known->table;
}

Gathered forward_product(Gpu *gpu, const OvConv *op)
{
    const OvLinks &links = op->links;
    const int32_t *table = links.grid.scenes > 0 ? grid_table(gpu, links, op->y.rows, false) : links.table;
    return {op->y, op->x, op->w, table, links.taps, ov_divider(op->x.cols)};
}

bool suits_tensor_cores(const Gathered &op)
{
    return op.x.dtype == OV_BF16 && have_vectors(op.y, op.x, op.w);
}

void multiply(Gpu *gpu, const Gathered &op)
{
    if (suits_tensor_cores(op))
        return tensor_conv(gpu, op);
    const dim3 grid(unsigned(ov_ceil_div(op.y.rows, TILE)), unsigned(ov_ceil_div(op.y.cols, TILE)));
    gpu->launch(plain_conv_kernel, grid, OV_BLOCK, op);
}

} // namespace

void gpu_conv(OvDevice *device, const OvConv *op)
{
    multiply(gpu_of(device), forward_product(gpu_of(device), op));
}

// The same GEMM as the forward pass, over the reverse neighbour table and with the weights transposed.
void gpu_conv_input_gradient(OvDevice *device, const OvConv *op)
{
    Gpu *gpu = gpu_of(device);
    const OvLinks &links = op->links;
    const int32_t *reverse = links.grid.scenes > 0 ? grid_table(gpu, links, op->x.rows, true) : links.reverse;
    const Scratch turned(gpu, op->x.cols, links.taps * op->y.cols, op->w.dtype);
    (op->w.dtype == OV_F32 ? turn_weights<float> : turn_weights<uint16_t>)(gpu, turned.matrix.data, op,
                                                                           !reverse);
    multiply(gpu, {op->x, op->y, turned.matrix, reverse ? reverse : links.table, links.taps,
                   ov_divider(op->y.cols)});
}

void gpu_conv_weight_gradient(OvDevice *device, const OvConv *conv)
{
    constexpr int BLOCKS_PER_PROCESSOR = 4;
    Gpu *gpu = gpu_of(device);
    const Gathered op = forward_product(gpu, conv);
    if (suits_tensor_cores(op))
        return tensor_conv_weight_gradient(gpu, op);
    const int steps = int(ov_ceil_div(op.y.rows, TILE));
    dim3 grid(unsigned(ov_ceil_div(op.w.cols, TILE)), unsigned(ov_ceil_div(op.w.rows, TILE)));
    const int part_steps = ov_conv_part_steps(steps, grid.x * grid.y, gpu->processors * BLOCKS_PER_PROCESSOR);
    grid.z = unsigned(ov_ceil_div(steps, part_steps));
    sum_parts(gpu, op.w, int(grid.z), [&](float *partial) {
        gpu->launch(plain_weight_gradient_kernel, grid, OV_BLOCK, op, partial, part_steps * TILE);
    });
}
