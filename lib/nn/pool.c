#include "nn/pool.h"

#include "base/parallel.h"

#include <omp.h>

/* This many devices on one GPU keep it busy while other threads prepare their inputs. */
enum { GPU_STREAMS = 4 };

struct OvDevicePool {
    OvDeviceOptions options; /* with the main device's kind in place of "auto" */
    OvDeviceLease *leases;   /* (n); the first is the main device's */
    int n;
    GAsyncQueue *idle_main, *idle_others;
};

static bool open_device(OvDeviceLease *lease, const OvDeviceOptions *options, int threads, GError **error)
{
    if (!lease->device && (lease->device = ov_device_open(options, threads, error)))
        lease->tape = ov_tape_new(lease->device, OV_INFERENCE);
    return lease->device != NULL;
}

OvDevicePool *ov_device_pool_new(const OvDeviceOptions *options, GError **error)
{
    OvDeviceLease first = {0};

    if (!open_device(&first, options, ov_threads(), error))
        return NULL;

    const bool gpu = ov_device_is_gpu(first.device);
    OvDevicePool *pool = g_new(OvDevicePool, 1);

    pool->options =
        (OvDeviceOptions){g_strdup(gpu ? "cuda" : "cpu"), g_strdup(options->precision), options->gpu};
    pool->n = 1 + (gpu ? GPU_STREAMS : ov_threads());
    pool->leases = g_new0(OvDeviceLease, (size_t)pool->n);
    pool->leases[0] = first;
    pool->idle_main = g_async_queue_new();
    pool->idle_others = g_async_queue_new();
    for (int i = 0; i < pool->n; i++) {
        pool->leases[i].idle = i == 0 ? pool->idle_main : pool->idle_others;
        ov_device_lease_release(&pool->leases[i]);
    }
    return pool;
}

void ov_device_pool_free(OvDevicePool *pool)
{
    if (!pool)
        return;
    for (int i = pool->n - 1; i >= 0; i--) {
        g_clear_pointer(&pool->leases[i].tape, ov_tape_free);
        ov_device_close(pool->leases[i].device);
    }
    g_async_queue_unref(pool->idle_main);
    g_async_queue_unref(pool->idle_others);
    ov_device_options_clear(&pool->options);
    g_free(pool->leases);
    g_free(pool);
}

OvDevice *ov_device_pool_main(const OvDevicePool *pool)
{
    return pool->leases[0].device;
}

OvDeviceLease *ov_device_pool_take(OvDevicePool *pool, GError **error)
{
    const OvDevice *main_device = ov_device_pool_main(pool);

    if (main_device->failure) {
        ov_fail(error, "%s: %s", main_device->name, main_device->failure);
        return NULL;
    }

    g_autoptr(OvDeviceLease) lease =
        g_async_queue_pop(omp_in_parallel() ? pool->idle_others : pool->idle_main);

    return open_device(lease, &pool->options, 1, error) ? g_steal_pointer(&lease) : NULL;
}

/* To the front, so that a device is opened, and its tape grown, only when all the open ones are in use. */
void ov_device_lease_release(OvDeviceLease *lease)
{
    g_async_queue_push_front(lease->idle, lease);
}
