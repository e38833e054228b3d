// The instructions that copy tiles to shared memory and multiply them on the tensor cores.
#pragma once

#include "access.cuh"

__device__ inline uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

// Starts a copy of 16 bytes, or of zeros if they are not `present`.
__device__ inline void copy_chunk(uint32_t to, const void *from, bool present)
{
    asm volatile(
        "{.reg .pred absent; setp.eq.u32 absent, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, absent;}" ::
            "r"(to),
        "l"(from), "r"(int(present)));
}

__device__ inline void commit_copies()
{
    asm volatile("cp.async.commit_group;");
}

// Waits for all but this thread's latest PENDING groups of copies.
template <int PENDING> __device__ void await_copies()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Four 8 x 8 matrices; lanes 8 i to 8 i + 7 give the addresses of matrix i's rows.
template <bool TRANSPOSE> __device__ void load_matrices(uint32_t (&m)[4], uint32_t address)
{
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                     : "r"(address));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                     : "r"(address));
}

// The 16 x 16 operands of a warp's product, from a swizzled tile. `outer` is the first row of the left
// operand or column of the right one, and `inner` the first index along the reduction axis k. A tile's lines
// run along k; with ACROSS it is transposed, and each line holds one k.
template <bool ACROSS, bool LEFT>
__device__ void load_operand(uint32_t (&m)[4], uint32_t tile, int outer, int inner)
{
    const int lane = threadIdx.x % OV_WARP, odd = lane & 8, upper = lane / 2 & 8;
    outer += LEFT ? odd : upper;
    inner += LEFT ? upper : odd;
    load_matrices<ACROSS>(
        m, tile + ov_swizzle((ACROSS ? inner : outer) + lane % 8, (ACROSS ? outer : inner) / 8));
}

// A warp's accumulators come in fragments of 16 rows by 8 columns. A lane holds, in this order, two
// neighbouring columns of one row and the same of the row 8 below.
__device__ inline int sum_row(int i)
{
    return threadIdx.x % OV_WARP / 4 + i / 2 * 8;
}

__device__ inline int sum_col(int group, int i)
{
    return group * 8 + threadIdx.x % 4 * 2 + i % 2;
}

__device__ inline void mma(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

constexpr int SQUARE_BYTES = OV_LINE * OV_LINE_BYTES; // a tile of 64 x 64 values

// sums += a b, where b is the 16 values of k from `inner` on, in the squares at `tile`.
template <bool ACROSS, int GROUPS>
__device__ void warp_product(float (&sums)[GROUPS][4], const uint32_t (&a)[4], uint32_t tile, int inner)
{
    UNROLLED (n, GROUPS / 2) {
        uint32_t b[4];
        load_operand<ACROSS, false>(b, tile + n * 16 / OV_LINE * SQUARE_BYTES, n * 16 % OV_LINE, inner);
        mma(sums[2 * n], a, b[0], b[1]);
        mma(sums[2 * n + 1], a, b[2], b[3]);
    }
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr bool HAS_WGMMA = true;
#define BARRIER_WAIT "try_wait"

// wgmma's matrix descriptor for swizzled squares: their address, the stride between squares, and the stride
// between groups of eight lines.
__device__ inline uint64_t describe_tile(uint32_t address)
{
    constexpr uint64_t SWIZZLE_128_BYTES = 1ull << 62;
    return (address & 0x3ffff) >> 4 | uint64_t(SQUARE_BYTES >> 4) << 16 |
           uint64_t(8 * OV_LINE_BYTES >> 4) << 32 | SWIZZLE_128_BYTES;
}

// clang-format off
#define SUMS_4(g) "+f"(sums[g][0]), "+f"(sums[g][1]), "+f"(sums[g][2]), "+f"(sums[g][3])
#define SUMS_16(g) SUMS_4(g), SUMS_4(g + 1), SUMS_4(g + 2), SUMS_4(g + 3)
#define SUMS_32(g) SUMS_16(g), SUMS_16(g + 4)
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define FIRST_30 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9" TEN(1) TEN(2)
#define FIRST_60 FIRST_30 TEN(3) TEN(4) TEN(5)
#define FIRST_120 FIRST_60 TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
#define WGMMA(n, registers, operands, ...)                                                                   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 {" registers "}, " operands ";"   \
                 : __VA_ARGS__ : "l"(a), "l"(b), "n"(int(ACROSS)))

template <bool ACROSS, int GROUPS> __device__ void wgmma(float (&sums)[GROUPS][4], uint64_t a, uint64_t b)
{
    if constexpr (GROUPS == 8)
        WGMMA(64, FIRST_30 ",%30,%31", "%32, %33, 1, 1, 1, %34, %34", SUMS_32(0));
    else if constexpr (GROUPS == 16)
        WGMMA(128, FIRST_60 ",%60,%61,%62,%63", "%64, %65, 1, 1, 1, %66, %66", SUMS_32(0), SUMS_32(8));
    else
        WGMMA(256, FIRST_120 ",%120,%121,%122,%123,%124,%125,%126,%127", "%128, %129, 1, 1, 1, %130, %130",
              SUMS_32(0), SUMS_32(8), SUMS_32(16), SUMS_32(24));
}
// clang-format on

// Four warps start sums += the square `a` times the squares at `b`. Each warp gets 16 rows.
template <bool ACROSS, int GROUPS>
__device__ void start_product(float (&sums)[GROUPS][4], uint32_t a, uint32_t b)
{
    constexpr int ADVANCE = ACROSS ? 16 * OV_LINE_BYTES : 16 * 2;
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLLED (k, OV_LINE / 16)
        wgmma<ACROSS>(sums, describe_tile(a) + (k * ADVANCE >> 4), describe_tile(b) + (k * ADVANCE >> 4));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the latest PENDING products.
template <int PENDING, int GROUPS> __device__ void await_products(float (&sums)[GROUPS][4])
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    if constexpr (PENDING == 0) // keeps the compiler from reading the sums any earlier
        UNROLLED (g, GROUPS)
            asm volatile("" : SUMS_4(g)::"memory");
}

// Lets the tensor cores see the copies that this thread has waited for.
__device__ inline void publish_copies()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

#elif __CUDA_ARCH__ == 900 // which the host would take for the code above

#error "for Hopper, CUDA_TARGETS needs arch=compute_90a,code=sm_90a"

#else // The same with Ampere's mma.sync, which is synchronous.

constexpr bool HAS_WGMMA = false;
#define BARRIER_WAIT "test_wait"

template <bool ACROSS, int GROUPS>
__device__ void start_product(float (&sums)[GROUPS][4], uint32_t a, uint32_t b)
{
    UNROLLED (k, OV_LINE / 16) {
        uint32_t left[4];
        load_operand<ACROSS, true>(left, a, threadIdx.x / OV_WARP % 4 * 16, k * 16);
        warp_product<ACROSS>(sums, left, b, k * 16);
    }
}

template <int PENDING, int GROUPS> __device__ void await_products(float (&)[GROUPS][4])
{
}

__device__ inline void publish_copies()
{
}

#endif
