/* The table of op cases on the CPU: finite differences, every instruction set and precision, any number of
 * threads. */
#include "base/random.h"
#include "bf16_device.h"
#include "nn/cases.h"
#include "nn/open.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static OvTrial *trial_run(const OvCase *c, OvDevice *device)
{
    g_autoptr(GError) error = NULL;
    OvTrial *trial = ov_trial_new(c, device);

    if (!ov_trial_run(trial, &error))
        fail_msg("%s: %s", c->name, error->message);
    return trial;
}

static double loss_along(OvTrial *trial, const OvParam *p, const float *start, const float *direction,
                         float step)
{
    double loss = 0;

    for (int i = 0; i < p->rows * p->cols; i++)
        trial->values[p->offset + i] = start[i] + step * direction[i];
    assert_true(ov_trial_run(trial, NULL));
    memcpy(trial->values + p->offset, start, sizeof(float) * p->rows * p->cols);
    for (int i = 0; i < trial->rows * trial->cols; i++)
        loss += (double)trial->output[i] * trial->seed[i];
    return loss;
}

/* Along a random direction that never opposes the gradient, so that the slope is large beside rounding and
 * kinks. */
static void check_slope(OvTrial *trial, const OvParam *p, const float *gradient)
{
    size_t count = (size_t)p->rows * p->cols;
    g_autofree float *start = g_memdup2(trial->values + p->offset, count * sizeof(float));
    g_autofree float *direction = g_new(float, count);
    OvRandom random = ov_random(1, p->name, 0);
    float step = 1e-3F * p->init.a;
    double expected = 0;

    for (size_t i = 0; i < count; i++) {
        direction[i] = copysignf(ov_random_unit(&random), gradient[i]);
        expected += direction[i] * gradient[i] / 2; /* a trial runs its op twice */
    }

    double found =
        (loss_along(trial, p, start, direction, step) - loss_along(trial, p, start, direction, -step)) /
        (2 * step);
    if (!(fabs(found - expected) <= 5e-3 * fabs(expected) + 1e-3))
        fail_msg("%s: the slope by %s is %g, but its gradient gives %g", trial->c->name, p->name, found,
                 expected);
}

static void gradients_match_finite_differences(void **state)
{
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);

    for (const OvCase *c = ov_cases; c < ov_cases + ov_case_count; c++) {
        if (!ov_case_has_gradients(c))
            continue;
        g_autoptr(OvTrial) trial = trial_run(c, cpu);
        g_autofree float *gradients =
            g_memdup2(trial->gradients, ov_params_size(trial->params) * sizeof(float));

        for (int i = 0; i < ov_params_count(trial->params); i++) {
            const OvParam *p = ov_params_at(trial->params, i);

            if (p->rows > 0)
                check_slope(trial, p, gradients + p->offset);
        }
    }
}

static void check_all(OvDevice *device)
{
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
    g_autoptr(GError) error = NULL;
    double difference;

    for (const OvCase *c = ov_cases; c < ov_cases + ov_case_count; c++)
        if (!ov_case_check(c, device, cpu, &difference, &error))
            fail_msg("%s", error->message);
    ov_device_close(device);
}

static void instruction_sets_agree(void **state)
{
    for (OvIsa isa = OV_ISA_PORTABLE; isa < ov_cpu_best_isa(); isa++)
        check_all(ov_cpu_open(isa, 1, OV_FLOAT32));
}

static void bfloat16_products_agree(void **state)
{
    check_all(ov_cpu_open(ov_cpu_best_isa(), 1, OV_BFLOAT16));
}

static void int16_convolutions_agree(void **state)
{
    for (OvIsa isa = OV_ISA_PORTABLE; isa <= ov_cpu_best_isa(); isa++)
        check_all(ov_cpu_open(isa, 1, OV_INT16));
}

/* Rounding to int16 would be ten times as far off. */
static void large_grids_take_winograds_way(void **state)
{
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
    g_autoptr(OvDevice) rounding = ov_cpu_open(ov_cpu_best_isa(), 1, OV_INT16);
    double difference = 0;

    for (const OvCase *c = ov_cases; c < ov_cases + ov_case_count; c++)
        if (g_str_has_suffix(c->name, "tiled"))
            assert_true(ov_case_check(c, rounding, cpu, &difference, NULL) && difference < 1e-4);
    assert_true(difference > 0);
}

static void bfloat16_storage_agrees(void **state)
{
    check_all(bf16_device_open());
}

static void check_threads(OvPrecision precision)
{
    g_autoptr(OvDevice) one = ov_cpu_open(ov_cpu_best_isa(), 1, precision);
    g_autoptr(OvDevice) many = ov_cpu_open(ov_cpu_best_isa(), 5, precision);

    for (const OvCase *c = ov_cases; c < ov_cases + ov_case_count; c++) {
        g_autoptr(OvTrial) a = trial_run(c, one);
        g_autoptr(OvTrial) b = trial_run(c, many);

        if (ov_trial_difference(a, b) != 0)
            fail_msg("%s", c->name);
    }
}

static void threads_change_no_bit(void **state)
{
    check_threads(OV_FLOAT32);
    check_threads(OV_INT16);
}

static void overrunning_gather(OvDevice *device, const OvGather *op)
{
    plain.gather(device, op);
    ((float *)op->y.data)[op->y.rows * op->y.cols] = 0;
}

static void short_gather(OvDevice *device, const OvGather *op)
{
    OvGather fewer = *op;

    fewer.y.rows--;
    plain.gather(device, &fewer);
}

static void a_faulty_op_is_caught(void **state)
{
    const OvCase c = {.name = "a gather", .op = OV_CASE_GATHER, .rows = 9, .in = 5, .out = 7};
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
    g_autoptr(OvDevice) faulty = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
    g_autoptr(GError) overrun = NULL;
    g_autoptr(GError) unwritten = NULL;
    double difference;

    plain = *cpu;
    faulty->gather = overrunning_gather;
    assert_false(ov_case_check(&c, faulty, cpu, &difference, &overrun));
    assert_non_null(strstr(overrun->message, "past the end"));
    faulty->gather = short_gather;
    assert_false(ov_case_check(&c, faulty, cpu, &difference, &unwritten));
    assert_non_null(strstr(unwritten->message, "differs from the CPU"));
}

/* An argument picks tests by name, with * and ?. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(instruction_sets_agree),
        cmocka_unit_test(bfloat16_products_agree),
        cmocka_unit_test(bfloat16_storage_agrees),
        cmocka_unit_test(int16_convolutions_agree),
        cmocka_unit_test(large_grids_take_winograds_way),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(a_faulty_op_is_caught),
    };

    cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
