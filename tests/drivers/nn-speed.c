/* Times the ops at the shapes that the models use, for work on the kernels: nn-speed [PART OF A NAME].
 * With --product it times only that product with frozen weights, without and with int8. */
#include "base/parallel.h"
#include "base/random.h"
#include "base/tool.h"
#include "nn/open.h"
#include "nn/ops.h"
#include "nn/optimiser.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

typedef enum { SPARSE, DENSE, LINEAR, FROZEN, INT8, ATTENTION, SCENE_NORM, LAYER_NORM, ADAMW, TABLE } Kind;

static const struct Shape {
    const char *name;
    Kind kind;
    int rows, in, out;
} shapes[] = {
    {"sparse 16", SPARSE, 16000, 16, 16},
    {"sparse 32", SPARSE, 16000, 32, 32},
    {"sparse 64", SPARSE, 4000, 64, 64},
    {"sparse 96", SPARSE, 1000, 96, 96},
    {"sparse 128", SPARSE, 300, 128, 128},
    {"dense 64", DENSE, 6400, 64, 64},
    {"dense 256", DENSE, 1600, 256, 256},
    {"linear 64 to 512", LINEAR, 4000, 64, 512},
    {"linear 256", LINEAR, 3600, 256, 256},
    {"frozen 768 to 3072", FROZEN, 577, 768, 3072},
    {"frozen 3072 to 768", FROZEN, 577, 3072, 768},
    {"int8 768 to 3072", INT8, 577, 768, 3072},
    {"int8 3072 to 768", INT8, 577, 3072, 768},
    {"attention 577", ATTENTION, 577, 768, 768},
    {"scene norm 32", SCENE_NORM, 16000, 32, 32},
    {"layer norm 768", LAYER_NORM, 577, 768, 768},
    {"AdamW", ADAMW, 1, 2500, 1000},
    {"neighbour table", TABLE, 16000, 1, 1},
};

enum { HEAD_WIDTH = 64, NUMBERS = 3072 * 768 };

static int tries = 9;

/* A rolling surface, like a scan's. */
static OvSites *surface(int count)
{
    g_autofree int32_t *cells = g_new(int32_t, 3 * count);
    OvRandom random = ov_random(0, "surface", 0);
    int side = (int)sqrt(count * 0.75);

    for (int i = 0; i < count; i++) {
        int x = i % side, y = i / side % side;

        cells[3 * i] = x;
        cells[3 * i + 1] = y;
        cells[3 * i + 2] =
            (int)(4 * sin(x * 0.2) * cos(y * 0.3) + 0.5 * ov_random_unit(&random)) + i / (side * side);
    }
    return ov_sites_new((const int32_t(*)[3])cells, (int32_t[]){0, count}, 1, NULL);
}

typedef struct {
    const struct Shape *shape;
    int rows;
    OvSites *sites;
    OvNeighbours *neighbours;
    OvLayer layer;
    OvFrozen *frozen;
    OvOptimiser *optimiser;
} Work;

static OvTensor *forward(const Work *w, OvTape *tape, OvTensor *x)
{
    switch (w->shape->kind) {
    case SPARSE:
    case DENSE:
        return ov_conv(tape, x, w->layer.weight, w->neighbours);
    case LINEAR:
        return ov_linear(tape, x, w->layer, (OvLinearOptions){0});
    case FROZEN:
    case INT8:
        return ov_linear_frozen(tape, ov_detach(tape, x), w->frozen, (OvLinearOptions){0});
    case ATTENTION:
        return ov_attention(tape, x, x, x, (OvAttentionOptions){w->rows, w->shape->in / HEAD_WIDTH});
    case SCENE_NORM:
        return ov_scene_norm(tape, x, (int32_t[]){0, w->rows}, 1, w->layer,
                             (OvNormOptions){.act = OV_ACT_RELU});
    case LAYER_NORM:
        return ov_layer_norm(tape, x, w->layer, (OvNormOptions){0});
    case ADAMW:
        ov_optimiser_step(w->optimiser, 1, 1e-3F, 0.99F);
        return NULL;
    default:
        ov_neighbours_free(ov_neighbours_new(w->sites, w->sites, ov_window(3, 1, 1)));
        return NULL;
    }
}

