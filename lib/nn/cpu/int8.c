/* Products in bytes, for constant weights.
 *
 * Both sides are cut along the depth into blocks of 64, each with a scale of its own, so an outlier coarsens
 * only its block. Without VNNI, the fastest way to multiply bytes leaves 16-bit sums, and widening each at
 * once would double the work. Instead a sum runs on over half a block, 32 products. The scales keep the L2
 * norm of every such half at 181 or less, so by Cauchy and Schwarz the sum is within 181^2 < 2^15: it may
 * wrap on the way, but ends exact. VNNI gives the same integers. */
#include "nn/cpu/kernel.h"

#ifdef __AVX2__

#include <immintrin.h>

enum {
    BLOCK = 64,
    BLOCK_WORDS =
        BLOCK / 4, /* word w has values w, w + 16, w + 32 and w + 48, so its two halves are the block's */
    OFFSET = 128,  /* the instructions want the left side unsigned */
    TILE_BYTES = 200 << 10, /* of weights, which stay in the second-level cache */
    TILE_GROUPS = 16,
    MOST_TILE_COLS = 256
};

#define LARGEST 127.0f
#define LARGEST_NORM 178.0f /* rounding adds at most sqrt(32) / 2 */
#define LARGEST_PAIR                                                                                         \
    127.0f /* of two weights of one sign, before rounding: times 255, that must not saturate */

typedef struct {
    Word words[KERNEL_ROWS][BLOCK_WORDS];
    float scale[16]; /* of each row; the rest is padding */
} LeftBlock;

typedef struct {
    Word words[BLOCK_WORDS][PANEL];
    Word start[PANEL]; /* of the sums: what undoes OFFSET */
    float scale[PANEL];
} RightBlock;

INLINE float larger(float a, float b)
{
    return a > b ? a : b;
}

/* GCC does not vectorise a loop of larger() over the lanes. */
INLINE Floats larger_lanes(Floats a, Floats b)
{
#ifdef __AVX512F__
    return (Floats)_mm512_max_ps((__m512)a, (__m512)b);
#else
    return (Floats)_mm256_max_ps((__m256)a, (__m256)b);
#endif
}

INLINE float lane_max(Floats v)
{
#ifdef __AVX512F__
    return _mm512_reduce_max_ps((__m512)v);
#else
    __m128 half = _mm_max_ps(_mm256_castps256_ps128((__m256)v), _mm256_extractf128_ps((__m256)v, 1));

    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return larger(half[0], half[1]);
#endif
}

/* The smallest scale within the limits on a value and on a half's norm. A NaN in the block makes it one. */
INLINE float block_scale(const float *x)
{
    Floats squares[2] = {0}, most = {0};

    for (int v = 0; v < BLOCK / LANES; v++) {
        Floats square = ((const Floats *)x)[v] * ((const Floats *)x)[v];

        squares[v >= BLOCK / LANES / 2] += square;
        most = larger_lanes(most, square);
    }

    float first = lane_sum(squares[0]), second = lane_sum(squares[1]);
    float needed = larger(larger(first, second) * (1 / (LARGEST_NORM * LARGEST_NORM)),
                          lane_max(most) * (1 / (LARGEST * LARGEST)));
    return sqrtf(larger(needed, 1e-30f)) + 0 * (first + second);
}

INLINE void round_block(Word *restrict words, const float *restrict x, float scale, int offset)
{
    float rounder = OV_ROUNDER + (float)offset, inverse = 1 / scale;

#pragma omp simd
    for (int w = 0; w < BLOCK_WORDS; w++) {
        Word word = 0;

        for (int byte = 0; byte < 4; byte++)
            word |= (ov_bits_from_float(x[byte * BLOCK_WORDS + w] * inverse + rounder) & 0xff) << 8 * byte;
        words[w] = word;
    }
}

/* A block of a row; past the matrix's edges it holds zeros, in `spare`. */
INLINE const float *block_of(const OvMatrix *m, int row, int block, float spare[BLOCK])
{
    static const float zeros[BLOCK];
    int count = row < m->rows ? MIN(BLOCK, m->cols - block * BLOCK) : 0;

    if (count == BLOCK)
        return row_of(m, row) + block * BLOCK;
    put(spare, zeros, BLOCK, false);
    if (count > 0)
        put(spare, row_of(m, row) + block * BLOCK, count, false);
    return spare;
}

