#include "stages/check/check.h"

#include "nn/cases.h"

#include <stdio.h>

/* clang-format off */
#define CUBE {{3, 3, 3}, {1, 1, 1}, {1, 1, 1}}
#define SQUARE(stride) {{3, 3, 1}, {stride, stride, 1}, {1, 1, 0}}
#define GRID(x, y, z) .op = OV_CASE_CONV, .rows = 2 * (x) * (y) * (z), .to = OV_TO_GRID, .size = {x, y, z}

static const OvCase large_cases[] = {
    {"large grid, 3x3x3, 256", GRID(39, 41, 6), .in = 256, .out = 256, .window = CUBE},
    {"large grid, 3x3x1, 128", GRID(40, 40, 15), .in = 128, .out = 128, .window = SQUARE(1)},
    {"large grid, stride 2, 320", GRID(40, 40, 7), .in = 200, .out = 320, .window = SQUARE(2)},
    {"large conv, 24 to 40", OV_CASE_CONV, .rows = 70000, .in = 24, .out = 40, .window = CUBE},
    {"large conv, 96", OV_CASE_CONV, .rows = 30000, .in = 96, .out = 96, .window = CUBE},
    {"large conv, 8 to 200", OV_CASE_CONV, .rows = 30000, .in = 8, .out = 200, .window = CUBE},
    {"large scene norm", OV_CASE_SCENE_NORM, .rows = 40000, .in = 256, .residual = true},
    {"large layer norm", OV_CASE_LAYER_NORM, .rows = 7200, .in = 256, .residual = true},
    {"large linear", OV_CASE_LINEAR, .rows = 7200, .in = 256, .out = 512, .residual = true},
};
/* clang-format on */

void ov_tally_add(OvTally *tally, const char *name, double difference, const GError *failure)
{
    tally->passed += !failure;
    tally->failed += !!failure;
    if (failure)
        printf("FAILED  %s\n", failure->message);
    else
        printf("ok      %-44s %.1e\n", name, difference);
    (void)fflush(stdout);
}

static void check_cases(OvTally *tally, const OvCase *cases, size_t count, OvDevice *device, OvDevice *cpu)
{
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GError) failure = NULL;
        double difference;
        const bool ok = ov_case_check(&cases[i], device, cpu, &difference, &failure);

        ov_tally_add(tally, cases[i].name, difference, ok ? NULL : failure);
    }
}

void ov_check_ops(OvTally *tally, OvDevice *device, OvDevice *cpu)
{
    check_cases(tally, ov_cases, ov_case_count, device, cpu);
    if (device->is_gpu)
        check_cases(tally, large_cases, G_N_ELEMENTS(large_cases), device, cpu);
}
