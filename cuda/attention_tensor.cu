// Tiled attention on the tensor cores, with an online softmax. A block of four warps keeps 64 queries of one
// head in registers, and streams the keys and values through shared memory in 64 x 64 tiles ("squares"). The
// key and value gradients swap those roles. Heads are zero-padded to WIDTH channels.
#include "attention.cuh"
#include "tiles.cuh"

namespace
{

constexpr int THREADS = 4 * OV_WARP;
constexpr float LOG2_E = 1.44269504f;

using Scores = float[OV_LINE / 8][4];

__device__ float exp2_fast(float x)
{
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

template <int WIDTH> struct Block {
    using Operand = uint32_t[WIDTH / 16][4];
    using Sums = float[WIDTH / 8][4];

    const int tiles;
    const Head head;
    const int first; // of the block's own rows
    const uint32_t squares;

    __device__ explicit Block(const OvAttention &op)
        : tiles((op.length + OV_LINE - 1) / OV_LINE), head(op, blockIdx.x / tiles),
          first(blockIdx.x % tiles * OV_LINE), squares(square_memory())
    {
    }

    __device__ static uint32_t square_memory()
    {
        __shared__ __align__(OV_LINE_BYTES) char memory[4 * SQUARE_BYTES];
        return shared_address(memory);
    }

    // The row of a lane's accumulator i.
    __device__ int row(int i) const
    {
        return first + threadIdx.x / OV_WARP * 16 + sum_row(i);
    }

    __device__ void copy(int square, const OvMatrix &m, int first_row) const
    {
        constexpr int CHUNKS = WIDTH / OV_VECTOR;
        const int chunk = threadIdx.x % CHUNKS;
        UNROLLED (i, OV_LINE * CHUNKS / THREADS) {
            const int line = threadIdx.x / CHUNKS + i * (THREADS / CHUNKS);
            copy_chunk(
                squares + square * SQUARE_BYTES + ov_swizzle(line, chunk),
                element<uint16_t>(m, head.first_row + first_row + line, head.first_col + chunk * OV_VECTOR),
                first_row + line < head.length && chunk * OV_VECTOR < head.width);
        }
    }

    // Loads the block's rows of first_matrix and second_matrix into registers. Then calls visit(first row,
    // tile of a, tile of b) for each 64 rows of a and b before row `end`, with double buffering.
    template <class Visit>
    __device__ void sweep(Operand &first_own, const OvMatrix &first_matrix, Operand *second_own,
                          const OvMatrix &second_matrix, const OvMatrix &a, const OvMatrix &b, int end,
                          Visit visit) const
    {
        copy(2, first_matrix, first);
        if (second_own)
            copy(3, second_matrix, first);
        copy(0, a, 0);
        copy(1, b, 0);
        commit_copies();
        await_copies<0>();
        __syncthreads();
        UNROLLED (k, WIDTH / 16) {
            load_operand<false, true>(first_own[k], squares + 2 * SQUARE_BYTES, threadIdx.x / OV_WARP * 16,
                                      k * 16);
            if (second_own)
                load_operand<false, true>((*second_own)[k], squares + 3 * SQUARE_BYTES,
                                          threadIdx.x / OV_WARP * 16, k * 16);
        }
        for (int other = 0, square = 0; other < end; other += OV_LINE, square ^= 2) {
            await_copies<0>();
            __syncthreads();
            if (other + OV_LINE < end) {
                copy(square ^ 2, a, other + OV_LINE);
                copy(square ^ 3, b, other + OV_LINE);
                commit_copies();
            }
            visit(other, squares + square * SQUARE_BYTES, squares + (square + 1) * SQUARE_BYTES);
        }
    }

    // The dot products of the warp's rows with the square's.
    __device__ static void dot_rows(Scores &scores, const Operand &own, uint32_t square)
    {
        UNROLLED (k, WIDTH / 16)
            warp_product<false>(scores, own[k], square, k * 16);
    }

    // sums += weights times the square's rows.
    __device__ static void add_rows(Sums &sums, const Scores &weights, uint32_t square)
    {
        UNROLLED (k, OV_LINE / 16) {
            uint32_t left[4];
            UNROLLED (i, 4)
                left[i] = pack_bf16(weights[2 * k + i / 2][i % 2 * 2], weights[2 * k + i / 2][i % 2 * 2 + 1]);
            warp_product<true>(sums, left, square, k * 16);
        }
    }

    __device__ void store_half(const OvMatrix &m, const Sums &sums, int half, float factor) const
    {
        if (row(2 * half) >= head.length)
            return;
        UNROLLED (g, WIDTH / 8) {
            if (g * 8 >= head.width)
                break;
            uint32_t *pair = reinterpret_cast<uint32_t *>(
                element<uint16_t>(m, head.first_row + row(2 * half), head.first_col + sum_col(g, 0)));
            const Values<OV_VECTOR> old = unpack_bf16({m.add ? *pair : 0});
            *pair = pack_bf16(old[0] + sums[g][2 * half] * factor, old[1] + sums[g][2 * half + 1] * factor);
        }
    }
};

// One online-softmax step for one of a lane's two rows. With m the running maximum, scores become 2^(gain
// (score - m)), and `total` and `sums` are rescaled by 2^(gain (old m - m)).
template <int GROUPS>
__device__ void online_softmax(Scores &scores, int half, float gain, float &greatest, float &total,
                               float (&sums)[GROUPS][4])
{
    float top = greatest;
    UNROLLED (g, OV_LINE / 8)
        top = fmaxf(top, fmaxf(scores[g][2 * half], scores[g][2 * half + 1]));
    top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 1));
    top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 2));
    const float shrink = exp2_fast((greatest - top) * gain);
    greatest = top;
    total *= shrink;
    UNROLLED (i, 2) {
        UNROLLED (g, GROUPS)
            sums[g][2 * half + i] *= shrink;
        UNROLLED (g, OV_LINE / 8)
            total += scores[g][2 * half + i] = exp2_fast(scores[g][2 * half + i] * gain - top * gain);
    }
}

