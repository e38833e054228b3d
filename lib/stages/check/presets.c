#include "stages/check/check.h"

#include "base/random.h"
#include "models/detector/class_head.h"
#include "models/detector/example.h"
#include "models/detector/outputs.h"
#include "nn/tape.h"

#include <math.h>

enum { SCENES = 2, POINTS = 12000, NAMES = 11, TEXT_WIDTH = 16, PARTS = 2 };

/* Relative errors of outputs and of gradients, in float32 and in bfloat16. Those of gradients are large
 * because rounding changes the sign of some of ReLU's inputs, which switches their gradient on or off. */
static const double TOLERANCES[2][PARTS] = {{1e-4, 2e-2}, {5e-2, 0.35}};
static const char *const PART_NAMES[PARTS] = {"outputs", "gradients"};

static const struct {
    const char *preset;
    OvNetSettings settings;
} NETWORKS[] = {{"sparse", {.voxel = 0.04}},
                {"uni3detr", {.voxel = 0.04, .width = 128, .queries = 70, .range = {5.12, 5.12, 2.56}}}};

/* A floor and a wall, both uneven. */
static OvExample make_scene(uint64_t key)
{
    OvRandom random = ov_random(key, "scene", 0);
    OvExample scene = {.key = key};

    ov_example_reserve(&scene, POINTS, FALSE);
    scene.n_points = POINTS;
    for (int i = 0; i < POINTS; i++) {
        const float along = 4 * ov_random_unit(&random), across = ov_random_unit(&random);
        const float bump = 0.3F * sinf(3 * along + (float)key) * cosf(9 * across);

        scene.xyz[i][0] = along;
        scene.xyz[i][1] = i % 2 ? 4 * across : 4 + bump;
        scene.xyz[i][2] = i % 2 ? fabsf(bump) : 2 * across;
    }
    return scene;
}

static OvDetector *make_detector(const OvPreset *preset, const OvNetSettings *settings, OvDevice *device)
{
    OvRandom random = ov_random(0, "texts", 0);
    float texts[NAMES * TEXT_WIDTH];
    const OvClassLevel levels[OV_LEVELS] = {{.n = NAMES, .vectors = texts}};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        texts[i] = ov_random_normal(&random) / sqrtf(TEXT_WIDTH);

    OvDetector *detector =
        ov_detector_new(preset, settings, ov_class_head_names(levels, NULL, TEXT_WIDTH, FALSE), device, TRUE);
    ov_params_init(detector->params, 0);
    return detector;
}

/* Keeps a tensor's values, and gives it a gradient that is the same on every device. */
static void take_output(GArray *kept, const float *values, float *gradient, int rows, int cols)
{
    OvRandom random = ov_random(0, "gradient", kept->len);
    const guint count = values ? (guint)(rows * cols) : 0;

    g_array_append_vals(kept, values, count);
    for (guint i = 0; i < count; i++)
        gradient[i] = ov_random_unit(&random);
}

/* A forward and a backward pass. Returns an array of floats for each of PART_NAMES. */
static GPtrArray *run_network(const OvPreset *preset, const OvNetSettings *settings, const OvExample *scenes,
                              OvDevice *device, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(OvDetector) detector = make_detector(preset, settings, device);
    g_autoptr(OvTape) tape = ov_tape_new(device, OV_TRAINING);
    g_auto(OvOutputs) outputs = {0};
    void *inputs = preset->prepare(detector->net, scenes, SCENES, TRUE);
    gboolean ok = ov_outputs_compute(&outputs, detector, tape, inputs, scenes, SCENES, error);
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(float)),
           *gradients = g_array_new(FALSE, FALSE, sizeof(float));

    g_ptr_array_add(parts, kept);
    g_ptr_array_add(parts, g_array_set_size(gradients, (guint)ov_params_size(detector->params)));
    for (int l = 0; ok && l < outputs.layers; l++) {
        const OvRows *v = &outputs.values[l], *d = &outputs.gradients[l];

        take_output(kept, v->code, d->code, v->rows, v->code_size);
        take_output(kept, v->log_sigma, d->log_sigma, v->rows, 1);
        take_output(kept, v->extra, d->extra, v->rows, v->extra_size);
        take_output(kept, v->logits[0], d->logits[0], v->rows, v->names[0]);
    }
    if (ok)
        ov_outputs_backward(&outputs, tape);
    ok = ok && ov_params_read(detector->params, OV_GRADIENTS, &g_array_index(gradients, float, 0), error);
    preset->inputs_free(inputs);
    return ok ? g_steal_pointer(&parts) : NULL;
}

/* The relative error |found - expected| / |expected|, in the L2 norm. */
static double distance(const GArray *found, const GArray *expected)
{
    double apart = 0, length = 0;

    for (guint i = 0; i < expected->len; i++) {
        const double value = g_array_index(expected, float, i), gap = g_array_index(found, float, i) - value;

        apart += gap * gap;
        length += value * value;
    }
    return sqrt(apart / length);
}

static void compare(OvTally *tally, const char *preset, const char *part, const char *with, double difference,
                    double tolerance)
{
    g_autofree char *name = g_strdup_printf("%s, %s, against %s", preset, part, with);
    g_autoptr(GError) failure = NULL;

    if (!(difference <= tolerance))
        ov_fail(&failure, "%s: they differ by %.2g; expected %.2g at most", name, difference, tolerance);
    ov_tally_add(tally, name, difference, failure);
}

static gboolean check_network(OvTally *tally, const char *name, OvNetSettings settings,
                              const OvExample *scenes, OvDevice *device, OvDevice *cpu, GError **error)
{
    const OvPreset *preset = ov_preset_find(name, error);
    g_autoptr(GPtrArray) expected = NULL, found = NULL, again = NULL;

    if (!preset || !preset->complete(&settings, error) ||
        !(expected = run_network(preset, &settings, scenes, cpu, error)) ||
        !(found = run_network(preset, &settings, scenes, device, error)) ||
        !(again = run_network(preset, &settings, scenes, device, error)))
        return ov_fail_in(error, "%s", name);
    for (int p = 0; p < PARTS; p++) {
        compare(tally, name, PART_NAMES[p], "the CPU", distance(found->pdata[p], expected->pdata[p]),
                TOLERANCES[device->dtype == OV_BF16 || device->rounds_products][p]);
        compare(tally, name, PART_NAMES[p], "a second run", distance(again->pdata[p], found->pdata[p]), 0);
    }
    return TRUE;
}

void ov_check_presets(OvTally *tally, OvDevice *device, OvDevice *cpu)
{
    OvExample scenes[SCENES];

    for (int s = 0; s < SCENES; s++)
        scenes[s] = make_scene((uint64_t)s);
    for (size_t n = 0; n < G_N_ELEMENTS(NETWORKS); n++) {
        g_autoptr(GError) failure = NULL;

        if (!check_network(tally, NETWORKS[n].preset, NETWORKS[n].settings, scenes, device, cpu, &failure))
            ov_tally_add(tally, NETWORKS[n].preset, 0, failure);
    }
    for (int s = 0; s < SCENES; s++)
        ov_example_clear(&scenes[s]);
}