static void pack_column(RightBlock *right, int col, const float *x, bool vnni)
{
    enum { HALF = BLOCK / 2 };
    float pair = 0;
    int32_t first = 0, second = 0;
    Word words[BLOCK_WORDS];

#pragma omp simd reduction(max : pair)
    for (int w = 0; w < BLOCK_WORDS; w++)
        pair = larger(
            pair, larger(fabsf(x[w] + x[w + BLOCK_WORDS]), fabsf(x[HALF + w] + x[HALF + w + BLOCK_WORDS])));
    right->scale[col] = larger(pair / LARGEST_PAIR, block_scale(x));
    round_block(words, x, right->scale[col], 0);
    for (int w = 0; w < BLOCK_WORDS; w++) {
        first -= OFFSET * ((int8_t)words[w] + (int8_t)(words[w] >> 8));
        second -= OFFSET * ((int8_t)(words[w] >> 16) + (int8_t)(words[w] >> 24));
    }
    for (int w = 0; w < BLOCK_WORDS; w++)
        right->words[w][col] = words[w];
    right->start[col] = vnni ? (Word)(first + second) : (uint16_t)first | (Word)second << 16;
}

Packed *cpu_pack_int8(OvCpu *cpu, const OvMatrix *weights)
{
    int blocks = pieces(weights->cols, BLOCK), panels = pieces(weights->rows, PANEL);
    Packed *packed =
        cpu->table.alloc(&cpu->table, sizeof *packed + (size_t)(panels * blocks) * sizeof(RightBlock));
    float spare[BLOCK];

    if (!packed)
        return NULL;
    packed->int8 = true;
    for (int col = 0; col < panels * PANEL; col++)
        for (int b = 0; b < blocks; b++)
            pack_column((RightBlock *)(packed + 1) + col / PANEL * blocks + b, col % PANEL,
                        block_of(weights, col, b, spare), cpu->has_vnni);
    return packed;
}

/* In assembly, so that the build runs on a CPU without VNNI, and the compiler keeps to one spare register. */
INLINE Words multiply_add(Words sum, Words left, Words right, bool vnni)
{
    Words products;

    if (vnni)
        __asm__(VNNI "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    else
        __asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                : "+v"(sum), "=&v"(products)
                : "v"(left), "v"(right));
    return sum;
}

INLINE Floats to_floats(Words sums, bool vnni)
{
#ifdef __AVX512F__
    return (Floats)_mm512_cvtepi32_ps(vnni ? (__m512i)sums
                                           : _mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1)));
#else
    return (Floats)_mm256_cvtepi32_ps(vnni ? (__m256i)sums
                                           : _mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1)));
#endif
}

INLINE void add_block(Floats totals[KERNEL_ROWS][KERNEL_VECTORS], const LeftBlock *left,
                      const RightBlock *right, bool vnni)
{
    Words sums[KERNEL_ROWS][KERNEL_VECTORS];

    for (int i = 0; i < KERNEL_ROWS; i++)
        for (int v = 0; v < KERNEL_VECTORS; v++)
            sums[i][v] = ((const Words *)right->start)[v];
#pragma GCC unroll 16
    for (int w = 0; w < BLOCK_WORDS; w++) {
        for (int i = 0; i < KERNEL_ROWS; i++)
            for (int v = 0; v < KERNEL_VECTORS; v++)
                sums[i][v] = multiply_add(sums[i][v], left->words[i][w] + (Words){0},
                                          ((const Words *)right->words[w])[v], vnni);
    }
    for (int i = 0; i < KERNEL_ROWS; i++)
        for (int v = 0; v < KERNEL_VECTORS; v++)
            totals[i][v] += to_floats(sums[i][v], vnni) * ((const Floats *)right->scale)[v] * left->scale[i];
}

