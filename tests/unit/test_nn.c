/* What the op cases do not reach: site sets, the tape's memory, failures, products in bytes and opening a
 * device. */
#include "base/error.h"
#include "base/random.h"
#include "nn/cases.h"
#include "nn/cpu/device.h"
#include "nn/each.h"
#include "nn/open.h"
#include "nn/ops.h"
#include "nn/optimiser.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static OvDevice *open_cpu(void)
{
    return ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
}

static float *numbers(size_t count, const char *name)
{
    OvRandom random = ov_random(0, name, 0);
    float *values = g_new(float, count);

    for (size_t i = 0; i < count; i++)
        values[i] = ov_random_normal(&random);
    return values;
}

static float *fetch(OvTape *tape, const OvTensor *x)
{
    float *values = g_new(float, (size_t)ov_rows(x) * ov_cols(x));

    ov_download(tape, x, values);
    assert_true(ov_tape_sync(tape, NULL));
    return values;
}

static void sites_are_the_distinct_cells_in_order(void **state)
{
    enum { POINTS = 30000 };
    static int32_t cell[POINTS][3], row[POINTS];
    const int32_t offsets[] = {0, 0, 20000, POINTS};
    OvRandom random = ov_random(0, "cells", 0);

    for (int i = 0; i < POINTS; i++)
        for (int a = 0; a < 3; a++)
            cell[i][a] = i % 97 ? (int32_t)ov_random_below(&random, 30) - 15
                                : (ov_random_below(&random, 2) ? OV_CELL_LIMIT : -OV_CELL_LIMIT);

    g_autoptr(OvSites) sites = ov_sites_new((const int32_t(*)[3])cell, offsets, 3, row);
    g_autofree bool *used = g_new0(bool, sites->count);
    for (int s = 0; s < 3; s++) {
        for (int i = offsets[s]; i < offsets[s + 1]; i++) {
            assert_in_range(row[i], sites->offsets[s], sites->offsets[s + 1] - 1);
            assert_memory_equal(sites->cell[row[i]], cell[i], sizeof cell[i]);
            used[row[i]] = true;
        }
        for (int i = sites->offsets[s] + 1; i < sites->offsets[s + 1]; i++) {
            const int32_t *a = sites->cell[i - 1], *b = sites->cell[i];

            assert_true(a[2] != b[2] ? a[2] < b[2] : a[1] != b[1] ? a[1] < b[1] : a[0] < b[0]);
        }
    }
    assert_null(memchr(used, false, sites->count));
}

static void sites_meet_grids_and_pairs_are_counted(void **state)
{
    const int32_t from_cells[][3] = {{1, 0, 0}, {0, 1, 1}, {-1, 0, 0}, {1, 0, 0}};
    const int32_t to_cells[][3] = {{0, 1, 1}, {5, 5, 5}, {0, 1, 1}, {1, 0, 0}};
    g_autoptr(OvSites) from = ov_sites_new(from_cells, (int32_t[]){0, 3, 4}, 2, NULL);
    g_autoptr(OvSites) to = ov_sites_new(to_cells, (int32_t[]){0, 2, 4}, 2, NULL);
    g_autoptr(OvSites) reached = ov_sites_reached(to, ov_window(3, 2, 1), (int32_t[]){3, 3, 1});
    g_autoptr(OvNeighbours) neighbours = ov_neighbours_new(from, from, ov_window(3, 1, 1));
    g_autoptr(OvNeighbours) dense = ov_neighbours_dense(2, (int32_t[]){3, 2, 1}, ov_window(3, 1, 1), NULL);
    int32_t row[16];

    ov_sites_match_grid(row, from, (int32_t[]){2, 2, 2});
    assert_memory_equal(row, ((int32_t[]){-1, 1, -1, -1, -1, -1, 2, -1, -1, 3, -1, -1, -1, -1, -1, -1}),
                        sizeof row);
    assert_int_equal(reached->count, 2 + 3);
    assert_int_equal(ov_neighbours_pairs(neighbours), 4 + 4);
    assert_int_equal(ov_neighbours_pairs(dense), 2 * 7 * 4);
}

