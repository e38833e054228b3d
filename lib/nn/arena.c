#include "nn/arena.h"

#include <glib.h>

enum { ALIGNMENT = 256, DEVICE_BLOCK = 64 << 20, HOST_BLOCK = 8 << 20 };

typedef struct {
    char *start;
    size_t bytes;
} Span;

struct OvArena {
    OvDevice *device;
    bool host;
    GArray *blocks; /* of Span */
    GArray *gaps;   /* of Span, by address. A block's last bytes are never a gap, so gaps never join across
                       blocks */
    size_t held, taken, peak;
};

OvArena *ov_arena_new(OvDevice *device, bool host)
{
    OvArena *arena = g_new(OvArena, 1);

    *arena = (OvArena){.device = device,
                       .host = host,
                       .blocks = g_array_new(FALSE, FALSE, sizeof(Span)),
                       .gaps = g_array_new(FALSE, FALSE, sizeof(Span))};
    return arena;
}

void ov_arena_free(OvArena *arena)
{
    OvDevice *device = arena->device;

    for (guint i = 0; i < arena->blocks->len; i++)
        (arena->host ? device->host_free : device->free)(device, g_array_index(arena->blocks, Span, i).start);
    g_array_unref(arena->blocks);
    g_array_unref(arena->gaps);
    g_free(arena);
}

static size_t padded(size_t bytes)
{
    return (MAX(bytes, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void add_gap(GArray *gaps, Span gap)
{
    Span *all = (Span *)gaps->data;
    guint at = 0;

    while (at < gaps->len && (uintptr_t)all[at].start < (uintptr_t)gap.start)
        at++;
    if (at < gaps->len && gap.start + gap.bytes == all[at].start) {
        gap.bytes += all[at].bytes;
        g_array_remove_index(gaps, at);
    }
    if (at > 0 && all[at - 1].start + all[at - 1].bytes == gap.start)
        all[at - 1].bytes += gap.bytes;
    else
        g_array_insert_val(gaps, at, gap);
}

/* Grows by a quarter, or when memory is short by no more than is needed. */
static bool grow(OvArena *arena, size_t bytes)
{
    OvDevice *device = arena->device;
    size_t generous = MAX(arena->held / 4, arena->host ? HOST_BLOCK : DEVICE_BLOCK);
    const size_t sizes[] = {padded(MAX(bytes, generous)), bytes};

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        Span block = {(arena->host ? device->host_alloc : device->alloc)(device, sizes[i] + ALIGNMENT),
                      sizes[i]};

        if (block.start) {
            g_array_append_val(arena->blocks, block);
            add_gap(arena->gaps, block);
            arena->held += block.bytes;
            return true;
        }
    }
    return false;
}

void *ov_arena_take(OvArena *arena, size_t bytes)
{
    bytes = padded(bytes);
    do {
        for (guint i = 0; i < arena->gaps->len; i++) {
            Span *gap = &g_array_index(arena->gaps, Span, i);
            char *start = gap->start;

            if (gap->bytes < bytes)
                continue;
            *gap = (Span){start + bytes, gap->bytes - bytes};
            if (gap->bytes == 0)
                g_array_remove_index(arena->gaps, i);
            arena->taken += bytes;
            arena->peak = MAX(arena->peak, arena->taken);
            return start;
        }
    } while (grow(arena, bytes));
    return NULL;
}

void ov_arena_give_back(OvArena *arena, void *memory, size_t bytes)
{
    arena->taken -= padded(bytes);
    add_gap(arena->gaps, (Span){memory, padded(bytes)});
}

void ov_arena_reset(OvArena *arena)
{
    arena->taken = 0;
    g_array_set_size(arena->gaps, 0);
    for (guint i = 0; i < arena->blocks->len; i++)
        add_gap(arena->gaps, g_array_index(arena->blocks, Span, i));
}

size_t ov_arena_peak(const OvArena *arena)
{
    return arena->peak;
}
