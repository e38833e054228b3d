/* The microkernel under convolutions, products and attention. It takes its rows by address, so a sparse
 * convolution multiplies just the pairs that exist, where they lie. */
#pragma once

#include "nn/cpu/ops.h"

#define cpu_pack_rows OV_BUILD_NAME(pack_rows)
#define cpu_pack_columns OV_BUILD_NAME(pack_columns)
#define cpu_to_words OV_BUILD_NAME(to_words)
#define cpu_gain_of OV_BUILD_NAME(gain_of)
#define cpu_column_scales OV_BUILD_NAME(column_scales)
#define cpu_multiply OV_BUILD_NAME(multiply)
#define cpu_table_of OV_BUILD_NAME(table_of)
#define cpu_finish OV_BUILD_NAME(finish)
#define cpu_pack_int8 OV_BUILD_NAME(pack_int8)
#define cpu_product_int8 OV_BUILD_NAME(product_int8)
#define cpu_sum_outer_products OV_BUILD_NAME(sum_outer_products)
#define cpu_winograd_suits OV_BUILD_NAME(winograd_suits)
#define cpu_winograd OV_BUILD_NAME(winograd)
#define cpu_winograd_weight_gradient OV_BUILD_NAME(winograd_weight_gradient)

/* What comes before the name of a VNNI instruction, which has two encodings. */
#ifdef __AVX512F__
#define VNNI ""
#else
#define VNNI "%{vex%} "
#endif

/* One step along a product's depth: a float32, or two bfloat16s or int16s. */
typedef uint32_t Word __attribute__((may_alias));
typedef uint16_t Half __attribute__((may_alias));

typedef enum { FLOAT32, BF16, BF16_EMULATED, INT16, INT16_VNNI } Arithmetic;

INLINE Arithmetic arithmetic_of(const OvCpu *cpu, bool convolution)
{
    if (cpu->table.rounds_products)
        return cpu->has_bf16_dot ? BF16 : BF16_EMULATED;
    if (cpu->table.rounds_convolutions && convolution)
        return cpu->has_vnni ? INT16_VNNI : INT16;
    return FLOAT32;
}

INLINE bool is_int16(Arithmetic arithmetic)
{
    return arithmetic == INT16 || arithmetic == INT16_VNNI;
}

/* In int16 a value is multiplied by a gain and rounded, to INT16_LIMIT at most. So a sum of INT16_DEPTH words
 * fits an int32; it is then multiplied by the operands' steps, which are the gains' inverses. */
#define INT16_LIMIT 2896.0F
enum { INT16_DEPTH = 128, SCALE_ROWS = 2 * INT16_DEPTH };

/* The low 16 bits are the value. A bfloat16's ties round away from zero, which takes a third of the
 * instructions; the NaNs that arithmetic makes survive. */
INLINE uint32_t narrow(float x, Arithmetic arithmetic, float gain)
{
    return is_int16(arithmetic) ? ov_bits_from_float(x * gain + OV_ROUNDER)
                                : (ov_bits_from_float(x) + 0x8000) >> 16;
}

typedef struct {
    float *gains, *steps;
} Scales;

float cpu_gain_of(const float *values, int count);

/* A scale for each column, or `by_chunk` a row of them for every SCALE_ROWS rows, in `buffer`. */
Scales cpu_column_scales(OvCpu *cpu, OvCpuBuffer *buffer, const OvMatrix *m, bool by_chunk);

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
    const float *gains; /* in int16, of each column */
} Panels;

INLINE size_t panels_bytes(int depth, int cols)
{
    return (size_t)depth * (size_t)round_up(cols, LANES) * sizeof(Word);
}

/* Columns `first` (where a panel starts) to first + cols - 1. */
INLINE Panels panels_part(Panels b, int first, int cols)
{
    return (Panels){b.words + (size_t)first * (size_t)b.depth, b.depth, MIN(cols, b.cols - first),
                    b.arithmetic, b.gains ? b.gains + first : NULL};
}

/* Fills b from word `first` of its depth on, with `count` rows of `source`: 0 to count - 1, or those in
 * `index`. */
void cpu_pack_rows(Panels b, int first, const float *source, size_t stride, const int32_t *index, int count);

/* The same from the transpose: row j of `source` has `count` values for column j. */
void cpu_pack_columns(Panels b, int first, const float *source, size_t stride, int count);

/* Rounds neighbouring values into words. */
void cpu_to_words(Word *words, const float *values, int count, Arithmetic arithmetic, float gain);

/* For each of `rows`, c[i][j] = sum over k < depth of a[i][k] b[first + k][j]. The rows of c are written up
 * to a whole vector, and all differ. */
typedef struct {
    int rows;
    float *c;
    const Word *a;
    size_t c_stride, a_stride;
    const int32_t *c_index, *a_index; /* optional: which row is the i-th */
    size_t a_step;                    /* from one word of a's row to the next */
    const float *a_steps;             /* in int16, of each of a's rows; b's are the caller's to apply */
    Panels b;
    int first, depth;
    bool add; /* always, in int16 */
} Block;

void cpu_multiply(const Block *block);

/* The table from outputs to inputs, or the reverse one. Where the sites stay the same it is the first again.
 */
const int32_t *cpu_table_of(OvCpu *cpu, const OvConv *op, bool reverse);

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

INLINE void scale_columns(float *restrict sums, size_t stride, int rows, int cols,
                          const float *restrict steps)
{
    for (int r = 0; r < rows; r++, sums += stride)
        for (int c = 0; c < cols; c++)
            sums[c] *= steps[c];
}

/* Writes sums to c, from [row][col] on, with the op's bias, activation and residual. It spoils them. */
void cpu_finish(const OvProduct *op, int row, int col, float *sums, size_t stride, int rows, int cols);

/* Constant weights, from the table's `pack` or `pack_conv`. The words or bytes follow, and in int16 then the
 * columns' scales. */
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
                            const int32_t *table, int taps, Arithmetic arithmetic);

/* Whether the next two can take the place of a rounded convolution, and are faster. */
bool cpu_winograd_suits(const OvCpu *cpu, const OvConv *op);

/* Convolves x with weights that are packed in float32, tap after tap; `mirrored` takes the taps backwards. */
void cpu_winograd(OvCpu *cpu, const OvGrid *grid, const OvMatrix *y, const OvMatrix *x, Panels weights,
                  bool mirrored);
void cpu_winograd_weight_gradient(OvCpu *cpu, const OvConv *op);