static void inference_reuses_memory_and_keeps_views(void **state)
{
    enum { ROWS = 100, COLS = 64, LAYERS = 50 };
    g_autoptr(OvDevice) cpu = open_cpu();
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_INFERENCE);
    g_autofree float *start = numbers(ROWS * COLS, "x");
    OvTensor *one = ov_input(tape, &(float){1}, 1, 1);
    size_t mark = ov_tape_mark(tape);
    OvTensor *x = ov_input(tape, start, ROWS, COLS);

    for (int layer = 0; layer < LAYERS; layer++) {
        x = ov_columns(tape, ov_join_columns(tape, x, ov_add(tape, x, one)), COLS, COLS);
        ov_tape_keep(tape, mark, x, NULL);
    }

    g_autofree float *end = fetch(tape, x);
    for (int i = 0; i < ROWS * COLS; i++)
        assert_float_equal(end[i], start[i] + LAYERS, 1e-4);
    assert_true(ov_tape_peak_bytes(tape) < 6 * sizeof(float[ROWS][COLS]));
}

static void gradients_gather_from_every_use_but_a_detached_one(void **state)
{
    g_autoptr(OvDevice) cpu = open_cpu();
    g_autoptr(OvParams) params = ov_params_new();
    const OvParam *p = ov_params_add(params, 1, 1, (OvInit){OV_INIT_CONSTANT, 3}, "p");
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_TRAINING);

    ov_params_place(params, cpu, true);
    ov_params_init(params, 0);

    OvTensor *x = ov_activate(tape, ov_param(tape, p), OV_ACT_NONE), *twice = ov_add(tape, x, x);
    OvTensor *y = ov_add(tape, ov_mul(tape, twice, twice), ov_mul(tape, ov_detach(tape, x), x));
    g_autofree float *gradients = g_new(float, ov_params_size(params));

    ov_seed_gradient(tape, y, &(float){1});
    ov_seed_gradient(tape, ov_attention(tape, x, x, x, (OvAttentionOptions){1, 1}), &(float){100});
    ov_backward(tape);
    assert_true(ov_params_read(params, OV_GRADIENTS, gradients, NULL));
    assert_float_equal(gradients[p->offset], 8 * 3 + 3 + 100, 1e-3);
}

static float *dropped(OvDevice *cpu, const float *values, const uint64_t *keys, int scenes)
{
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_TRAINING);

    ov_tape_set_keys(tape, keys, scenes);

    OvTensor *x = ov_dropout(tape, ov_input(tape, values, 20 * scenes, 16), 0.5F);
    return fetch(tape, ov_attention(tape, x, x, x, (OvAttentionOptions){10, 2, .dropout = 0.5F}));
}

static void dropout_follows_the_scene_not_the_batch(void **state)
{
    enum { SCENE = 20 * 16 };
    g_autoptr(OvDevice) cpu = open_cpu();
    g_autofree float *values = numbers(2 * SCENE, "x");
    g_autofree float *both = dropped(cpu, values, (uint64_t[]){7, 8}, 2);
    g_autofree float *alone = dropped(cpu, values + SCENE, (uint64_t[]){8}, 1);
    g_autofree float *other = dropped(cpu, values + SCENE, (uint64_t[]){9}, 1);

    assert_memory_equal(both + SCENE, alone, sizeof(float[SCENE]));
    assert_memory_not_equal(other, alone, sizeof(float[SCENE]));
}

static OvDevice plain;
static int allocations_left;

static void *scarce_alloc(OvDevice *device, size_t bytes)
{
    return allocations_left-- > 0 ? plain.alloc(device, bytes) : NULL;
}

