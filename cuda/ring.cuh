// A warp-specialised GEMM pipeline: producer warps fill a ring buffer of stages in shared memory, while eight
// consumer warps multiply them. A "square" is a 64 x 64 tile. A stage holds two squares of the operand that
// is gathered through the neighbour table, one for each four consumers, and WIDTH / 64 squares of the other,
// "plain" operand.
#pragma once

#include "tiles.cuh"

#include <cuda.h>

constexpr int WIDEST = 256;
constexpr int CHUNKS = OV_LINE / OV_VECTOR; // 16-byte chunks in a line; a producer copies one column
constexpr int RING_ALIGNMENT = 8 * OV_LINE_BYTES;

// The widest shape is for Hopper alone, whose Tensor Memory Accelerator (ENGINE) then loads the plain
// operand.
template <int WIDTH_, bool HOPPER> struct RingShape {
    static constexpr int WIDTH = WIDTH_;
    static constexpr bool ENGINE = HOPPER && WIDTH == WIDEST;
    static constexpr int PRODUCERS =
        WIDTH == WIDEST ? OV_BLOCK / 2 : OV_BLOCK; // leaves registers for the accumulators
    static constexpr int THREADS = OV_BLOCK + PRODUCERS;
    static constexpr int LINES_AT_ONCE = PRODUCERS / CHUNKS;
    static constexpr int STAGE_BYTES = (OV_CONV_TILE + WIDTH) * OV_LINE_BYTES;
    static constexpr int STAGES = (HOPPER ? 192 : 96) * 1024 / STAGE_BYTES;
    static constexpr int BYTES = STAGES * STAGE_BYTES + 2 * RING_ALIGNMENT; // to align, and for the signals
};

// The consumers are a block's first OV_BLOCK threads.
__device__ inline int producer()
{
    return threadIdx.x - OV_BLOCK;
}

