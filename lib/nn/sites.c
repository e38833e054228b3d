#include "nn/sites.h"

#include "nn/sitekey.h"

#include <stdlib.h>
#include <string.h>

/* Distinct keys, numbered in the order met. GHashTable takes several times as long on a scan's points. */
typedef struct {
    uint64_t *key;
    int32_t *slot; /* a key's number, or -1 */
    int32_t count;
    int bits;
} KeySet;

enum { FIRST_BITS = 12, RADIX_BITS = 8, RADIX = 1 << RADIX_BITS };

static int32_t *set_find(const KeySet *set, uint64_t key)
{
    size_t mask = ((size_t)1 << set->bits) - 1;
    size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - set->bits);

    while (set->slot[at] >= 0 && set->key[set->slot[at]] != key)
        at = (at + 1) & mask;
    return &set->slot[at];
}

/* The slots stay at most a quarter full. */
static void set_resize(KeySet *set, int bits)
{
    size_t slots = (size_t)1 << bits;

    set->bits = bits;
    set->key = g_renew(uint64_t, set->key, slots / 4);
    g_free(set->slot);
    set->slot = memset(g_new(int32_t, slots), -1, slots * sizeof(int32_t));
    for (int32_t i = 0; i < set->count; i++)
        *set_find(set, set->key[i]) = i;
}

static KeySet set_new(void)
{
    KeySet set = {0};

    set_resize(&set, FIRST_BITS);
    return set;
}

static inline int32_t set_add(KeySet *set, uint64_t key)
{
    int32_t *slot = set_find(set, key);

    if (*slot >= 0)
        return *slot;
    *slot = set->count;
    set->key[set->count++] = key;
    if ((size_t)set->count == (size_t)1 << (set->bits - 2))
        set_resize(set, set->bits + 1);
    return set->count - 1;
}

/* Returns the keys' numbers in the keys' order. */
static int32_t *radix_order(const uint64_t *key, int32_t count)
{
    int32_t *order = g_new(int32_t, (size_t)count + 1), *next = g_new(int32_t, (size_t)count + 1);
    uint64_t varying = 0;

    for (int32_t i = 0; i < count; i++) {
        order[i] = i;
        varying |= key[i] ^ key[0];
    }
    for (int shift = 0; shift < 64; shift += RADIX_BITS) {
        if ((varying >> shift) % RADIX == 0)
            continue;
        int32_t start[RADIX + 1] = {0};
        for (int32_t i = 0; i < count; i++)
            start[(key[i] >> shift) % RADIX + 1]++;
        for (int digit = 0; digit < RADIX; digit++)
            start[digit + 1] += start[digit];
        for (int32_t i = 0; i < count; i++)
            next[start[(key[order[i]] >> shift) % RADIX]++] = order[i];
        int32_t *done = next;
        next = order;
        order = done;
    }
    g_free(next);
    return order;
}

/* Uses the set up. `numbers`, which are the set's, become rows. */
static OvSites *sites_from_set(KeySet *set, int scenes, int32_t *numbers, int32_t number_count)
{
    g_autofree int32_t *order = radix_order(set->key, set->count);
    int32_t *row_of_number = set->slot;
    OvSites *sites = g_new(OvSites, 1);

    *sites = (OvSites){.count = set->count,
                       .scenes = scenes,
                       .offsets = g_new0(int32_t, (size_t)scenes + 1),
                       .cell = g_malloc_n((size_t)set->count, sizeof *sites->cell),
                       .key = g_new(uint64_t, (size_t)set->count + 1)};
    for (int32_t i = 0; i < set->count; i++) {
        uint64_t key = sites->key[i] = set->key[order[i]];

        for (int axis = 0; axis < 3; axis++)
            sites->cell[i][axis] = ov_key_coordinate(key, axis);
        sites->offsets[ov_key_scene(key) + 1]++;
        row_of_number[order[i]] = i;
    }
    sites->key[set->count] = UINT64_MAX;
    for (int s = 0; s < scenes; s++)
        sites->offsets[s + 1] += sites->offsets[s];
    for (int32_t i = 0; i < number_count; i++)
        numbers[i] = row_of_number[numbers[i]];
    g_free(set->key);
    g_free(set->slot);
    return sites;
}