static bool train_step(OvDevice *device, GError **error)
{
    static const float values[4 * 4];
    g_autoptr(OvParams) params = ov_params_new();
    OvLayer linear = ov_params_add_linear(params, 4, 4, true, "linear"),
            norm = ov_params_add_norm(params, 4, "norm");

    ov_params_place(params, device, true);
    ov_params_init(params, 0);

    g_autoptr(OvFrozen) frozen = ov_frozen_new(device, values, values, 4, 4, false);
    g_autoptr(OvOptimiser) optimiser =
        ov_optimiser_new(params, (OvOptimiserOptions){0.9F, 0.9F, 1e-8F, .average = true});
    g_autoptr(OvTape) tape = ov_tape_new(device, OV_TRAINING);
    OvTensor *x = ov_linear_frozen(tape, ov_input(tape, values, 4, 4), frozen, (OvLinearOptions){0});

    x = ov_linear(tape, x, linear, (OvLinearOptions){0});
    x = ov_scene_norm(tape, x, (int32_t[]){0, 4}, 1, norm, (OvNormOptions){0});
    ov_seed_gradient(tape, x, values);
    ov_backward(tape);
    ov_optimiser_step(optimiser, 1, 0.1F, 0);
    return ov_tape_sync(tape, error);
}

static void each_failed_allocation_shows_at_the_sync(void **state)
{
    for (int allowed = 0;; allowed++) {
        g_autoptr(OvDevice) cpu = open_cpu();
        g_autoptr(GError) error = NULL;

        plain = *cpu;
        cpu->alloc = scarce_alloc;
        allocations_left = allowed;
        if (train_step(cpu, &error)) {
            assert_true(allowed > 5 && allocations_left == 0);
            return;
        }
        assert_non_null(strstr(error->message, "out of memory"));
    }
}

/* Refuses the arena's large blocks, so that each tensor is an allocation of its own. */
static void *piecemeal_alloc(OvDevice *device, size_t bytes)
{
    return bytes < 64 << 20 ? scarce_alloc(device, bytes) : NULL;
}

static void no_op_runs_on_an_allocation_that_failed(void **state)
{
    gboolean tried[OV_CASE_OPS] = {0};

    for (const OvCase *c = ov_cases; c < ov_cases + ov_case_count; c++)
        for (int allowed = 0; !tried[c->op]; allowed++) {
            g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32);
            g_autoptr(GError) error = NULL;

            plain = *cpu;
            cpu->alloc = piecemeal_alloc;
            allocations_left = allowed;

            g_autoptr(OvTrial) trial = ov_trial_new(c, cpu);

            tried[c->op] = ov_trial_run(trial, &error);
            assert_true(tried[c->op] || strstr(error->message, "out of memory"));
        }
}

/* The relative error of the worst row of a product in bytes. */
static double int8_error(OvIsa isa, const float *x, const float *w, int rows, int in, int out)
{
    g_autoptr(OvDevice) cpu = ov_cpu_open(isa, 2, OV_FLOAT32);
    g_autoptr(OvFrozen) frozen = ov_frozen_new(cpu, w, NULL, out, in, true);
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_INFERENCE);
    g_autofree float *y =
        fetch(tape, ov_linear_frozen(tape, ov_input(tape, x, rows, in), frozen, (OvLinearOptions){0}));
    double worst = 0;

    for (int r = 0; r < rows; r++) {
        double squares = 1e-30, errors = 0;

        for (int o = 0; o < out; o++) {
            double sum = 0;

            for (int i = 0; i < in; i++)
                sum += (double)x[r * in + i] * w[o * in + i];
            squares += sum * sum;
            errors += pow(y[r * out + o] - sum, 2);
        }
        worst = isnan(errors) ? INFINITY : fmax(worst, sqrt(errors / squares));
    }
    return worst;
}

static void products_in_bytes_are_close_and_never_overflow(void **state)
{
    enum { ROWS = 103, IN = 203, OUT = 277 };

    for (OvIsa isa = OV_ISA_PORTABLE; isa <= ov_cpu_best_isa(); isa++) {
        g_autofree float *x = numbers(ROWS * IN, "x");
        g_autofree float *w = numbers(OUT * IN, "w");

        memset(x, 0, sizeof(float[IN]));
        x[IN + 5] = 1000;
        assert_true(int8_error(isa, x, w, ROWS, IN, OUT) < 0.02);

        /* Rows that are parallel to the weights make the largest sums that there can be. */
        for (int span = 1; span <= 64; span++) {
            for (int i = 0; i < 2 * 64; i++)
                x[i] = w[i] = (i < 64 ? 1.0F : -1.0F) * (i * 16 % 64 + i % 64 / 4 < span ? 1.0F : 0.0F);
            assert_true(int8_error(isa, x, w, 2, 64, 2) < 0.04);
        }
        x[3] = NAN;
        assert_true(isinf(int8_error(isa, x, w, 1, 64, 1)));
    }
}

