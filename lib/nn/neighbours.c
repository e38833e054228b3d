#include "nn/internal.h"
#include "nn/sitekey.h"
#include "nn/staging.h"

enum { MAX_TAPS = 27 };

static int count_taps(OvWindow window)
{
    int taps = window.kernel[0] * window.kernel[1] * window.kernel[2];

    g_assert(taps >= 1 && taps <= MAX_TAPS);
    return taps;
}

/* Each tap t then undoes tap taps - 1 - t. */
static bool is_centred(OvWindow window)
{
    for (int a = 0; a < 3; a++)
        if (window.stride[a] != 1 || window.kernel[a] != 2 * window.pad[a] + 1)
            return false;
    return true;
}

/* Has room for a row more, so that even an empty one has an address and can be sent. */
static size_t table_size(int32_t rows, int taps)
{
    return ((size_t)rows + 1) * (size_t)taps;
}

/* Both sets are sorted and a window's corner rises with its output cell, so each line of taps along x needs
 * only a cursor that moves forward through the inputs. Returns the number of pairs. */
static int64_t fill_table(int32_t *table, const OvSites *in, const OvSites *out, OvWindow window)
{
    const int32_t *stride = window.stride, *pad = window.pad;
    const uint64_t *key = in->key;
    int lines = window.kernel[1] * window.kernel[2];
    int32_t cursor[MAX_TAPS] = {0};
    uint64_t step[MAX_TAPS];
    int64_t pairs = 0;

    for (int line = 0; line < lines; line++)
        step[line] = ov_key_step(0, line % window.kernel[1], line / window.kernel[1]);
    for (int32_t row = 0; row < out->count; row++) {
        const int32_t *c = out->cell[row];
        uint64_t corner = ov_key(ov_key_scene(out->key[row]), (int64_t)c[0] * stride[0] - pad[0],
                                 (int64_t)c[1] * stride[1] - pad[1], (int64_t)c[2] * stride[2] - pad[2]);

        for (int line = 0; line < lines; line++) {
            uint64_t wanted = corner + step[line];
            int32_t at = cursor[line];

            /* Most moves are this short, and cost no wrongly guessed branch. */
            at += key[at] < wanted;
            at += key[at] < wanted;
            while (key[at] < wanted)
                at++;
            cursor[line] = at;
            for (int tx = 0; tx < window.kernel[0]; tx++) {
                int32_t found = key[at] == wanted++;

                *table++ = at | (found - 1);
                at += found;
            }
            pairs += at - cursor[line];
        }
    }
    return pairs;
}

static int32_t *reverse_table(int32_t *reverse, const int32_t *table, int32_t in_rows, int32_t out_rows,
                              int taps)
{
    memset(reverse, -1, (size_t)in_rows * (size_t)taps * sizeof *reverse);
    for (int32_t row = 0; row < out_rows; row++)
        for (int tap = 0; tap < taps; tap++) {
            int64_t in = *table++;
            reverse[(in < 0 ? in_rows : in) * taps + tap] = row;
        }
    return reverse;
}

OvNeighbours *ov_neighbours_new(const OvSites *in, const OvSites *out, OvWindow window)
{
    OvNeighbours *neighbours = g_new(OvNeighbours, 1);
    int taps = count_taps(window);
    bool mirrored = in == out && is_centred(window);
    size_t entries = table_size(out->count, taps);

    *neighbours = (OvNeighbours){.in_rows = in->count, .out_rows = out->count};

    int32_t *table = ov_staging_new((entries + (mirrored ? 0 : table_size(in->count, taps))) * sizeof *table);
    neighbours->pairs = fill_table(table, in, out, window);
    neighbours->links = (OvLinks){.taps = taps, .table = table};
    if (!mirrored)
        neighbours->links.reverse = reverse_table(table + entries, table, in->count, out->count, taps);
    return neighbours;
}

OvNeighbours *ov_neighbours_dense(int scenes, const int32_t in_size[3], OvWindow window, int32_t *out_size)
{
    OvNeighbours *neighbours = g_new(OvNeighbours, 1);
    OvGrid grid = {.scenes = scenes};
    int64_t in_rows = scenes, out_rows = scenes, pairs = scenes;

    for (int a = 0; a < 3; a++) {
        int32_t in = in_size[a], kernel = window.kernel[a], stride = window.stride[a], pad = window.pad[a];
        int32_t out = (in + 2 * pad - kernel) / stride + 1, inside = 0;

        g_assert(in > 0 && in + 2 * pad >= kernel);
        for (int32_t i = 0; i < out * kernel; i++) {
            int32_t at = i / kernel * stride - pad + i % kernel;
            inside += at >= 0 && at < in;
        }
        grid.in[2 - a] = in;
        grid.out[2 - a] = out;
        grid.kernel[2 - a] = kernel;
        grid.stride[2 - a] = stride;
        grid.pad[2 - a] = pad;
        in_rows *= in;
        out_rows *= out;
        pairs *= inside;
        if (out_size)
            out_size[a] = out;
    }
    g_assert(scenes > 0 && MAX(in_rows, out_rows) <= INT32_MAX);
    *neighbours = (OvNeighbours){(int32_t)in_rows, (int32_t)out_rows, pairs,
                                 .links = {.taps = count_taps(window), .grid = grid}};
    return neighbours;
}

int64_t ov_neighbours_pairs(const OvNeighbours *neighbours)
{
    return neighbours->pairs;
}

void ov_neighbours_free(OvNeighbours *neighbours)
{
    if (!neighbours)
        return;
    ov_staging_free((void *)neighbours->links.table); /* and the reverse, which follows it */
    g_free(neighbours);
}
