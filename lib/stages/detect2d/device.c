#include "stages/detect2d/device.h"

#include "base/log.h"

static bool is_automatic(const OvDetect2dOptions *options)
{
    return !options->device.precision || g_str_equal(options->device.precision, "auto");
}

OvDevicePool *ov_detect2d_pool(const OvDetect2dOptions *options, GError **error)
{
    OvDeviceOptions device = options->device;

    if (is_automatic(options) && options->exact)
        device.precision = "float32";
    return ov_device_pool_new(&device, error);
}

bool ov_detect2d_int8(const OvDevicePool *pool, const OvDetect2dOptions *options)
{
    return is_automatic(options) && !options->exact && !ov_device_is_gpu(ov_device_pool_main(pool));
}

static const char *precision(const OvDevicePool *pool, bool int8)
{
    const bool bfloat16 = g_str_equal(ov_device_precision(ov_device_pool_main(pool)), "bfloat16");

    if (!int8)
        return bfloat16 ? "bfloat16" : "float32";
    return bfloat16 ? "int8-bfloat16" : "int8";
}

char *ov_detect2d_arithmetic(const OvDevicePool *pool, bool int8)
{
    return g_strconcat(ov_device_is_gpu(ov_device_pool_main(pool)) ? "gpu-" : "cpu-", precision(pool, int8),
                       NULL);
}

void ov_detect2d_report(const char *model, const OvDevicePool *pool, bool int8, int computed, int cached)
{
    ov_note("%s ran on %d images (%s, %s); %d came from the cache", model, computed,
            ov_device_pool_main(pool)->name, precision(pool, int8), cached);
}
