/* Host memory for what a loader makes and a device then reads, such as tables and features. Once a GPU has
 * been opened it is pinned, so it travels several times faster and while the host goes on. Any thread may use
 * this. */
#pragma once

#include "nn/device.h"

/* Not zeroed. Aborts if there is no memory, as g_malloc() does. */
void *ov_staging_new(size_t bytes);
void ov_staging_free(void *memory);

void ov_staging_pin_for(const OvDevice *gpu);