/* Sets KERNEL_ROWS x PANEL of `c`, whose rows are MOST_TILE_COLS apart. */
INLINE void microkernel(float *c, const LeftBlock *left, const RightBlock *right, int blocks, bool vnni)
{
    Floats totals[KERNEL_ROWS][KERNEL_VECTORS] = {0};

    for (int b = 0; b < blocks; b++)
        add_block(totals, left + b, right + b, vnni);
    for (int i = 0; i < KERNEL_ROWS; i++)
        for (int v = 0; v < KERNEL_VECTORS; v++)
            ((Floats *)(c + i * MOST_TILE_COLS))[v] = totals[i][v];
}

/* So that a panel's results have their lines in the cache by the time they are written. */
INLINE void prefetch_panel(const OvMatrix *m, int row, int col)
{
    for (int r = row; m->data && r < MIN(row + KERNEL_ROWS, m->rows); r++)
        for (int c = col; c < MIN(col + PANEL, m->cols); c += 16)
            __builtin_prefetch(row_of(m, r) + c);
}

typedef struct {
    const OvProduct *op;
    LeftBlock *left; /* for each group of KERNEL_ROWS rows, its blocks */
    int blocks, groups, row_tiles, tile_cols;
    bool vnni;
} Product;

static void round_task(const void *data, int task, void *local)
{
    const Product *job = data;
    float spare[BLOCK];

    (void)local;
    for (int row = task * TILE_GROUPS * KERNEL_ROWS;
         row < MIN((task + 1) * TILE_GROUPS, job->groups) * KERNEL_ROWS; row++) {
        LeftBlock *left = job->left + (size_t)(row / KERNEL_ROWS) * (size_t)job->blocks;
        int i = row % KERNEL_ROWS;

        for (int b = 0; b < job->blocks; b++)
            left[b].scale[i] = block_scale(block_of(&job->op->a, row, b, spare));
        for (int b = 0; b < job->blocks; b++)
            round_block(left[b].words[i], block_of(&job->op->a, row, b, spare), left[b].scale[i], OFFSET);
    }
}

static void tile_task(const void *data, int task, void *local)
{
    const Product *job = data;
    const OvMatrix *c = &job->op->c;
    int col = task / job->row_tiles * job->tile_cols, cols = MIN(job->tile_cols, c->cols - col);
    int first = task % job->row_tiles * TILE_GROUPS, blocks = job->blocks;
    float *sums = local;

    for (int group = first; group < MIN(first + TILE_GROUPS, job->groups); group++) {
        const LeftBlock *left = job->left + (size_t)group * (size_t)blocks;
        const RightBlock *right =
            (const RightBlock *)((const Packed *)job->op->packed + 1) + col / PANEL * blocks;
        int row = group * KERNEL_ROWS;

        for (int j = 0; j < cols; j += PANEL, right += blocks) {
            prefetch_panel(c, row, col + j);
            prefetch_panel(&job->op->residual, row, col + j);
            if (job->vnni)
                microkernel(sums + j, left, right, blocks, true);
            else
                microkernel(sums + j, left, right, blocks, false);
        }
        cpu_finish(job->op, row, col, sums, MOST_TILE_COLS, MIN(KERNEL_ROWS, c->rows - row), cols);
    }
}

void cpu_product_int8(OvCpu *cpu, const OvProduct *op)
{
    Product job = {.op = op,
                   .blocks = pieces(op->a.cols, BLOCK),
                   .groups = pieces(op->a.rows, KERNEL_ROWS),
                   .vnni = cpu->has_vnni};

    job.left = ov_cpu_reserve(&cpu->inputs, (size_t)job.groups * (size_t)job.blocks * sizeof(LeftBlock));
    job.row_tiles = pieces(job.groups, TILE_GROUPS);
    job.tile_cols = CLAMP(TILE_BYTES / (job.blocks * BLOCK) / PANEL * PANEL, PANEL, MOST_TILE_COLS);
    ov_cpu_run(cpu, round_task, &job, job.row_tiles, 0);
    ov_cpu_run(cpu, tile_task, &job, job.row_tiles * pieces(op->c.cols, job.tile_cols),
               sizeof(float) * KERNEL_ROWS * MOST_TILE_COLS);
}

#endif
