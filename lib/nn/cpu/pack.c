/* Laying operands out for the microkernel. */
#include "nn/cpu/kernel.h"

/* Ties round away from zero, which takes a third of the instructions. The NaNs that arithmetic makes survive.
 */
INLINE Word word_of(float low, float high)
{
    return (ov_bits_from_float(low) + 0x8000) >> 16 | ((ov_bits_from_float(high) + 0x8000) & 0xffff0000u);
}

void cpu_to_words(Word *restrict words, const float *restrict values, int count)
{
    for (int i = 0; i < count / 2; i++)
        words[i] = word_of(values[2 * i], values[2 * i + 1]);
    if (count % 2)
        words[count / 2] = word_of(values[count - 1], 0);
}

INLINE void fill_words(Word *restrict words, const float *first, const float *second, int count,
                       Arithmetic arithmetic)
{
    if (arithmetic == FLOAT32) {
        int i = 0;

        /* The empty statement keeps the compiler from calling memcpy(), which is slower on rows this short.
         */
        for (; i + LANES <= count; i += LANES) {
            *(Words *)(words + i) = *(const Words *)(first + i);
            __asm__("");
        }
        if (i < count)
            memcpy(words + i, first + i, (size_t)(count - i) * sizeof *words);
    } else if (second) {
        for (int i = 0; i < count; i++)
            words[i] = word_of(first[i], second[i]);
    } else {
        for (int i = 0; i < count; i++)
            words[i] = word_of(first[i], 0);
    }
}

INLINE void pack_rows_in(Panels b, int first, const float *source, size_t stride, const int32_t *index,
                         int count, Arithmetic arithmetic)
{
    int per_word = arithmetic == FLOAT32 ? 1 : 2, whole = b.cols / PANEL * PANEL;
    int rest = b.cols - whole, rest_width = round_up(rest, LANES);

    for (int r = 0, k = first; r < count; r += per_word, k++) {
        const float *row = source + (size_t)(index ? index[r] : r) * stride, *next = NULL;

        if (per_word == 2 && r + 1 < count)
            next = source + (size_t)(index ? index[r + 1] : r + 1) * stride;
        for (int col = 0; col < whole; col += PANEL)
            fill_words(b.words + (size_t)col * (size_t)b.depth + k * PANEL, row + col,
                       next ? next + col : NULL, PANEL, arithmetic);
        if (rest > 0) {
            Word *words = b.words + (size_t)whole * (size_t)b.depth + k * rest_width;

            *(Words *)(words + rest_width - LANES) = (Words){0};
            fill_words(words, row + whole, next ? next + whole : NULL, rest, arithmetic);
        }
    }
}

void cpu_pack_rows(Panels b, int first, const float *source, size_t stride, const int32_t *index, int count)
{
    if (b.arithmetic == FLOAT32)
        pack_rows_in(b, first, source, stride, index, count, FLOAT32);
    else
        pack_rows_in(b, first, source, stride, index, count, BF16);
}

void cpu_gather_words(Word *words, size_t words_stride, const float *source, size_t stride,
                      const int32_t *index, int count, int cols, Arithmetic arithmetic)
{
    if (arithmetic == FLOAT32) {
        for (int r = 0; r < count; r++, words += words_stride)
            fill_words(words, source + (size_t)index[r] * stride, NULL, cols, FLOAT32);
        return;
    }
    for (int r = 0; r < count; r += 2, words += words_stride)
        fill_words(words, source + (size_t)index[r] * stride,
                   r + 1 < count ? source + (size_t)index[r + 1] * stride : NULL, cols, BF16);
}

typedef uint32_t Quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Four rows of `count` words become four columns. */
static void transpose_four(Word *to, int width, const Word *const rows[4], int count)
{
    const Word *r0 = rows[0], *r1 = rows[1], *r2 = rows[2], *r3 = rows[3];
    int k = 0;

    for (; k + 4 <= count; k += 4, to += 4 * width) {
        Quad a = *(const Quad *)(r0 + k), b = *(const Quad *)(r1 + k);
        Quad c = *(const Quad *)(r2 + k), d = *(const Quad *)(r3 + k);
        Quad ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
        Quad cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};

        *(Quad *)to = (Quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
        *(Quad *)(to + width) = (Quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
        *(Quad *)(to + 2 * width) = (Quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
        *(Quad *)(to + 3 * width) = (Quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
    }
    for (; k < count; k++, to += width)
        *(Quad *)to = (Quad){r0[k], r1[k], r2[k], r3[k]};
}

enum {
    CHUNK = 128
}; /* values of each row at a time, so that the panel's lines are filled while in the cache */

static void pack_panel_chunk(Word *to, Panels panel, const float *source, size_t stride, int count)
{
    static const Word zeros[CHUNK];
    int width = round_up(panel.cols, LANES);
    Word rounded[4][CHUNK / 2];

    for (int col = 0; col < width; col += 4) {
        const Word *rows[4];

        for (int i = 0; i < 4; i++) {
            const float *row = col + i < panel.cols ? source + (size_t)(col + i) * stride : NULL;

            rows[i] = row ? (const Word *)row : zeros;
            if (row && panel.arithmetic != FLOAT32) {
                cpu_to_words(rounded[i], row, count);
                rows[i] = rounded[i];
            }
        }
        transpose_four(to + col, width, rows, words_for(count, panel.arithmetic));
    }
}

void cpu_pack_columns(Panels b, int first, const float *source, size_t stride, int count)
{
    for (int col = 0; col < b.cols; col += PANEL) {
        Panels panel = panels_part(b, col, PANEL);

        for (int k = 0; k < count; k += CHUNK)
            pack_panel_chunk(panel.words + (first + words_for(k, b.arithmetic)) * round_up(panel.cols, LANES),
                             panel, source + (size_t)col * stride + k, stride, MIN(CHUNK, count - k));
    }
}
