#include "nn/staging.h"

#include <glib.h>

/* The first bytes of a block say whether it is pinned. */
enum { HEADER_BYTES = 64 };

static void *(*_Atomic pin)(OvDevice *device, size_t bytes);
static void (*_Atomic unpin)(OvDevice *device, void *memory);

void ov_staging_pin_for(const OvDevice *gpu)
{
    unpin = gpu->host_free;
    pin = gpu->host_alloc;
}

void *ov_staging_new(size_t bytes)
{
    char *pinned = pin ? pin(NULL, HEADER_BYTES + bytes) : NULL;
    char *block = pinned ? pinned : g_malloc(HEADER_BYTES + bytes);

    block[0] = (char)(pinned != NULL);
    return block + HEADER_BYTES;
}

void ov_staging_free(void *memory)
{
    char *block = memory ? (char *)memory - HEADER_BYTES : NULL;

    if (block && block[0])
        unpin(NULL, block);
    else
        g_free(block);
}