/* In seconds. One thread is timed by its own clock, which other programs disturb less. */
static double now(void)
{
    struct timespec time;

    clock_gettime(ov_threads() == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Keeps in `best` the shortest time, in seconds, since some `start`. */
static void lap(OvTape *tape, double start, double *best)
{
    g_assert_true(ov_tape_sync(tape, NULL));
    *best = fmin(*best, now() - start);
}

static void time_work(const Work *w, OvDevice *device, const OvParam *x, const float *numbers)
{
    const struct Shape *s = w->shape;
    g_autoptr(OvTape) tape = ov_tape_new(device, OV_TRAINING);
    double pairs = w->neighbours ? (double)ov_neighbours_pairs(w->neighbours) : w->rows;
    double flops = s->kind == ATTENTION  ? 4.0 * w->rows * w->rows * s->in
                   : s->kind < ATTENTION ? 2 * pairs * s->in * s->out
                                         : 0;
    double there = INFINITY, back = INFINITY;

    for (int try = 0; try < tries; try++) {
        ov_tape_reset(tape);
        OvTensor *in = ov_to_activation(tape, ov_param(tape, x));
        double start = now();
        OvTensor *y = forward(w, tape, in);

        lap(tape, start, &there);
        if (!y || w->frozen)
            continue;
        ov_seed_gradient(tape, y, numbers);
        start = now();
        ov_backward(tape);
        lap(tape, start, &back);
    }
    printf("%-20s %9.3f %8.1f %9.3f %8.1f\n", s->name, there * 1e3, flops / there / 1e9,
           isinf(back) ? 0 : back * 1e3, 2 * flops / back / 1e9);
}

static void time_shape(const struct Shape *s, OvDevice *device, const float *numbers)
{
    g_autoptr(OvParams) params = ov_params_new();
    g_autoptr(OvSites) sites = s->kind == SPARSE || s->kind == TABLE ? surface(s->rows) : NULL;
    g_autoptr(OvNeighbours) neighbours =
        sites ? ov_neighbours_new(sites, sites, ov_window(3, 1, 1))
        : s->kind == DENSE
            ? ov_neighbours_dense(1, (int32_t[]){20, 20, s->rows / 400}, ov_window(3, 1, 1), NULL)
            : NULL;
    g_autoptr(OvFrozen) frozen = s->kind == FROZEN || s->kind == INT8
                                     ? ov_frozen_new(device, numbers, NULL, s->out, s->in, s->kind == INT8)
                                     : NULL;
    Work w = {s, sites ? sites->count : s->rows, sites, neighbours, .frozen = frozen};
    const OvParam *x = ov_params_add(params, w.rows, s->in, (OvInit){OV_INIT_UNIFORM, 1}, "x");

    w.layer = s->kind == SCENE_NORM || s->kind == LAYER_NORM
                  ? ov_params_add_norm(params, s->in, "norm")
                  : ov_params_add_linear(params, s->out, neighbours ? 27 * s->in : s->in, true, "layer");
    ov_params_place(params, device, true);
    ov_params_init(params, 0);

    g_autoptr(OvOptimiser) optimiser =
        s->kind == ADAMW ? ov_optimiser_new(params, (OvOptimiserOptions){0.9F, 0.99F, 1e-8F, .average = true})
                         : NULL;
    w.optimiser = optimiser;
    time_work(&w, device, x, numbers);
}

static gboolean time_product(const char *sizes, OvDevice *device, const float *numbers, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(sizes, ",", -1);
    gint64 n[3];

    if (g_strv_length(parts) != G_N_ELEMENTS(n))
        return ov_misuse(error, "--product: expected ROWS,IN,OUT");
    for (size_t i = 0; i < G_N_ELEMENTS(n); i++)
        if (!g_ascii_string_to_signed(parts[i], 10, 1, G_MAXUINT16, &n[i], error))
            return FALSE;
    if (n[1] * n[2] > NUMBERS)
        return ov_misuse(error, "--product: at most %d weights", NUMBERS);
    time_shape(&(struct Shape){"frozen", FROZEN, (int)n[0], (int)n[1], (int)n[2]}, device, numbers);
    time_shape(&(struct Shape){"int8", INT8, (int)n[0], (int)n[1], (int)n[2]}, device, numbers);
    return TRUE;
}

int main(int argc, char **argv)
{
    g_auto(OvDeviceOptions) options = {0};
    g_autofree char *product = NULL;
    const GOptionEntry entries[] = {
        {"product", 0, 0, G_OPTION_ARG_STRING, &product, "Time this product alone", "ROWS,IN,OUT"},
        {"tries", 0, 0, G_OPTION_ARG_INT, &tries, "Give the best of N tries (default 9)", "N"},
        OV_DEVICE_OPTION_ENTRIES(&options),
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) only = ov_tool_parse(&(OvTool){"Time the ops.", "[NAME]", 0, 1, {entries}}, argc, argv);
    g_autoptr(GError) error = NULL;
    g_autoptr(OvDevice) device = ov_device_open(&options, ov_threads(), &error);
    g_autofree float *numbers = g_new(float, NUMBERS);
    OvRandom random = ov_random(0, "numbers", 0);

    if (!device)
        return ov_tool_finish(FALSE, &error);
    for (int i = 0; i < NUMBERS; i++)
        numbers[i] = ov_random_between(&random, -1, 1);
    printf("%s\n%-20s %9s %8s %9s %8s\n", ov_device_describe(device), "", "ms there", "GFLOP/s", "ms back",
           "GFLOP/s");
    if (product)
        return ov_tool_finish(time_product(product, device, numbers, &error), &error);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        if (!only || !only[0] || strstr(shapes[i].name, only[0]))
            time_shape(&shapes[i], device, numbers);
    return 0;
}
