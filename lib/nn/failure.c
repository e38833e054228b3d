/* Failures of a device. They are kept until the next sync, so that models need not check each op. */
#include "base/error.h"
#include "nn/internal.h"

void ov_device_out_of_memory(OvDevice *device)
{
    device->failure = "out of memory; try a smaller batch or model";
}

void *ov_device_zeros(OvDevice *device, size_t bytes)
{
    void *memory = device->alloc(device, MAX(bytes, 1));

    if (!memory)
        ov_device_out_of_memory(device);
    if (bytes > 0)
        OV_RUN(device, zero, memory, bytes);
    return memory;
}

bool ov_device_sync(OvDevice *device, GError **error)
{
    const char *failure = device->sync(device);

    if (!device->failure)
        device->failure = failure;
    return !device->failure || ov_fail(error, "%s: %s", device->name, device->failure);
}
