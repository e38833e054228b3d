/* The microkernel under convolutions, products and attention. It takes its rows by address, so a sparse
 * convolution multiplies just the pairs that exist, where they lie. */
#pragma once

#include "nn/cpu/ops.h"

#define cpu_pack_rows OV_BUILD_NAME(pack_rows)
#define cpu_pack_columns OV_BUILD_NAME(pack_columns)
#define cpu_to_words OV_BUILD_NAME(to_words)
#define cpu_gather_words OV_BUILD_NAME(gather_words)
#define cpu_multiply OV_BUILD_NAME(multiply)
#define cpu_finish OV_BUILD_NAME(finish)
#define cpu_pack_int8 OV_BUILD_NAME(pack_int8)
#define cpu_product_int8 OV_BUILD_NAME(product_int8)
#define cpu_sum_outer_products OV_BUILD_NAME(sum_outer_products)

/* One step along a product's depth: a float32, or two bfloat16s. */
typedef uint32_t Word __attribute__((may_alias));

typedef enum { FLOAT32, BF16, BF16_EMULATED } Arithmetic;

INLINE Arithmetic arithmetic_of(const OvCpu *cpu)
{
    return !cpu->table.rounds_products ? FLOAT32 : cpu->has_bf16_dot ? BF16 : BF16_EMULATED;
}

INLINE int words_for(int count, Arithmetic arithmetic)
{
    return arithmetic == FLOAT32 ? count : pieces(count, 2);
}

/* A product's right side, depth x cols words, cut into panels of PANEL columns that each lie row after row.
 * The last may be narrower, and has zeros up to a whole vector. */
typedef struct {
    Word *words;
    int depth, cols;
    Arithmetic arithmetic;
} Panels;

INLINE size_t panels_bytes(int depth, int cols)
{
    return (size_t)depth * (size_t)round_up(cols, LANES) * sizeof(Word);
}

/* Columns `first` (where a panel starts) to first + cols - 1. */
INLINE Panels panels_part(Panels b, int first, int cols)
{
    return (Panels){b.words + (size_t)first * (size_t)b.depth, b.depth, MIN(cols, b.cols - first),
                    b.arithmetic};
}

/* Fills b from word `first` of its depth on, with `count` rows of `source`: 0 to count - 1, or those in
 * `index`. */
void cpu_pack_rows(Panels b, int first, const float *source, size_t stride, const int32_t *index, int count);

/* The same from the transpose: row j of `source` has `count` values for column j. */
void cpu_pack_columns(Panels b, int first, const float *source, size_t stride, int count);

/* Rounds neighbouring values into words. */
void cpu_to_words(Word *words, const float *values, int count);

/* As pack_rows(), but into plain rows of words: a product's left side, transposed. */
void cpu_gather_words(Word *words, size_t words_stride, const float *source, size_t stride,
                      const int32_t *index, int count, int cols, Arithmetic arithmetic);

/* For each of `rows`, c[i][j] = sum over k < depth of a[i][k] b[first + k][j]. The rows of c are written up
 * to a whole vector, and all differ. */
typedef struct {
    int rows;
    float *c;
    const Word *a;
    size_t c_stride, a_stride;
    const int32_t *c_index, *a_index; /* optional: which row is the i-th */
    size_t a_step;                    /* from one word of a's row to the next */
    Panels b;
    int first, depth;
    bool add;
} Block;

void cpu_multiply(const Block *block);

/* Lists which of a table's first `rows` have an entry at `tap`, and those entries; returns how many. */
INLINE int list_pairs(int32_t *restrict outputs, int32_t *restrict inputs, const int32_t *table, int taps,
                      int tap, int rows)
{
    size_t count = 0;

    table += tap;
    for (int32_t row = 0; row < rows; row++, table += taps) {
        outputs[count] = row;
        inputs[count] = *table;
        count += ~(uint32_t)*table >> 31;
    }
    return (int)count;
}

/* Writes sums to c, from [row][col] on, with the op's bias, activation and residual. It spoils them. */
void cpu_finish(const OvProduct *op, int row, int col, float *sums, size_t stride, int rows, int cols);

/* Constant weights, from the table's `pack`. The words or bytes follow. */
typedef struct {
    _Alignas(64) bool int8;
} Packed;

#ifdef __AVX2__
Packed *cpu_pack_int8(OvCpu *cpu, const OvMatrix *weights);
void cpu_product_int8(OvCpu *cpu, const OvProduct *op);
#endif

/* Sums a' b for a product whose a is transposed, over `table` (a.rows x taps) if there is one. See
 * gradient.c. */
void cpu_sum_outer_products(OvCpu *cpu, const OvMatrix *c, const OvMatrix *a, const OvMatrix *b,
                            const int32_t *table, int taps);
