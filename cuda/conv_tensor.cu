// Convolution on the tensor cores, sparse and dense alike. Rows are gathered through the neighbour table
// straight into shared memory, and each result is written once.
#include "conv.cuh"
#include "ring.cuh"

namespace
{

// One output tile: its offsets along the gathered and the plain operand, and its split-K part.
struct Item {
    int gathered, plain, part;
};

struct Items {
    int gathered, plain, parts; // the number of tiles along each operand, and of split-K parts
    int part_rows;

    __host__ __device__ int count() const
    {
        return gathered * plain * parts;
    }

    template <int WIDTH> __device__ Item at(int i) const
    {
        return {i / plain % gathered * OV_CONV_TILE, i % plain * WIDTH, i / plain / gathered};
    }
};

// Clamps `row` to the last row. Clamped entries are harmless: they are multiplied by zeros of the plain
// operand, or their results are not stored.
__device__ int32_t table_entry(const Gathered &op, const int32_t *column, int row)
{
    return __ldg(column + uint32_t(min(row, op.y.rows - 1)) * uint32_t(op.taps));
}

// The bit mask of the taps at which any of a tile's rows has a neighbour. It is never empty.
template <int WIDTH> __device__ uint32_t taps_in_use(const Gathered &op, int first_row)
{
    constexpr int WARPS = Ring<WIDTH>::Shape::PRODUCERS / OV_WARP;
    __shared__ uint32_t of_warp[WARPS];
    const int tap = threadIdx.x % OV_WARP, warp = producer() / OV_WARP;
    const int32_t *sources = op.table + min(tap, op.taps - 1);
    int32_t greatest = -1;
    UNROLLED (i, OV_CONV_TILE / WARPS)
        greatest = max(greatest, table_entry(op, sources, first_row + warp + i * WARPS));
    const uint32_t used = __ballot_sync(ALL_LANES, greatest >= 0 && tap < op.taps);
    Ring<WIDTH>::sync_producers();
    of_warp[warp] = used;
    Ring<WIDTH>::sync_producers();
    return max(__reduce_or_sync(ALL_LANES, of_warp[tap % WARPS]), 1u);
}

// Splits an index along the GEMM's reduction axis, clamped to the last, into a tap and a channel of x.
struct Term {
    const int32_t *sources;
    const char *channel;

    __device__ Term(const Gathered &op, int first)
    {
        const int term = min(first + int(threadIdx.x % CHUNKS * OV_VECTOR), op.w.cols - OV_VECTOR);
        const int tap = ov_divide(term, op.channels);
        sources = op.table + tap;
        channel = static_cast<const char *>(op.x.data) + (term - tap * op.x.cols) * 2;
    }

    __device__ int source(const Gathered &op, int row) const
    {
        return table_entry(op, sources, row);
    }

