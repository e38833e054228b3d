#include "nn/open.h"

#include "base/identity.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/tool.h"
#include "nn/cases.h"
#include "nn/cpu/device.h"
#include "nn/staging.h"

#include <dlfcn.h>

#define NVIDIA_LIBRARY "libcuda.so.1"
#define NVIDIA_DRIVER "/dev/nvidiactl" /* where this exists, a user expects the GPU to be used */

enum { AUTO, ON_CPU, ON_CUDA };
static const char *const PRECISIONS[] = {"float32", "bfloat16", "int16", "auto", NULL};
enum { AUTO_PRECISION = OV_INT16 + 1 };

static bool parse(int *device, int *precision, const OvDeviceOptions *options, GError **error)
{
    static const char *const devices[] = {"auto", "cpu", "cuda", NULL};
    const char *limit = g_getenv(OV_ISA_VARIABLE);
    int isa;

    return (!limit || !*limit || ov_option_choice(&isa, OV_ISA_VARIABLE, limit, OV_ISA_NAMES, error)) &&
           ov_option_choice(device, "--device", options->device ? options->device : "auto", devices, error) &&
           ov_option_choice(precision, "--precision", options->precision ? options->precision : "auto",
                            PRECISIONS, error);
}

bool ov_device_options_check(const OvDeviceOptions *options, GError **error)
{
    int device, precision;

    return parse(&device, &precision, options, error);
}

void ov_device_options_clear(OvDeviceOptions *options)
{
    g_clear_pointer(&options->device, g_free);
    g_clear_pointer(&options->precision, g_free);
}

/* The module stays loaded: the CUDA runtime leaves threads and exit handlers in it. */
static OvDevice *open_gpu(int index, GError **error)
{
    g_autofree char *path = ov_prefix_path("lib/" OV_CUDA_MODULE);

    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        ov_fail(error, "this build has no CUDA module (%s); make builds it where it finds nvcc", path);
        return NULL;
    }

    /* The module's own libraries take a tenth of a second to load. */
    if (!dlopen(NVIDIA_LIBRARY, RTLD_LAZY | RTLD_LOCAL)) {
        ov_fail(error, "no usable GPU: no NVIDIA driver is installed (%s)", dlerror());
        return NULL;
    }

    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    OvCudaOpen *open_cuda = module ? (OvCudaOpen *)dlsym(module, OV_CUDA_OPEN) : NULL;
    const char *why = open_cuda ? NULL : dlerror();
    OvDevice *gpu = open_cuda ? open_cuda(OV_DEVICE_VERSION, index, &why) : NULL;

    if (!gpu)
        ov_fail(error, "no usable GPU: %s", why);
    return gpu;
}

static bool passes_quick_cases(OvDevice *gpu, GError **error)
{
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
    double difference;

    for (size_t i = 0; i < ov_case_count; i++)
        if (ov_cases[i].quick && !ov_case_check(&ov_cases[i], gpu, cpu, &difference, error))
            return false;
    return true;
}

static OvDevice *named(OvDevice *device)
{
    g_snprintf(device->description, sizeof device->description, "%s, %s", device->name,
               ov_device_precision(device));
    return device;
}

OvDevice *ov_device_open(const OvDeviceOptions *options, int threads, GError **error)
{
    g_autoptr(GError) why = NULL;
    int wanted, precision;

    if (!parse(&wanted, &precision, options, error) || !ov_threads_start(error))
        return NULL;

    if (wanted == ON_CUDA && precision == OV_INT16) {
        ov_misuse(error, "--precision int16 is for the CPU; a GPU has float32 and bfloat16");
        return NULL;
    }

    g_autoptr(OvDevice) gpu = wanted == ON_CPU || precision == OV_INT16 ? NULL : open_gpu(options->gpu, &why);
    if (gpu) {
        gpu->dtype = precision == OV_FLOAT32 ? OV_F32 : OV_BF16;
        if (wanted == ON_CUDA || passes_quick_cases(gpu, &why)) {
            ov_staging_pin_for(gpu);
            return named(g_steal_pointer(&gpu));
        }
        ov_warn("using the CPU, as the GPU failed its check: %s", why->message);
    } else if (wanted == ON_CUDA) {
        g_propagate_prefixed_error(error, g_steal_pointer(&why), "--device cuda: ");
        return NULL;
    } else if (why && g_file_test(NVIDIA_DRIVER, G_FILE_TEST_EXISTS)) {
        ov_note("using the CPU: %s", why->message);
    }

    OvIsa isa = ov_cpu_best_isa();
    return named(ov_cpu_open(
        isa, threads, precision == AUTO_PRECISION ? ov_cpu_best_precision(isa) : (OvPrecision)precision));
}

void ov_device_close(OvDevice *device)
{
    if (device)
        device->close(device);
}

const char *ov_device_describe(const OvDevice *device)
{
    return device->description;
}

const char *ov_device_precision(const OvDevice *device)
{
    bool bfloat16 = device->dtype == OV_BF16 || device->rounds_products;

    return PRECISIONS[bfloat16 ? OV_BFLOAT16 : device->rounds_convolutions ? OV_INT16 : OV_FLOAT32];
}

bool ov_device_is_gpu(const OvDevice *device)
{
    return device->is_gpu;
}
