#include "nn/cpu/kernel.h"

typedef int32_t Ints __attribute__((vector_size(4 * LANES)));

/* In int16 the sums are integers. Assembly keeps the rest of a build running on a CPU that lacks an
 * instruction. */
INLINE Floats multiply_add(Floats sum, Floats a, Floats b, Arithmetic arithmetic,
                           bool last_of_a G_GNUC_UNUSED)
{
    if (arithmetic == FLOAT32)
        return sum + a * b;
#ifdef __AVX512F__
    if (arithmetic == BF16) {
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
#endif
#ifdef __AVX2__
    if (arithmetic == INT16_VNNI) {
        __asm__(VNNI "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
    if (arithmetic == INT16 && last_of_a) { /* spares a register, of which there are only just enough */
        __asm__("vpmaddwd %2, %1, %1; vpaddd %1, %0, %0" : "+v"(sum), "+v"(a) : "v"(b));
        return sum;
    }
    if (arithmetic == INT16) {
        Floats products;

        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
        return sum;
    }
#endif
    if (arithmetic == INT16)
        return (Floats)((Ints)sum + ((Ints)a >> 16) * ((Ints)b >> 16) +
                        ((Ints)((Words)a << 16) >> 16) * ((Ints)((Words)b << 16) >> 16));
    sum += (Floats)((Words)a & 0xffff0000u) * (Floats)((Words)b & 0xffff0000u);
    return sum + (Floats)((Words)a << 16) * (Floats)((Words)b << 16);
}

/* The rows that one call of the microkernel works on. */
typedef struct {
    const Word *a[KERNEL_ROWS];
    float *c[KERNEL_ROWS];
    volatile float step[KERNEL_ROWS]; /* read when needed, so that it takes no register from the sums */
} Rows;

/* The last three arguments are constants wherever this is inlined. */
INLINE void microkernel(const Block *block, const Rows *at, int col, int rows, int vectors,
                        Arithmetic arithmetic)
{
    const Floats *b =
        (const Floats *)(block->b.words + (size_t)col * (size_t)block->b.depth) + block->first * vectors;
    size_t step = block->a_step, end = (size_t)block->depth * step;
    Floats sums[KERNEL_ROWS][KERNEL_VECTORS];

#pragma GCC unroll 6
    for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            sums[i][v] = !is_int16(arithmetic) && block->add ? ((Floats *)(at->c[i] + col))[v] : (Floats){0};
    for (size_t k = 0; k < end; k += step, b += vectors) {
#pragma GCC unroll 6
        for (int i = 0; i < rows; i++) {
            Floats x = (Floats)(at->a[i][k] + (Words){0});

#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sums[i][v] = multiply_add(sums[i][v], x, b[v], arithmetic, v == vectors - 1);
#ifdef __aarch64__
            __asm__(""); /* or GCC loads for all rows at once, and runs out of registers */
#endif
        }
    }
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            Floats *c = (Floats *)(at->c[i] + col) + v;

            if (is_int16(arithmetic))
                *c += __builtin_convertvector((Ints)sums[i][v], Floats) * at->step[i];
            else
                *c = sums[i][v];
        }
}

/* A few rows of a stay in the first cache while the panels stream past. */
INLINE void multiply_rows(const Block *block, int first, int rows, Arithmetic arithmetic)
{
    int cols = round_up(block->b.cols, LANES), col = 0;
    Rows at;

#pragma GCC unroll 6
    for (int i = 0; i < rows; i++) {
        size_t a_row = (size_t)(block->a_index ? block->a_index[first + i] : first + i);

        at.a[i] = block->a + a_row * block->a_stride;
        at.c[i] =
            block->c + (size_t)(block->c_index ? block->c_index[first + i] : first + i) * block->c_stride;
        if (is_int16(arithmetic))
            at.step[i] = block->a_steps[a_row];
    }
    for (; col + PANEL <= cols; col += PANEL)
        microkernel(block, &at, col, rows, KERNEL_VECTORS, arithmetic);
#pragma GCC unroll 4
    for (int vectors = 1; vectors < KERNEL_VECTORS; vectors++)
        if (cols - col == vectors * LANES)
            microkernel(block, &at, col, rows, vectors, arithmetic);
}

INLINE void multiply_in(const Block *shared, Arithmetic arithmetic)
{
    const Block block = *shared; /* which no store to c can then change */
    int first = 0;

    /* Sums for two rows are too few to keep the CPU busy, so eight rows go as four and four. */
    for (; block.rows - first > 8 || block.rows - first == 6; first += 6)
        multiply_rows(&block, first, 6, arithmetic);
    for (; block.rows - first >= 4; first += 4)
        multiply_rows(&block, first, 4, arithmetic);
    if (block.rows - first == 3)
        multiply_rows(&block, first, 3, arithmetic);
    else
        for (; first < block.rows; first++)
            multiply_rows(&block, first, 1, arithmetic);
}

void cpu_multiply(const Block *block)
{
    switch (block->b.arithmetic) {
    case FLOAT32:
        multiply_in(block, FLOAT32);
        break;
#ifdef __AVX512F__
    case BF16:
        multiply_in(block, BF16);
        break;
#endif
#ifdef __AVX2__
    case INT16_VNNI:
        multiply_in(block, INT16_VNNI);
        break;
#endif
    case INT16:
        multiply_in(block, INT16);
        break;
    default:
        for (int row = 0; row < block->rows; row++)
            multiply_rows(block, row, 1, BF16_EMULATED);
    }
}

void cpu_finish(const OvProduct *op, int row, int col, float *sums, size_t stride, int rows, int cols)
{
    for (int r = row; r < row + rows; r++, sums += stride) {
        if (op->bias)
            put(sums, op->bias + col, cols, true);
        if (op->act != OV_ACT_NONE)
            cpu_activate(sums, cols, op->act);
        if (op->residual.data)
            put(sums, row_of(&op->residual, r) + col, cols, true);
        put(row_of(&op->c, r) + col, sums, cols, op->c.add);
    }
}