    __device__ void gather(uint32_t to, const Gathered &op, int source) const
    {
        copy_chunk(to, channel + uint64_t(uint32_t(source)) * uint32_t(op.x.stride * 2), source >= 0);
    }
};

// Fills the ring's stages for a tile of y, OV_CONV_TILE rows by WIDTH channels. Skips the taps at which none
// of those rows has a neighbour, and prefetches the table's entries one stage ahead.
template <int WIDTH>
__device__ void produce_rows(Ring<WIDTH> &ring, const Gathered &op, const CUtensorMap &w, Item item)
{
    constexpr int LINES_AT_ONCE = Ring<WIDTH>::Shape::LINES_AT_ONCE;
    constexpr int GATHERS = OV_CONV_TILE / LINES_AT_ONCE;
    const uint32_t taps = taps_in_use<WIDTH>(op, item.gathered);
    const int steps = (op.w.cols + OV_LINE - 1) / OV_LINE, row = item.gathered + producer() / CHUNKS;
    int step = ov_conv_next_step(0, steps, taps, op.channels), source[GATHERS];
    const bool has_all = __popc(taps) == op.taps;
    Term term(op, step * OV_LINE);
    UNROLLED (i, GATHERS)
        source[i] = term.source(op, row + i * LINES_AT_ONCE);
    while (step < steps) {
        const int next = has_all ? step + 1 : ov_conv_next_step(step + 1, steps, taps, op.channels);
        const Term next_term(op, next * OV_LINE);
        const uint32_t to = ring.begin_stage();
        UNROLLED (i, GATHERS)
            term.gather(to + i * LINES_AT_ONCE * OV_LINE_BYTES, op, source[i]);
        ring.template end_stage<false>(op.w, w, item.plain, step * OV_LINE, next == steps);
        UNROLLED (i, GATHERS)
            source[i] = next_term.source(op, row + i * LINES_AT_ONCE);
        step = next;
        term = next_term;
    }
}

// A 4 x 4 transpose across four lanes. Before it, each lane has two columns of each of four groups of eight;
// after it, each has one whole group, for a 16-byte store.
__device__ uint4 swap_pairs(uint32_t (&pairs)[4])
{
    UNROLLED (round, 2) {
        const int distance = 1 << round;
        const bool upper = threadIdx.x & distance;
        UNROLLED (i, 2) {
            uint32_t &low = pairs[i * (2 / distance)], &high = pairs[i * (2 / distance) + distance];
            const uint32_t got = __shfl_xor_sync(ALL_LANES, upper ? low : high, distance);
            low = upper ? got : low;
            high = upper ? high : got;
        }
    }
    return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

template <int GROUPS> __device__ void load_sums(float (&sums)[GROUPS][4], const OvMatrix &y, Item item)
{
    UNROLLED (g, GROUPS)
        UNROLLED (half, 2) {
            const int row = item.gathered + threadIdx.x / OV_WARP * 16 + sum_row(2 * half),
                      col = item.plain + sum_col(g, 0);
            const uint32_t pair = row < y.rows && col < y.cols
                                      ? *reinterpret_cast<uint32_t *>(element<uint16_t>(y, row, col))
                                      : 0;
            UNROLLED (i, 2)
                sums[g][2 * half + i] = unpack_bf16({pair})[i];
        }
}

template <int GROUPS> __device__ void store_sums(const OvMatrix &y, Item item, const float (&sums)[GROUPS][4])
{
    UNROLLED (half, 2)
        UNROLLED (four, GROUPS / 4) {
            uint32_t pairs[4];
            UNROLLED (g, 4)
                pairs[g] = pack_bf16(sums[4 * four + g][2 * half], sums[4 * four + g][2 * half + 1]);
            const uint4 chunk = swap_pairs(pairs);
            const int row = item.gathered + threadIdx.x / OV_WARP * 16 + sum_row(2 * half);
            const int col = item.plain + (4 * four + threadIdx.x % 4) * OV_VECTOR;
            if (row < y.rows && col < y.cols)
                *reinterpret_cast<uint4 *>(element<uint16_t>(y, row, col)) = chunk;
        }
}

template <int WIDTH>
__global__ void __launch_bounds__(Ring<WIDTH>::Shape::THREADS, 1)
    conv_kernel(const Gathered op, const __grid_constant__ CUtensorMap w, const Items items)
{
    using Sums = typename Ring<WIDTH>::Sums;
    run_ring<WIDTH, false>(
        items.count(), [&](Ring<WIDTH> &ring, int i) { produce_rows(ring, op, w, items.at<WIDTH>(i)); },
        [&](int i, Sums &sums) {
            if (op.y.add)
                load_sums(sums, op.y, items.at<WIDTH>(i));
        },
        [&](int i, const Sums &sums) { store_sums(op.y, items.at<WIDTH>(i), sums); });
}

// Fills the ring's stages for a tile of w's gradient, WIDTH rows by OV_CONV_TILE columns, summed over one
// split-K part of y's rows.
template <int WIDTH>
__device__ void produce_terms(Ring<WIDTH> &ring, const Gathered &op, const CUtensorMap &y, Item item,
                              int part_rows)
{
    constexpr int LINES_AT_ONCE = Ring<WIDTH>::Shape::LINES_AT_ONCE;
    constexpr int PASSES = OV_LINE / LINES_AT_ONCE, AHEAD = 2;
    const int begin = item.part * part_rows, end = min(op.y.rows, begin + part_rows);
    const Term terms[] = {Term(op, item.gathered), Term(op, item.gathered + OV_LINE)};
    int source[AHEAD][2][PASSES];
    const auto look_up = [&](int(&found)[2][PASSES], int first_row) {
        UNROLLED (i, PASSES)
            UNROLLED (s, 2)
                found[s][i] = terms[s].source(op, first_row + producer() / CHUNKS + i * LINES_AT_ONCE);
    };
    UNROLLED (a, AHEAD)
        look_up(source[a], begin + a * OV_LINE);
    for (int row = begin; row < end;)
        UNROLLED (a, AHEAD) {
            if (row >= end)
                break;
            const uint32_t to = ring.begin_stage();
            UNROLLED (s, 2)
                UNROLLED (i, PASSES)
                    terms[s].gather(to + s * SQUARE_BYTES + i * LINES_AT_ONCE * OV_LINE_BYTES, op,
                                    source[a][s][i]);
            ring.template end_stage<true>(op.y, y, row, item.plain, row + OV_LINE >= end);
            look_up(source[a], row + AHEAD * OV_LINE);
            row += OV_LINE;
        }
}

template <int WIDTH>
__global__ void __launch_bounds__(Ring<WIDTH>::Shape::THREADS, 1)
    weight_gradient_kernel(const Gathered op, const __grid_constant__ CUtensorMap y, const Items items,
                           float *partial)
{
    const auto produce = [&](Ring<WIDTH> &ring, int i) {
        produce_terms(ring, op, y, items.at<WIDTH>(i), items.part_rows);
    };
    using Sums = typename Ring<WIDTH>::Sums;
    run_ring<WIDTH, true>(
        items.count(), produce, [](int, Sums &) {},
        [&](int n, const Sums &sums) {
            const Item item = items.at<WIDTH>(n);
            const int term = item.gathered + threadIdx.x / OV_WARP * 16 + sum_row(0);
            float *first =
                partial + (int64_t(item.part) * op.w.rows + item.plain + sum_col(0, 0)) * op.w.cols + term;
            UNROLLED (g, WIDTH / 8)
                UNROLLED (i, 4)
                    if (item.plain + g * 8 < op.w.rows && term + i / 2 * 8 < op.w.cols)
                        first[(g * 8 + i % 2) * op.w.cols + i / 2 * 8] = sums[g][i];
        });
}

// Calls `use` with the RingShape of that width.
template <class Use> void with_shape(const Gpu *gpu, int width, Use use)
{
    if (!gpu->has_wgmma)
        width == OV_LINE ? use(RingShape<OV_LINE, false>()) : use(RingShape<WIDEST / 2, false>());
    else if (width == WIDEST)
        use(RingShape<WIDEST, true>());
    else
        width == OV_LINE ? use(RingShape<OV_LINE, true>()) : use(RingShape<WIDEST / 2, true>());
}

int widest(const Gpu *gpu)
{
    return gpu->has_wgmma ? WIDEST : WIDEST / 2;
}

// The tensor map with which Hopper's Tensor Memory Accelerator (TMA) copies swizzled 64 x 64 tiles of `m`.
CUtensorMap describe_matrix(Gpu *gpu, const OvMatrix &m)
{
    static const auto encode = [] {
        void *function = nullptr;
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
        return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
    }();
    const cuuint64_t size[] = {cuuint64_t(m.cols), cuuint64_t(m.rows)},
                     pitch[] = {m.stride * ov_dtype_size(m.dtype)};
    const cuuint32_t square[] = {OV_LINE, OV_LINE}, spacing[] = {1, 1};
    CUtensorMap map = {};
    if (!encode ||
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, m.data, size, pitch, square, spacing,
               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
        gpu->fail("the driver cannot create a tensor map (cuTensorMapEncodeTiled)");
    return map;
}

template <class Shape, class Kernel, class... More>
void launch_ring(Gpu *gpu, Kernel kernel, const Gathered &op, const OvMatrix &plain, const Items &items,
                 More... more)
{
    if (items.count() == 0)
        return;
    gpu->launch_shared(kernel, min(items.count(), gpu->processors), Shape::THREADS, Shape::BYTES, op,
                       Shape::ENGINE ? describe_matrix(gpu, plain) : CUtensorMap{}, items, more...);
}

} // namespace

void tensor_conv_prepare(Gpu *gpu)
{
    constexpr int HOPPER = 90;
    cudaFuncAttributes attributes = {};
    gpu->check(cudaFuncGetAttributes(&attributes, conv_kernel<OV_LINE>));
    gpu->has_wgmma = attributes.ptxVersion == HOPPER;
    for (int width = OV_LINE; width <= widest(gpu); width *= 2)
        with_shape(gpu, width, [&](auto shape) {
            using Shape = decltype(shape);
            constexpr auto LIMIT = cudaFuncAttributeMaxDynamicSharedMemorySize;
            gpu->check(cudaFuncSetAttribute(conv_kernel<Shape::WIDTH>, LIMIT, Shape::BYTES));
            gpu->check(cudaFuncSetAttribute(weight_gradient_kernel<Shape::WIDTH>, LIMIT, Shape::BYTES));
        });
}

void tensor_conv(Gpu *gpu, const Gathered &op)
{
    const int64_t tiles = ov_ceil_div(op.y.rows, OV_CONV_TILE);
    with_shape(gpu, ov_conv_width(op.y.cols, tiles, widest(gpu), gpu->processors), [&](auto shape) {
        using Shape = decltype(shape);
        const Items items = {int(tiles), int(ov_ceil_div(op.y.cols, Shape::WIDTH)), 1, 0};
        launch_ring<Shape>(gpu, conv_kernel<Shape::WIDTH>, op, op.w, items);
    });
}

void tensor_conv_weight_gradient(Gpu *gpu, const Gathered &op)
{
    const int steps = int(ov_ceil_div(op.y.rows, OV_LINE));
    const int64_t tiles = ov_ceil_div(op.w.cols, OV_CONV_TILE);
    with_shape(gpu, ov_conv_width(op.y.cols, tiles * steps, widest(gpu), gpu->processors), [&](auto shape) {
        using Shape = decltype(shape);
        Items items = {int(tiles), int(ov_ceil_div(op.y.cols, Shape::WIDTH)), 1, 0};
        const int part_steps = ov_conv_part_steps(steps, items.count(), gpu->processors);
        items.parts = int(ov_ceil_div(steps, part_steps));
        items.part_rows = part_steps * OV_LINE;
        sum_parts(gpu, op.w, items.parts, [&](float *partial) {
            launch_ring<Shape>(gpu, weight_gradient_kernel<Shape::WIDTH>, op, op.y, items, partial);
        });
    });
}