template <int WIDTH> __global__ void __launch_bounds__(THREADS, 4) attention_kernel(const OvAttention op)
{
    const Block<WIDTH> block(op);
    const Head &head = block.head;
    typename Block<WIDTH>::Operand q;
    typename Block<WIDTH>::Sums y = {};
    float greatest[2] = {-INFINITY, -INFINITY}, total[2] = {};
    const int end = op.causal ? min(block.first + OV_LINE, op.length) : op.length;
    block.sweep(q, op.q, nullptr, op.q, op.k, op.v, end, [&](int keys, uint32_t k, uint32_t v) {
        Scores scores = {};
        block.dot_rows(scores, q, k);
        if (keys + OV_LINE >= end)
            UNROLLED (g, OV_LINE / 8)
                UNROLLED (i, 4)
                    if (!head.sees(block.row(i), keys + sum_col(g, i)))
                        scores[g][i] = -INFINITY;
        UNROLLED (half, 2)
            online_softmax(scores, half, head.scale * LOG2_E, greatest[half], total[half], y);
        if (op.dropout > 0)
            UNROLLED (g, OV_LINE / 8)
                UNROLLED (i, 4)
                    scores[g][i] *= head.gain(block.row(i), keys + sum_col(g, i));
        block.add_rows(y, scores, v);
    });
    UNROLLED (half, 2) {
        const float sum = lane_sum<4>(total[half]);
        block.store_half(op.y, y, half, 1 / sum);
        if (op.log_sums && block.row(2 * half) < op.length)
            op.log_sums[head.first_sum + block.row(2 * half)] = greatest[half] * head.scale + logf(sum);
    }
}

// Without BY_KEYS, a block holds rows of q and dy, streams k and v, and writes dq. With BY_KEYS, it holds
// rows of k and v, streams q and dy, and writes dk and dv.
template <int WIDTH, bool BY_KEYS>
__global__ void __launch_bounds__(THREADS) backward_kernel(const AttentionBackward pass)
{
    const OvAttention &op = pass.op;
    const OvAttentionGradients &d = pass.d;
    const Block<WIDTH> block(op);
    const Head &head = block.head;
    typename Block<WIDTH>::Operand scored, valued;
    typename Block<WIDTH>::Sums dscored = {}, dv = {};
    block.sweep(scored, BY_KEYS ? op.k : op.q, &valued, BY_KEYS ? op.v : d.dy, BY_KEYS ? op.q : op.k,
                BY_KEYS ? d.dy : op.v, op.length,
                [&](int others, uint32_t other_scored, uint32_t other_valued) {
                    Scores weights = {}, dscores = {};
                    block.dot_rows(weights, scored, other_scored);
                    block.dot_rows(dscores, valued, other_valued);
                    UNROLLED (g, OV_LINE / 8)
                        UNROLLED (i, 4) {
                            const int own = block.row(i), other = others + sum_col(g, i);
                            const int query = BY_KEYS ? other : own, key = BY_KEYS ? own : other;
                            const int64_t at = head.first_sum + min(query, op.length - 1);
                            const float power = weights[g][i] * head.scale - __ldg(op.log_sums + at);
                            const float weight =
                                query < op.length && head.sees(query, key) ? exp2_fast(power * LOG2_E) : 0;
                            const float gain = head.gain(query, key);
                            weights[g][i] = weight * gain;
                            dscores[g][i] = weight * (gain * dscores[g][i] - __ldg(pass.dots + at));
                        }
                    block.add_rows(dscored, dscores, other_scored);
                    if (BY_KEYS)
                        block.add_rows(dv, weights, other_valued);
                });
    UNROLLED (half, 2) {
        block.store_half(BY_KEYS ? d.dk : d.dq, dscored, half, head.scale);
        if (BY_KEYS)
            block.store_half(d.dv, dv, half, 1);
    }
}

constexpr int NARROW = OV_LINE / 2;

bool is_narrow(const OvAttention &op)
{
    return op.q.cols / op.heads <= NARROW;
}

unsigned block_count(const OvAttention &op)
{
    return unsigned(op.q.rows / op.length * op.heads * ov_ceil_div(op.length, OV_LINE));
}

} // namespace

void tiled_attention(Gpu *gpu, const OvAttention &op)
{
    gpu->launch(is_narrow(op) ? attention_kernel<NARROW> : attention_kernel<OV_LINE>, block_count(op),
                THREADS, op);
}

void tiled_attention_backward(Gpu *gpu, const AttentionBackward &pass)
{
    const bool narrow = is_narrow(pass.op);
    for (auto kernel : {narrow ? backward_kernel<NARROW, false> : backward_kernel<OV_LINE, false>,
                        narrow ? backward_kernel<NARROW, true> : backward_kernel<OV_LINE, true>})
        gpu->launch(kernel, block_count(pass.op), THREADS, pass);
}