/* Means of terms in a convolution over a line of cells, and in its gradients. The weights are ones, and the
 * input and the output's gradient are `size` but for their first element. */
static void convolve_ones(float *y, float *dx, float *dweight, float size, float spoil)
{
    enum { CELLS = 600, CHANNELS = 300 };
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_INT16);
    g_autoptr(OvParams) params = ov_params_new();
    const OvParam *x = ov_params_add(params, CELLS, CHANNELS, (OvInit){OV_INIT_CONSTANT, 1}, "x");
    const OvParam *weight =
        ov_params_add(params, CHANNELS, 3 * CHANNELS, (OvInit){OV_INIT_CONSTANT, 1}, "weight");
    g_autoptr(OvNeighbours) line =
        ov_neighbours_dense(1, (int32_t[]){CELLS, 1, 1}, (OvWindow){{3, 1, 1}, {1, 1, 1}, {1, 0, 0}}, NULL);
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_TRAINING);
    g_autofree float *flat = g_new0(float, ov_params_size(params));

    ov_params_place(params, cpu, true);
    for (int i = 0; i < CELLS * CHANNELS; i++)
        flat[x->offset + i] = i == 0 ? spoil : size;
    for (int i = 0; i < CHANNELS * 3 * CHANNELS; i++)
        flat[weight->offset + i] = 1;
    ov_params_write(params, OV_VALUES, flat);

    OvTensor *out = ov_conv(tape, ov_param(tape, x), weight, line);
    g_autofree float *values = fetch(tape, out);
    ov_seed_gradient(tape, out, flat + x->offset);
    ov_backward(tape);
    assert_true(ov_params_read(params, OV_GRADIENTS, flat, NULL));
    *y = values[CHANNELS] / (3 * CHANNELS);
    *dx = flat[x->offset + CHANNELS] / (3 * CHANNELS);
    *dweight = flat[weight->offset + CHANNELS] / CELLS;
}

static void int16_never_overflows_at_any_size_and_keeps_faults(void **state)
{
    const float sizes[] = {1, -1e-12F, 1e12F, 0}, faults[] = {NAN, INFINITY};
    float y, dx, dweight;

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        float size = sizes[i];

        convolve_ones(&y, &dx, &dweight, size, size);
        assert_true(fabsf(y - size) <= 1e-5F * fabsf(size) && fabsf(dx - size) <= 1e-5F * fabsf(size));
        assert_true(fabsf(dweight - size * size) <= 1e-5F * size * size);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        convolve_ones(&y, &dx, &dweight, 1, faults[i]);
        assert_false(isfinite(y) || isfinite(dx) || isfinite(dweight));
    }
}

static void maths_is_accurate_and_keeps_nans(void **state)
{
    for (double x = -87; x < 88; x += 0.0137) {
        assert_true(fabs(ov_exp((float)x) / exp((double)(float)x) - 1) < 3e-7);
        assert_true(fabs(ov_normal_cdf((float)x) - erfc(-(float)x / sqrt(2)) / 2) < 4e-7);
    }
    assert_true(ov_exp(-INFINITY) == 0 && ov_sigmoid(1e30F) == 1 && ov_sigmoid(-1e30F) < 1e-37);
    for (OvAct act = OV_ACT_NONE; act <= OV_ACT_TANH_GELU; act++)
        assert_true(isnan(ov_act(act, NAN)));
    assert_int_equal(ov_bf16_from_float(1 + 0x1p-8F), 0x3f80);
    assert_int_equal(ov_bf16_from_float(1 + 0x3p-8F), 0x3f82);
    assert_true(isnan(ov_float_from_bf16(ov_bf16_from_float(ov_float_from_bits(0x7fffffff)))));
}

