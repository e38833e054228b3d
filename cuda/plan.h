/* The kernels' launch shapes and index arithmetic. Plain C, so that it is tested without a GPU. */
#pragma once

#include "nn/device.h"

enum {
    OV_WARP = 32,
    OV_BLOCK = 256, /* threads, wherever a kernel does not say otherwise */
    OV_VECTOR = 8,  /* elements that a thread moves at once, where the matrices allow it */
    OV_CHUNK_BYTES = 16,
    OV_LINE = 64, /* bfloat16 values in a line of a swizzled tile */
    OV_LINE_BYTES = 128,
    OV_CONV_TILE = 128, /* a convolution block's extent along the operand that it gathers */
    OV_MAX_GRID_YZ = 65535
};

OV_INLINE int64_t ov_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

OV_INLINE int64_t ov_clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Whether every OV_VECTOR elements of a row can be moved by aligned 16-byte accesses. */
OV_INLINE bool ov_has_vectors(const OvMatrix *m)
{
    return (uintptr_t)m->data % OV_CHUNK_BYTES == 0 && m->cols % OV_VECTOR == 0 && m->stride % OV_VECTOR == 0;
}

/* Division of numbers below 2^31 by a constant, as a multiplication and a shift. */
typedef struct {
    uint32_t divisor, factor, shift;
} OvDivider;

static inline OvDivider ov_divider(int32_t divisor)
{
    OvDivider d = {(uint32_t)divisor, 0, 0};
    while ((UINT64_C(1) << d.shift) < d.divisor)
        d.shift++;
    d.factor = (uint32_t)((((UINT64_C(1) << d.shift) - d.divisor) << 32) / d.divisor + 1);
    return d;
}

OV_INLINE int32_t ov_divide(int32_t n, OvDivider d)
{
    uint32_t high = (uint32_t)((uint64_t)(uint32_t)n * d.factor >> 32);
    return (int32_t)((high + (uint32_t)n) >> d.shift);
}

/* Where a line's 16-byte chunk lies in a tile. This is Hopper's 128-byte swizzle; it also keeps the eight
 * lines of an ldmatrix in different banks. */
OV_INLINE int32_t ov_swizzle(int32_t line, int32_t chunk)
{
    return line * OV_LINE_BYTES + (chunk ^ (line & 7)) * OV_CHUNK_BYTES;
}

/* A convolution sums over taps x channels, OV_LINE at a step. Returns the first step from `step` on that
 * touches a tap in the bit mask `taps`, or `steps`. */
OV_INLINE int32_t ov_conv_next_step(int32_t step, int32_t steps, uint32_t taps, OvDivider channels)
{
    for (; step < steps; step++) {
        int32_t first = ov_divide(step * OV_LINE, channels);
        int32_t last = ov_divide(step * OV_LINE + OV_LINE - 1, channels);
        if ((taps >> first) & ((2u << (last - first)) - 1))
            return step;
    }
    return steps;
}

/* How many output channels a convolution block takes: as many as `widest` allows, but fewer where that
 * would leave multiprocessors without a block. */
static inline int32_t ov_conv_width(int32_t channels, int64_t tiles, int32_t widest, int32_t processors)
{
    int32_t width = widest;
    while (width > OV_LINE &&
           (channels <= width / 2 || tiles * ov_ceil_div(channels, width) * 2 <= processors))
        width /= 2;
    return width;
}

/* Split-K: a weight gradient has few tiles and a long reduction, so its `steps` are split into parts that are
 * added up afterwards. Returns the steps in a part that minimise the estimated time when `slots` blocks run
 * at once. */
static inline int32_t ov_conv_part_steps(int32_t steps, int64_t tiles, int32_t slots)
{
    enum { BLOCK_COST = 12 /* a block's fixed overhead, in steps */, MOST_PARTS = 128 };
    int64_t best = 1, least = INT64_MAX;
    for (int32_t parts = 1; parts <= steps && parts <= MOST_PARTS; parts++) {
        int64_t each = ov_ceil_div(steps, parts);
        int64_t cost = ov_ceil_div(tiles * parts, slots) * (each + BLOCK_COST);
        if (cost < least) {
            least = cost;
            best = each;
        }
    }
    return (int32_t)best;
}

/* The launch shape of a reduction over rows. A block is `across` x `down` threads; `tiles` blocks cover the
 * columns, and the rows are shared among `parts` blocks, whose results are added up afterwards. */
typedef struct {
    int32_t across, down, tiles, parts;
} OvFold;

/* For `groups` separate sums, each of about `rows` rows of `vectors` vectors. */
static inline OvFold ov_fold(int64_t vectors, int64_t rows, int32_t groups, int32_t processors)
{
    enum { USUAL_DOWN = 16, ROWS_PER_THREAD = 4, BLOCKS_PER_PROCESSOR = 6, MOST_PARTS = 128 };
    const int64_t least_down = ov_clamp(rows / ROWS_PER_THREAD, 1, USUAL_DOWN);
    OvFold fold = {1, OV_BLOCK, 0, 0};
    while (fold.across < vectors && fold.down / 2 >= least_down) {
        fold.across *= 2;
        fold.down /= 2;
    }
    fold.tiles = (int32_t)ov_ceil_div(vectors, fold.across);
    int64_t wanted = (int64_t)processors * BLOCKS_PER_PROCESSOR / ((int64_t)fold.tiles * groups);
    fold.parts = (int32_t)ov_clamp(rows / (fold.down * ROWS_PER_THREAD), 1, ov_clamp(wanted, 1, MOST_PARTS));
    return fold;
}

/* The first of `count` rows that part `part` takes; it ends where the next begins. */
OV_INLINE int32_t ov_part_start(int32_t count, int32_t part, int32_t parts)
{
    return (int32_t)((int64_t)count * part / parts);
}
