/* Running the op cases. */
#include "base/error.h"
#include "base/random.h"
#include "nn/cases.h"
#include "nn/internal.h"
#include "nn/optimiser.h"

#define FLOAT32_TOLERANCE 2e-4
#define BFLOAT16_TOLERANCE 6e-2
#define INT16_TOLERANCE 5e-3
#define SMALLEST_TYPICAL 0.05 /* for results that should be zero */

enum { SCENES = 2 }; /* of grids, and for dropout */

bool ov_case_has_gradients(const OvCase *c)
{
    return !c->inference && c->op != OV_CASE_FROZEN && c->op != OV_CASE_ADAMW;
}

/* ---- Inputs ---- */

/* A large scene, an empty one, a small one and one of a single row. */
static void cut_into_scenes(OvTrial *t)
{
    int rows = t->c->rows;

    t->scenes = 4;
    t->offsets[1] = t->offsets[2] = rows * 2 / 3;
    t->offsets[3] = MAX(rows - 1, 0);
    t->offsets[4] = rows;
}

static void make_sites(OvTrial *t, OvRandom *random)
{
    const OvCase *c = t->c;
    size_t side = (size_t)cbrt(1.5 * c->rows) + 1;
    g_autofree int32_t *cells = g_new(int32_t, 3 * (size_t)c->rows + 1);

    for (int i = 0; i < 3 * c->rows; i++)
        cells[i] = (int32_t)ov_random_below(random, side) - (int32_t)side / 2;
    cut_into_scenes(t);
    t->sites = ov_sites_new((const int32_t(*)[3])cells, t->offsets, t->scenes, NULL);
    t->out_sites = c->to == OV_TO_PARENTS    ? ov_sites_parents(t->sites)
                   : c->to == OV_TO_REACHED  ? ov_sites_reached(t->sites, c->window, NULL)
                   : c->to == OV_TO_CHILDREN ? ov_sites_children(t->sites, c->window)
                                             : NULL;
    t->neighbours = c->to == OV_TO_CHILDREN
                        ? ov_neighbours_new(t->out_sites, t->sites, c->window)
                        : ov_neighbours_new(t->sites, t->out_sites ? t->out_sites : t->sites, c->window);
}

static void declare(OvTrial *t, const char *name, int rows, int cols, double reach)
{
    ov_params_add(t->params, rows, cols, (OvInit){OV_INIT_UNIFORM, (float)reach}, "%s", name);
}

/* Every op takes x, and some of other, weight and bias. */
static void declare_inputs(OvTrial *t)
{
    const OvCase *c = t->c;
    int taps = c->window.kernel[0] * c->window.kernel[1] * c->window.kernel[2];
    int cols = c->op == OV_CASE_ATTENTION ? 3 * c->in : c->in;

    declare(t, "x",
            t->sites                  ? t->sites->count
            : c->op == OV_CASE_SAMPLE ? SCENES * c->size[0] * c->size[1] * c->size[2]
                                      : c->rows,
            cols, 2);
    switch (c->op) {
    case OV_CASE_LINEAR:
    case OV_CASE_FROZEN:
        declare(t, "weight", c->out, c->in, 2 / sqrt(c->in));
        declare(t, "bias", 1, c->out, 1);
        declare(t, "other", c->rows, c->out, 1);
        break;
    case OV_CASE_CONV:
        declare(t, "weight", c->out, taps * c->in, 2 / sqrt(taps * c->in));
        break;
    case OV_CASE_SCENE_NORM:
    case OV_CASE_LAYER_NORM:
        declare(t, "weight", 1, c->in, 2);
        declare(t, "bias", 1, c->in, 1);
        declare(t, "other", c->rows, c->in, 1);
        break;
    case OV_CASE_DOT_ROWS:
        declare(t, "other", c->out, c->in, 1);
        break;
    case OV_CASE_CROSS_ATTENTION:
        declare(t, "other", c->out, 2 * c->in, 2);
        break;
    case OV_CASE_SAMPLE:
        declare(t, "other", c->rows, 3, 0.6); /* about the middle of the grid */
        break;
    case OV_CASE_ADD:
    case OV_CASE_MUL:
    case OV_CASE_MAX:
        declare(t, "other", c->one_row ? 1 : c->rows, c->one_col ? 1 : c->in, 2);
        break;
    case OV_CASE_ADAMW:
        ov_params_mark_hidden(t->params);
        declare(t, "bias", 1, c->in, 1);
        break;
    default:
        break;
    }
}

