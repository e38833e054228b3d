/* Choosing and opening a device. */
#pragma once

#include "nn/device.h"

#include <glib.h>
#include <stdbool.h>

/* NULL stands for "auto". */
typedef struct {
    char *device;    /* auto, cpu or cuda */
    char *precision; /* auto, float32, bfloat16 or int16 */
    int gpu;         /* which of those that are visible, going round if there are fewer */
} OvDeviceOptions;

/* The two entries, for a tool's table of options. */
/* clang-format off */
#define OV_DEVICE_OPTION_ENTRIES(options)                                                                    \
    {"device", 0, 0, G_OPTION_ARG_STRING, &(options)->device,                                                \
     "Run on this: auto (a GPU if one passes its check, or else the CPU), cpu or cuda (default auto)",       \
     "NAME"},                                                                                                \
    {"precision", 0, 0, G_OPTION_ARG_STRING, &(options)->precision,                                          \
     "Multiply in this: auto (the fastest here), float32, bfloat16, or int16 for a CPU's convolutions "      \
     "(default auto)", "TYPE"}
/* clang-format on */

/* Fails, as misuse, on an unknown name. */
G_GNUC_WARN_UNUSED_RESULT bool ov_device_options_check(const OvDeviceOptions *options, GError **error);
void ov_device_options_clear(OvDeviceOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvDeviceOptions, ov_device_options_clear)

/* Returns NULL, with one line on why, if a GPU was asked for and cannot be used. The CPU works with `threads`
 * threads, and its results do not depend on how many. Several CPU devices may be open, one for each thread of
 * the caller's, and share parameters and frozen weights for inference. */
G_GNUC_WARN_UNUSED_RESULT OvDevice *ov_device_open(const OvDeviceOptions *options, int threads,
                                                   GError **error);
void ov_device_close(OvDevice *device);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDevice, ov_device_close)

/* For the log, such as "CPU (AVX2, 2 threads), float32". */
const char *ov_device_describe(const OvDevice *device);
/* What products round their operands to: "float32", "bfloat16" or "int16". */
const char *ov_device_precision(const OvDevice *device);
bool ov_device_is_gpu(const OvDevice *device);
