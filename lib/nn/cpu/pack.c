/* Laying operands out for the microkernel. */
#include "nn/cpu/kernel.h"

void cpu_to_words(Word *restrict words, const float *restrict values, int count, Arithmetic arithmetic,
                  float gain)
{
    Half *halves = (Half *)words;

    if (is_int16(arithmetic))
        for (int i = 0; i < count; i++)
            halves[i] = (Half)narrow(values[i], INT16, gain);
    else
        for (int i = 0; i < count; i++)
            halves[i] = (Half)narrow(values[i], BF16, 1);
    if (count % 2)
        halves[count] = 0;
}

/* One word's worth of rows: one, or two, of which the second may be missing. */
typedef struct {
    const float *low, *high;
    uint32_t high_mask;
} Pair;

INLINE Pair pair_at(const float *source, size_t stride, const int32_t *index, int r, int count)
{
    int next = MIN(r + 1, count - 1);

    return (Pair){source + (size_t)(index ? index[r] : r) * stride,
                  source + (size_t)(index ? index[next] : next) * stride, next > r ? UINT32_MAX : 0};
}

INLINE Word word_at(Pair rows, int col, Arithmetic arithmetic, const float *gains)
{
    float gain = is_int16(arithmetic) ? gains[col] : 1;

    if (arithmetic == FLOAT32)
        return ov_bits_from_float(rows.low[col]);
    return (narrow(rows.low[col], arithmetic, gain) & 0xffff) |
           (narrow(rows.high[col], arithmetic, gain) << 16 & rows.high_mask);
}

INLINE void fill_words(Word *restrict words, Pair rows, int col, int count, Arithmetic arithmetic,
                       const float *gains)
{
    int i = 0;

    /* The empty statement keeps the compiler from calling memcpy(), which is slower on rows this short. */
    for (; i + LANES <= count; i += LANES) {
#pragma omp simd
        for (int lane = i; lane < i + LANES; lane++)
            words[lane] = word_at(rows, col + lane, arithmetic, gains);
        __asm__("");
    }
    for (; i < count; i++) {
        words[i] = word_at(rows, col + i, arithmetic, gains);
        __asm__("");
    }
}

INLINE void pack_rows_in(Panels b, int first, const float *source, size_t stride, const int32_t *index,
                         int count, Arithmetic arithmetic)
{
    int whole = b.cols / PANEL * PANEL, rest = b.cols - whole, rest_width = round_up(rest, LANES);

    for (int r = 0, k = first; r < count; r += arithmetic == FLOAT32 ? 1 : 2, k++) {
        Pair rows = pair_at(source, stride, index, r, count);

        for (int col = 0; col < whole; col += PANEL)
            fill_words(b.words + (size_t)col * (size_t)b.depth + k * PANEL, rows, col, PANEL, arithmetic,
                       b.gains);
        if (rest > 0) {
            Word *words = b.words + (size_t)whole * (size_t)b.depth + k * rest_width;

            *(Words *)(words + rest_width - LANES) = (Words){0};
            fill_words(words, rows, whole, rest, arithmetic, b.gains);
        }
    }
}

void cpu_pack_rows(Panels b, int first, const float *source, size_t stride, const int32_t *index, int count)
{
    if (b.arithmetic == FLOAT32)
        pack_rows_in(b, first, source, stride, index, count, FLOAT32);
    else if (is_int16(b.arithmetic))
        pack_rows_in(b, first, source, stride, index, count, INT16);
    else
        pack_rows_in(b, first, source, stride, index, count, BF16);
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
                cpu_to_words(rounded[i], row, count, panel.arithmetic,
                             panel.gains ? panel.gains[col + i] : 1);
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