static void draw(float *values, size_t count, float reach, OvRandom *random)
{
    for (size_t i = 0; i < count; i++)
        values[i] = ov_float_from_bf16(ov_bf16_from_float(ov_random_between(random, -reach, reach)));
}

OvTrial *ov_trial_new(const OvCase *c, OvDevice *device)
{
    OvTrial *t = g_new(OvTrial, 1);
    OvRandom random = ov_random(0, c->name, 0);

    *t = (OvTrial){.c = c, .device = device, .params = ov_params_new()};
    if (c->op == OV_CASE_CONV && c->to == OV_TO_GRID)
        t->neighbours = ov_neighbours_dense(SCENES, c->size, c->window, NULL);
    else if (c->op == OV_CASE_CONV)
        make_sites(t, &random);
    else if (c->op == OV_CASE_SCENE_NORM || c->op == OV_CASE_CROSS_ATTENTION)
        cut_into_scenes(t);
    else if (c->op == OV_CASE_GATHER)
        t->index = g_new(int32_t, (size_t)c->out + 1);
    for (int i = 0; t->index && i < c->out; i++)
        t->index[i] = i % 7 == 3 ? -1 : (int32_t)ov_random_below(&random, (size_t)c->rows + 1) - 1;
    declare_inputs(t);
    ov_params_place(t->params, device, true);
    t->values = g_new0(float, ov_params_size(t->params) + 1);
    t->gradients = g_new0(float, ov_params_size(t->params) + 1);
    for (int i = 0; i < ov_params_count(t->params); i++) {
        const OvParam *p = ov_params_at(t->params, i);

        draw(t->values + p->offset, (size_t)p->rows * (size_t)p->cols, p->init.a, &random);
    }
    return t;
}

void ov_trial_free(OvTrial *t)
{
    if (!t)
        return;
    ov_params_free(t->params);
    ov_sites_free(t->sites);
    ov_sites_free(t->out_sites);
    ov_neighbours_free(t->neighbours);
    g_free(t->index);
    g_free(t->values);
    g_free(t->gradients);
    g_free(t->output);
    g_free(t->seed);
    g_free(t);
}

/* ---- The ops ---- */

typedef struct {
    OvTensor *x, *other;
    OvLayer layer;
    OvFrozen *frozen;
} Inputs;

/* A copy, whose gradient starts unwritten as a parameter's does not. */
static OvTensor *input(const OvTrial *t, OvTape *tape, const char *name, bool f32)
{
    const OvParam *param = ov_params_find(t->params, name);

    if (!param)
        return NULL;

    OvTensor *x = ov_param(tape, param);
    return ov_activate(tape, f32 ? x : ov_to_activation(tape, x), OV_ACT_NONE);
}

static OvTensor *rearrange(OvTape *tape, OvTensor *x)
{
    OvTensor *left = ov_columns(tape, x, 0, 5), *right = ov_columns(tape, x, 3, ov_cols(x) - 5);
    OvTensor *stacked = ov_concat_rows(tape, ov_join_columns(tape, right, ov_to_f32(tape, left)), x);

    return ov_reshape(tape, ov_columns(tape, stacked, 2, 9), 3 * ov_rows(stacked), 3);
}

/* The queries are cut as scenes are. `other` holds the keys, then the values. */
static OvTensor *cross_attend(const OvTrial *t, OvTape *tape, OvTensor *x, OvTensor *other)
{
    const int keys = ov_rows(other), cols = ov_cols(x);
    const int32_t key_offsets[] = {0, keys * 2 / 5, keys / 2, keys - 1, keys};

    return ov_cross_attention(
        tape, x, ov_columns(tape, other, 0, cols), ov_columns(tape, other, cols, cols),
        (OvCrossAttentionOptions){t->scenes, t->offsets, key_offsets, t->c->attention.heads});
}