static void without_a_gpu_auto_is_the_cpu_and_cuda_says_why(void **state)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GError) misuse = NULL;

    g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);

    g_autoptr(OvDevice) device = ov_device_open(&(OvDeviceOptions){0}, 1, NULL);
    assert_false(ov_device_is_gpu(device));
    assert_null(ov_device_open(&(OvDeviceOptions){.device = "cuda"}, 1, &error));
    assert_true(g_str_has_prefix(error->message, "--device cuda: ") && !strchr(error->message, '\n'));
    assert_false(ov_device_options_check(&(OvDeviceOptions){.precision = "half"}, &misuse));
    assert_int_equal(misuse->code, OV_ERROR_USAGE);
}

static void the_environment_narrows_the_instructions(void **state)
{
    g_autofree char *before = g_strdup(g_getenv(OV_ISA_VARIABLE));
    g_autoptr(GError) error = NULL;

    g_setenv(OV_ISA_VARIABLE, "Portable", TRUE);
    g_autoptr(OvDevice) device = ov_device_open(&(OvDeviceOptions){.device = "cpu"}, 1, NULL);
    assert_string_equal(ov_device_describe(device), "CPU (portable code, 1 thread), float32");
    g_setenv(OV_ISA_VARIABLE, "avx-2", TRUE);
    assert_null(ov_device_open(&(OvDeviceOptions){.device = "cpu"}, 1, &error));
    assert_true(g_str_has_prefix(error->message, "OV3D_CPU: expected one of portable, avx2"));
    g_setenv(OV_ISA_VARIABLE, before ? before : "", TRUE);
}

/* What a lone voxel's one feature, 1, becomes in inference. */
static float convolve_one(OvDevice *cpu, const OvParam *weight)
{
    g_autoptr(OvSites) sites = ov_sites_new((const int32_t[][3]){{0}}, (int32_t[]){0, 1}, 1, NULL);
    g_autoptr(OvNeighbours) neighbours = ov_neighbours_new(sites, sites, ov_window(3, 1, 1));
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_INFERENCE);
    g_autofree float *y = fetch(tape, ov_conv(tape, ov_input(tape, &(float){1}, 1, 1), weight, neighbours));

    return y[0];
}

static void inference_sees_weights_that_have_changed(void **state)
{
    enum { TAPS = 27, MIDDLE = TAPS / 2 };
    g_autoptr(OvDevice) cpu = ov_cpu_open(ov_cpu_best_isa(), 1, OV_INT16);
    g_autoptr(OvParams) params = ov_params_new();
    const OvParam *weight = ov_params_add(params, 1, TAPS, (OvInit){OV_INIT_CONSTANT, 2}, "weight");
    g_autofree float *flat = g_new0(float, ov_params_size(params));

    ov_params_place(params, cpu, true);
    ov_params_init(params, 0);
    g_autoptr(OvOptimiser) optimiser = ov_optimiser_new(params, (OvOptimiserOptions){0.9F, 0.9F, 1e-8F});

    for (int use = 0; use < 2; use++)
        assert_float_equal(convolve_one(cpu, weight), 2, 1e-3);
    flat[MIDDLE] = 5;
    ov_params_write(params, OV_VALUES, flat);
    assert_float_equal(convolve_one(cpu, weight), 5, 1e-3);
    ov_params_write(params, OV_GRADIENTS, flat);
    ov_optimiser_step(optimiser, 1, 1, 0);
    assert_float_equal(convolve_one(cpu, weight), 4, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sites_are_the_distinct_cells_in_order),
        cmocka_unit_test(sites_meet_grids_and_pairs_are_counted),
        cmocka_unit_test(inference_reuses_memory_and_keeps_views),
        cmocka_unit_test(gradients_gather_from_every_use_but_a_detached_one),
        cmocka_unit_test(dropout_follows_the_scene_not_the_batch),
        cmocka_unit_test(each_failed_allocation_shows_at_the_sync),
        cmocka_unit_test(no_op_runs_on_an_allocation_that_failed),
        cmocka_unit_test(products_in_bytes_are_close_and_never_overflow),
        cmocka_unit_test(int16_never_overflows_at_any_size_and_keeps_faults),
        cmocka_unit_test(maths_is_accurate_and_keeps_nans),
        cmocka_unit_test(without_a_gpu_auto_is_the_cpu_and_cuda_says_why),
        cmocka_unit_test(the_environment_narrows_the_instructions),
        cmocka_unit_test(inference_sees_weights_that_have_changed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
