#include "base/parallel.h"
#include "base/tool.h"
#include "nn/open.h"
#include "stages/check/check.h"

#include <stdio.h>

static gboolean check(const OvDeviceOptions *options, gboolean speed, OvTally *tally, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(OvDevice) device = ov_device_open(options, ov_threads(), error);

    if (!device)
        return FALSE;
    printf("%s (opened in %.2f s)\n", ov_device_describe(device),
           (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC);
    if (speed)
        return ov_time_ops(device, error);

    g_autoptr(OvDevice) cpu =
        ov_device_open(&(OvDeviceOptions){.device = "cpu", .precision = "float32"}, ov_threads(), error);
    if (!cpu)
        return FALSE;
    ov_check_ops(tally, device, cpu);
    ov_check_presets(tally, device, cpu);
    return TRUE;
}

/* Without --precision, the checks run in both and the timings in bfloat16. */
static gboolean run(OvDeviceOptions options, gboolean speed, GError **error)
{
    const gboolean both = !options.precision && !speed;
    OvTally tally = {0};

    options.device = options.device ? options.device : "cuda";
    options.precision = options.precision ? options.precision : "bfloat16";
    if (!check(&options, speed, &tally, error) ||
        (both &&
         !check(&(OvDeviceOptions){.device = options.device, .precision = "float32"}, speed, &tally, error)))
        return FALSE;
    if (!speed)
        printf("%d passed, %d failed\n", tally.passed, tally.failed);
    return tally.failed == 0 ||
           ov_fail(error, "%d of %d checks failed", tally.failed, tally.passed + tally.failed);
}

int main(int argc, char **argv)
{
    g_auto(OvDeviceOptions) options = {0};
    gboolean speed = FALSE;
    const GOptionEntry entries[] = {{"device", 0, 0, G_OPTION_ARG_STRING, &options.device,
                                     "The device to check: cuda, auto or cpu (default cuda)", "NAME"},
                                    {"precision", 0, 0, G_OPTION_ARG_STRING, &options.precision,
                                     "Check only this precision: bfloat16 or float32 (default both)", "TYPE"},
                                    {"speed", 0, 0, G_OPTION_ARG_NONE, &speed,
                                     "Time the heaviest ops against the card's limits instead", NULL},
                                    G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary = "Check every op and both detector presets on the GPU against the CPU.",
                         .options = {entries}};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(run(options, speed, &error), &error);
}