/* Three steps, of which the second must be skipped. The result stacks all that they change. */
static OvTensor *optimise(OvTrial *t, OvTape *tape)
{
    const OvParam *x = ov_params_find(t->params, "x"), *bias = ov_params_find(t->params, "bias");
    g_autofree float *gradients = g_new0(float, ov_params_size(t->params));
    g_autoptr(OvOptimiser) optimiser = ov_optimiser_new(
        t->params, (OvOptimiserOptions){0.9F, 0.99F, 1e-3F, .weight_decay = 0.5F, .spare_vectors = true,
                                        .clip = 5, .average = true, .muon = t->c->muon});

    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < x->rows * x->cols; i++)
            gradients[x->offset + (size_t)i] = (float)(sin(i * (i % 7 + step + 1.0)) / (1 + 50 * step));
        for (int i = 0; i < bias->cols; i++)
            gradients[bias->offset + (size_t)i] = step == 1 && i == 1 ? NAN : (float)cos(i + step);
        ov_params_write(t->params, OV_GRADIENTS, gradients);
        ov_optimiser_step(optimiser, MAX(step, 1), 0.5F, 0.75F);
    }

    OvTensor *y = ov_concat_rows(tape, ov_param(tape, bias), ov_weight(tape, x));
    for (OvParamBuffer b = OV_VALUES; b < OV_PARAM_BUFFERS && !t->device->failure; b++)
        y = ov_concat_rows(
            tape, y,
            ov_tensor_over(tape, ov_matrix(t->params->buffer[b] + x->offset, x->rows, x->cols, OV_F32)));
    return y;
}

static OvTensor *apply(OvTrial *t, OvTape *tape, Inputs in)
{
    const OvCase *c = t->c;
    OvTensor *x = in.x, *residual = c->residual ? in.other : NULL;
    OvLinearOptions linear = {c->act, residual, c->f32};
    OvNormOptions norm = {c->act, residual, 1e-3F};

    switch (c->op) {
    case OV_CASE_LINEAR:
        return ov_linear(tape, x, in.layer, linear);
    case OV_CASE_FROZEN:
        return ov_linear_frozen(tape, x, in.frozen, linear);
    case OV_CASE_DOT_ROWS:
        return ov_dot_rows(tape, x, in.other);
    case OV_CASE_CONV:
        return (c->to == OV_TO_CHILDREN ? ov_conv_transposed : ov_conv)(tape, x, in.layer.weight,
                                                                        t->neighbours);
    case OV_CASE_SCENE_NORM:
        return ov_scene_norm(tape, x, t->offsets, t->scenes, in.layer, norm);
    case OV_CASE_LAYER_NORM:
        return ov_layer_norm(tape, x, in.layer, norm);
    case OV_CASE_UNIT_ROWS:
        return ov_unit_rows(tape, x, 0.5F);
    case OV_CASE_ATTENTION:
        return ov_attention(tape, ov_columns(tape, x, 0, c->in), ov_columns(tape, x, c->in, c->in),
                            ov_columns(tape, x, 2 * c->in, c->in), c->attention);
    case OV_CASE_CROSS_ATTENTION:
        return cross_attend(t, tape, x, in.other);
    case OV_CASE_SAMPLE:
        return ov_sample(tape, x, c->size,
                         ov_add(tape, in.other, ov_input_f32(tape, &(float){0.503F}, 1, 1)));
    case OV_CASE_SINE_CODE:
        return ov_sine_code(tape, x, c->out);
    case OV_CASE_ADD:
        return ov_add(tape, x, in.other);
    case OV_CASE_MUL:
        return ov_mul(tape, x, in.other);
    case OV_CASE_MAX:
        return ov_max(tape, x, in.other);
    case OV_CASE_ACTIVATE:
        return ov_activate(tape, x, c->act);
    case OV_CASE_DROPOUT:
        return ov_dropout(tape, x, c->attention.dropout);
    case OV_CASE_GATHER:
        return ov_gather(tape, x, t->index, c->out);
    case OV_CASE_REARRANGE:
        return rearrange(tape, x);
    default:
        return optimise(t, tape);
    }
}

