/* The device and the arithmetic that the options ask for. */
#pragma once

#include "nn/pool.h"
#include "stages/detect2d/options.h"

OV_CHECKED OvDevicePool *ov_detect2d_pool(const OvDetect2dOptions *options, GError **error);

/* Whether a model that is known to keep its accuracy in int8 should use it. */
bool ov_detect2d_int8(const OvDevicePool *pool, const OvDetect2dOptions *options);

/* For a cache's name: "cpu-int8", "gpu-bfloat16" and so on. Free it with g_free(). */
char *ov_detect2d_arithmetic(const OvDevicePool *pool, bool int8);

/* Says how many images a model ran on, and where. */
void ov_detect2d_report(const char *model, const OvDevicePool *pool, bool int8, int computed, int cached);
