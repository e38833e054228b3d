/* Checking a device against the CPU, and timing its ops against its own limits. All of it prints to stdout.
 */
#pragma once

#include "base/error.h"
#include "nn/device.h"

typedef struct {
    int passed, failed;
} OvTally;

/* Prints a check's line, with `failure`'s message if there is one. */
void ov_tally_add(OvTally *tally, const char *name, double difference, const GError *failure);

/* Every op case, then some that are large enough to give each multiprocessor several tiles. `cpu` is in
 * float32. */
void ov_check_ops(OvTally *tally, OvDevice *device, OvDevice *cpu);

/* Compares both presets' outputs and gradients, with random weights, and checks that they are reproducible
 * bit for bit. */
void ov_check_presets(OvTally *tally, OvDevice *device, OvDevice *cpu);

/* Times the models' heaviest ops, and a large GEMM and a large copy as the device's limits. */
OV_CHECKED gboolean ov_time_ops(OvDevice *device, GError **error);