static void keep_output(OvTrial *t, OvTape *tape, const OvTensor *y)
{
    size_t count = (size_t)ov_rows(y) * (size_t)ov_cols(y);

    if (!t->output) {
        OvRandom random = ov_random(0, t->c->name, 1);

        t->rows = ov_rows(y);
        t->cols = ov_cols(y);
        t->output = g_new(float, count + 1);
        t->seed = g_new(float, count + 1);
        draw(t->seed, count, 1, &random);
    }
    ov_download(tape, y, t->output);
}

bool ov_trial_run(OvTrial *t, GError **error)
{
    const OvCase *c = t->c;
    bool backward = ov_case_has_gradients(c);
    g_autoptr(OvFrozen) frozen = NULL;
    g_autoptr(OvTape) tape = ov_tape_new(t->device, backward ? OV_TRAINING : OV_INFERENCE);
    OvLayer layer = {ov_params_find(t->params, "weight"), ov_params_find(t->params, "bias")};

    tape->guarded = true;
    ov_tape_set_keys(tape, (const uint64_t[SCENES]){1, 2}, SCENES);
    ov_params_write(t->params, OV_VALUES, t->values);
    ov_params_write(t->params, OV_GRADIENTS,
                    memset(t->gradients, 0, ov_params_size(t->params) * sizeof(float)));
    if (c->op == OV_CASE_FROZEN)
        frozen = ov_frozen_new(t->device, t->values + layer.weight->offset, t->values + layer.bias->offset,
                               c->out, c->in, false);

    Inputs in = {.x = input(t, tape, "x", (c->f32 && c->op != OV_CASE_LINEAR) || c->op == OV_CASE_SINE_CODE),
                 .layer = layer,
                 .frozen = frozen};
    in.other = input(t, tape, "other", c->f32 || c->op == OV_CASE_SAMPLE);

    OvTensor *y = apply(t, tape, in);
    keep_output(t, tape, y);
    if (backward) {
        tape->draws = 0; /* the same dropout again */
        ov_seed_gradient(tape, y, t->seed);
        ov_seed_gradient(tape, apply(t, tape, in), t->seed);
        ov_backward(tape);
    }
    ov_tape_keep(tape, 0, NULL);
    return ov_tape_sync(tape, error) && ov_params_read(t->params, OV_GRADIENTS, t->gradients, error);
}

/* ---- Comparing ---- */

static double difference(const float *found, const float *expected, size_t count)
{
    double squares = 0, worst = 0;

    for (size_t i = 0; i < count; i++)
        squares += (double)expected[i] * expected[i];

    double typical = sqrt(squares / (double)MAX(count, 1)) + SMALLEST_TYPICAL;
    for (size_t i = 0; i < count; i++) {
        double gap = fabs((double)found[i] - expected[i]) / (fabsf(expected[i]) + typical);

        worst = isnan(gap) ? INFINITY : MAX(worst, gap);
    }
    return worst;
}

double ov_trial_difference(const OvTrial *trial, const OvTrial *reference)
{
    double worst = difference(trial->output, reference->output, (size_t)trial->rows * (size_t)trial->cols);

    for (int i = 0; i < ov_params_count(trial->params); i++) {
        const OvParam *p = ov_params_at(trial->params, i);

        worst = fmax(worst, difference(trial->gradients + p->offset, reference->gradients + p->offset,
                                       (size_t)p->rows * (size_t)p->cols));
    }
    return worst;
}

bool ov_case_check(const OvCase *c, OvDevice *device, OvDevice *cpu, double *difference, GError **error)
{
    g_autoptr(OvTrial) trial = ov_trial_new(c, device);
    g_autoptr(OvTrial) reference = ov_trial_new(c, cpu);
    double tolerance = device->dtype == OV_BF16 || device->rounds_products ? BFLOAT16_TOLERANCE
                       : device->rounds_convolutions                       ? INT16_TOLERANCE
                                                                           : FLOAT32_TOLERANCE;

    *difference = INFINITY;
    if (!ov_trial_run(trial, error) || !ov_trial_run(reference, error))
        return ov_fail_in(error, "%s", c->name);
    *difference = ov_trial_difference(trial, reference);
    return *difference <= tolerance ||
           ov_fail(error, "%s: %s differs from the CPU by %.2g; expected %.2g at most", c->name, device->name,
                   *difference, tolerance);
}
