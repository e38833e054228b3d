/* Devices for inference on any thread. A model's weights are loaded once, on the main device, and all of the
 * pool's devices share them:
 *
 *     model = model_new(ov_device_pool_main(pool));
 *     on any thread:  g_autoptr(OvDeviceLease) lease = ov_device_pool_take(pool, error);
 *                     return lease ? model_run(model, lease->tape, ...) : NULL;
 *
 * In an OpenMP parallel region each thread gets a one-thread CPU device, or waits for one of a few streams on
 * the GPU, so prepare inputs before taking a lease and hold only one. Outside a region the lease is on the
 * main device, which uses all threads. Several models may share a pool. */
#pragma once

#include "nn/open.h"
#include "nn/tape.h"

typedef struct OvDevicePool OvDevicePool;

/* One thread's sole use of a device, until it is released. */
typedef struct {
    OvDevice *device;
    OvTape *tape;      /* for inference; as its last user left it */
    GAsyncQueue *idle; /* where it returns */
} OvDeviceLease;

/* Opens the main device. The others are opened when they are first needed. */
G_GNUC_WARN_UNUSED_RESULT OvDevicePool *ov_device_pool_new(const OvDeviceOptions *options, GError **error);
/* Free the models first. */
void ov_device_pool_free(OvDevicePool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDevicePool, ov_device_pool_free)

OvDevice *ov_device_pool_main(const OvDevicePool *pool);

/* Also fails if the main device has, as when the weights did not fit on it. */
G_GNUC_WARN_UNUSED_RESULT OvDeviceLease *ov_device_pool_take(OvDevicePool *pool, GError **error);
void ov_device_lease_release(OvDeviceLease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDeviceLease, ov_device_lease_release)