OvWindow ov_window(int kernel, int stride, int pad)
{
    return (OvWindow){{kernel, kernel, kernel}, {stride, stride, stride}, {pad, pad, pad}};
}

OvSites *ov_sites_new(const int32_t (*cell)[3], const int32_t *offsets, int scenes, int32_t *row)
{
    KeySet set = set_new();

    g_assert(scenes <= OV_SCENES_LIMIT && offsets[0] == 0);
    for (int s = 0; s < scenes; s++)
        for (int32_t i = offsets[s]; i < offsets[s + 1]; i++) {
            const int32_t *c = cell[i];

            g_assert(labs(c[0]) <= OV_CELL_LIMIT && labs(c[1]) <= OV_CELL_LIMIT &&
                     labs(c[2]) <= OV_CELL_LIMIT);
            int32_t number = set_add(&set, ov_key(s, c[0], c[1], c[2]));
            if (row)
                row[i] = number;
        }
    return sites_from_set(&set, scenes, row, row ? offsets[scenes] : 0);
}

static int32_t floor_divide(int32_t a, int32_t b)
{
    return b == 2 ? a >> 1 : a / b - (a % b < 0);
}

/* Adds the cells from `low` to `high`, inclusive. */
static void set_add_block(KeySet *set, int scene, const int32_t low[3], const int32_t high[3])
{
    for (int32_t z = low[2]; z <= high[2]; z++)
        for (int32_t y = low[1]; y <= high[1]; y++)
            for (int32_t x = low[0]; x <= high[0]; x++)
                set_add(set, ov_key(scene, x, y, z));
}

OvSites *ov_sites_reached(const OvSites *fine, OvWindow window, const int32_t *size)
{
    KeySet set = set_new();

    for (int32_t i = 0; i < fine->count; i++) {
        int32_t low[3], high[3];

        for (int a = 0; a < 3; a++) {
            int32_t shifted = fine->cell[i][a] + window.pad[a];

            low[a] = floor_divide(shifted - window.kernel[a], window.stride[a]) + 1;
            high[a] = floor_divide(shifted, window.stride[a]);
            if (size) {
                low[a] = MAX(low[a], 0);
                high[a] = MIN(high[a], size[a] - 1);
            }
        }
        set_add_block(&set, ov_key_scene(fine->key[i]), low, high);
    }
    return sites_from_set(&set, fine->scenes, NULL, 0);
}

OvSites *ov_sites_parents(const OvSites *fine)
{
    return ov_sites_reached(fine, ov_window(2, 2, 0), NULL);
}

OvSites *ov_sites_children(const OvSites *coarse, OvWindow window)
{
    KeySet set = set_new();

    for (int32_t i = 0; i < coarse->count; i++) {
        int32_t low[3], high[3];

        for (int a = 0; a < 3; a++) {
            int32_t first = coarse->cell[i][a] * window.stride[a] - window.pad[a];

            low[a] = MAX(first, -OV_CELL_LIMIT);
            high[a] = MIN(first + window.kernel[a] - 1, OV_CELL_LIMIT);
        }
        set_add_block(&set, ov_key_scene(coarse->key[i]), low, high);
    }
    return sites_from_set(&set, coarse->scenes, NULL, 0);
}

void ov_sites_match_grid(int32_t *row, const OvSites *from, const int32_t size[3])
{
    size_t cells = (size_t)size[0] * (size_t)size[1] * (size_t)size[2];

    memset(row, -1, cells * (size_t)from->scenes * sizeof *row);
    for (int32_t i = 0; i < from->count; i++) {
        const int32_t *c = from->cell[i];

        if (c[0] >= 0 && c[0] < size[0] && c[1] >= 0 && c[1] < size[1] && c[2] >= 0 && c[2] < size[2])
            row[(((int64_t)ov_key_scene(from->key[i]) * size[2] + c[2]) * size[1] + c[1]) * size[0] + c[0]] =
                i;
    }
}

void ov_sites_free(OvSites *sites)
{
    if (!sites)
        return;
    g_free(sites->offsets);
    g_free(sites->cell);
    g_free(sites->key);
    g_free(sites);
}
