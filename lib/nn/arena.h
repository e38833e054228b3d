/* Memory handed out from a few large blocks of a device's, which are slow to get. */
#pragma once

#include "nn/device.h"

typedef struct OvArena OvArena;

/* Of the device's own memory, or of the host memory that it copies from fastest. */
OvArena *ov_arena_new(OvDevice *device, bool host);
void ov_arena_free(OvArena *arena);

/* Never NULL, even for no bytes, unless memory has run out. The lowest place that fits is taken, which is
 * likely to be in the cache still. */
void *ov_arena_take(OvArena *arena, size_t bytes);
void ov_arena_give_back(OvArena *arena, void *memory, size_t bytes);
void ov_arena_reset(OvArena *arena);

/* The most bytes that were ever taken at once. */
size_t ov_arena_peak(const OvArena *arena);