template <int WIDTH> class Ring
{
  public:
    using Shape = RingShape<WIDTH, HAS_WGMMA>;
    using Sums = float[WIDTH / 8][4];

    __device__ Ring()
    {
        extern __shared__ char memory[];
        base = (shared_address(memory) + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
        base = __shfl_sync(ALL_LANES, base, 0); // keeps the compiler from recomputing it at every stage
        if (threadIdx.x < Shape::STAGES) {
            init(signal(threadIdx.x, FULL), Shape::PRODUCERS + 1);
            init(signal(threadIdx.x, EMPTY), OV_BLOCK / OV_WARP);
        }
        __syncthreads();
    }

    __device__ static void sync_producers()
    {
        asm volatile("bar.sync 1, %0;" ::"n"(Shape::PRODUCERS) : "memory");
    }

    // Waits for a free stage, and returns where this producer's first gathered chunk goes.
    __device__ uint32_t begin_stage() const
    {
        await(signal(stage, EMPTY), parity ^ 1);
        return address() + ov_swizzle(producer() / CHUNKS, producer() % CHUNKS);
    }

    // Completes the stage with the plain operand's squares from [row][col] on: side by side with ACROSS, else
    // one below the other. `last` marks the output tile's final stage.
    template <bool ACROSS>
    __device__ void end_stage(const OvMatrix &plain, const CUtensorMap &map, int row, int col, bool last)
    {
        const uint32_t full = signal(stage, FULL);
        if (producer() == 0) {
            asm volatile("st.shared.u32 [%0], %1;" ::"r"(signal(stage, LAST)), "r"(int(last)) : "memory");
            if constexpr (Shape::ENGINE)
                asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full),
                             "n"(WIDTH * OV_LINE_BYTES)
                             : "memory");
            else
                arrive(full);
        }
        UNROLLED (square, WIDTH / OV_LINE) {
            copy_square(address() + (2 + square) * SQUARE_BYTES, plain, map,
                        row + (ACROSS ? 0 : square * OV_LINE), col + (ACROSS ? square * OV_LINE : 0), full);
        }
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(full) : "memory");
        advance();
    }

    // Accumulates all stages of one output tile. Each stage is released while the next one's product runs.
    template <bool ACROSS> __device__ void consume(Sums &sums)
    {
        const uint32_t square = __shfl_sync(ALL_LANES, threadIdx.x / (OV_BLOCK / 2), 0) * SQUARE_BYTES;
        int previous = -1;
        int last;
        do {
            await(signal(stage, FULL), parity);
            asm volatile("ld.shared.u32 %0, [%1];" : "=r"(last) : "r"(signal(stage, LAST)) : "memory");

            publish_copies();
            start_product<ACROSS>(sums, address() + square, address() + 2 * SQUARE_BYTES);
            await_products<1>(sums);
            if (previous >= 0)
                hand_back(previous);
            previous = stage;
            advance();
        } while (!last);
        await_products<0>(sums);
        hand_back(previous);
    }

  private:
    // Each stage has two barriers and a flag, which are stored after all the stages.
    enum Signal { FULL, EMPTY, LAST, SIGNALS };

    uint32_t base, parity = 0;
    int stage = 0;

    __device__ uint32_t address() const
    {
        return base + stage * Shape::STAGE_BYTES;
    }

    __device__ uint32_t signal(int of_stage, Signal which) const
    {
        return base + Shape::STAGES * Shape::STAGE_BYTES + (of_stage * SIGNALS + which) * sizeof(uint64_t);
    }

    __device__ void advance()
    {
        if (++stage == Shape::STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }

    __device__ static void init(uint32_t barrier, int arrivals)
    {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
    }

    __device__ static void arrive(uint32_t barrier)
    {
        asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(barrier) : "memory");
    }

    __device__ static void await(uint32_t barrier, uint32_t parity)
    {
        asm volatile("{.reg .pred done; again: mbarrier." BARRIER_WAIT
                     ".parity.shared.b64 done, [%0], %1; @!done bra again;}" ::"r"(barrier),
                     "r"(parity)
                     : "memory");
    }

    __device__ void hand_back(int done)
    {
        __syncwarp();
        if (threadIdx.x % OV_WARP == 0)
            arrive(signal(done, EMPTY));
    }

    // What lies outside the matrix arrives as zeros.
    __device__ static void copy_square(uint32_t to, const OvMatrix &m, const CUtensorMap &map, int row,
                                       int col, uint32_t full)
    {
        if constexpr (!Shape::ENGINE) {
            const int line = producer() / CHUNKS, chunk = producer() % CHUNKS;
            col += chunk * OV_VECTOR;
            UNROLLED (i, OV_LINE / Shape::LINES_AT_ONCE) {
                const int from = row + line + i * Shape::LINES_AT_ONCE;
                copy_chunk(to + ov_swizzle(line, chunk) + i * Shape::LINES_AT_ONCE * OV_LINE_BYTES,
                           element<uint16_t>(m, from, col), from < m.rows && col < m.cols);
            }
        } else if (producer() == 0) {
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                         "l"(&map), "r"(col), "r"(row), "r"(full)
                         : "memory");
        }
    }
};

// For each of the block's items, calls produce(ring, item) in the producers, and in the consumers
// start(item, sums) and finish(item, sums) around the products. The kernel is persistent, so that one item's
// loads overlap the previous item's stores.
template <int WIDTH, bool ACROSS, class Produce, class Start, class Finish>
__device__ void run_ring(int items, Produce produce, Start start, Finish finish)
{
    Ring<WIDTH> ring;
    if (__shfl_sync(ALL_LANES, threadIdx.x, 0) >= OV_BLOCK) { // the shuffle makes the branch warp-uniform
        for (int item = blockIdx.x; item < items; item += gridDim.x)
            produce(ring, item);
    } else if constexpr (HAS_WGMMA || WIDTH < WIDEST) {
        for (int item = blockIdx.x; item < items; item += gridDim.x) {
            typename Ring<WIDTH>::Sums sums = {};
            start(item, sums);
            ring.template consume<ACROSS>(sums);
            finish(item, sums);
        }
    }
}
