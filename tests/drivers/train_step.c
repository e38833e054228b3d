/* One training step, laid open. It takes train3d's options, trains for --after steps, and then, without
 * dropout, writes the next step:
 *
 *   points, colours, point_offsets, floor_z      the augmented scenes
 *   objects (x y z l w h yaw label annotated weight, then each secondary label and its weight)
 *   object_offsets, complete (scenes, classes)
 *   texts/LEVEL, parents/LEVEL, emphasis         the class heads' constants; LEVEL is 0, 1 or 2
 *   settings/NAME, weights/NAME, gradients/NAME
 *   layerL/{code, log_sigma, extra, logitsLEVEL, offsets}
 *   layerL/matches (scene, row in the scene, object, quality, then the target code)
 *   average_before, seen_before, average_after   the moving average of ln sigma, for each layer
 *   terms, loss_options (uncertainty, matched_only, momentum, class, box and parent weights)
 *
 * With --time N it also prints, as JSON, the seconds and the FLOPs of an inference and of a step on that
 * batch, and of making a batch on one thread: on a CPU the best of N, on a GPU the mean. */
#include "base/tool.h"
#include "flops.h"
#include "models/detector/class_head.h"
#include "nn/tape.h"
#include "stages/train/run.h"

#include <math.h>
#include <stdio.h>

enum { OBJECT_COLUMNS = 10 + 2 * OV_SECONDARY_LABELS };

G_GNUC_PRINTF(5, 6)
static void put(OvH5 *file, const float *values, int rows, int cols, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *name = g_strdup_vprintf(format, arguments);

    va_end(arguments);
    ov_h5_append(file, name, OV_H5_F32, values, (size_t)rows, (size_t)cols);
}

static void put_scenes(OvH5 *file, const OvBatch *batch, int classes)
{
    gint32 points = 0, objects = 0;

    ov_h5_append(file, "point_offsets", OV_H5_I32, &points, 1, 0);
    ov_h5_append(file, "object_offsets", OV_H5_I32, &objects, 1, 0);
    put(file, NULL, 0, OBJECT_COLUMNS, "objects");
    for (const OvExample *scene = batch->examples; scene < batch->examples + batch->scenes; scene++) {
        put(file, (const float *)scene->xyz, scene->n_points, 3, "points");
        if (scene->rgb)
            ov_h5_append(file, "colours", OV_H5_U8, scene->rgb, (size_t)scene->n_points, 3);
        put(file, &scene->floor_z, 1, 0, "floor_z");
        ov_h5_append(file, "complete", OV_H5_U8, scene->complete, 1, (size_t)classes);
        for (const OvObject *o = scene->objects; o < scene->objects + scene->n_objects; o++) {
            float row[OBJECT_COLUMNS] = {[7] = (float)o->label, (float)o->annotated, o->weight};

            for (int r = 0; r < OV_SECONDARY_LABELS; r++) {
                row[10 + 2 * r] = (float)o->secondary[r].label;
                row[11 + 2 * r] = o->secondary[r].weight;
            }

            memcpy(row, &o->box, sizeof o->box);
            put(file, row, 1, OBJECT_COLUMNS, "objects");
        }
        points += scene->n_points;
        objects += scene->n_objects;
        ov_h5_append(file, "point_offsets", OV_H5_I32, &points, 1, 0);
        ov_h5_append(file, "object_offsets", OV_H5_I32, &objects, 1, 0);
    }
}

static void put_constants(OvH5 *file, const OvRun *run)
{
    const OvLossOptions *o = &run->loss;
    const double loss[] = {o->uncertainty,  o->matched_only, o->momentum,
                           o->class_weight, o->box_weight,   o->parent_weight};

    ov_detector_write_settings(run->detector, file);
    ov_h5_write(file, "loss_options", OV_H5_F64, loss, G_N_ELEMENTS(loss), 0);
    put(file, run->emphasis, run->targets->classes, 0, "emphasis");
    for (OvLevel level = 0; level < OV_LEVELS; level++) {
        int names, axes;
        const float *texts = ov_class_head_texts(run->detector->names, level, &names, &axes);
        g_autofree char *parents = g_strdup_printf("parents/%d", level);

        if (texts)
            put(file, texts, names, axes, "texts/%d", level);
        if (o->parents[level])
            ov_h5_write(file, parents, OV_H5_I32, o->parents[level], (size_t)run->targets->classes, 0);
    }
}

static void put_layer(OvH5 *file, const OvOutputs *outputs, const GPtrArray *assignment, int l)
{
    const OvRows *rows = &outputs->values[l];
    g_autofree char *offsets = g_strdup_printf("layer%d/offsets", l);

    ov_h5_write(file, offsets, OV_H5_I32, outputs->tensors[l].offsets, (size_t)outputs->scenes + 1, 0);
    put(file, rows->code, rows->rows, rows->code_size, "layer%d/code", l);
    put(file, rows->log_sigma, rows->rows, 1, "layer%d/log_sigma", l);
    if (rows->extra)
        put(file, rows->extra, rows->rows, rows->extra_size, "layer%d/extra", l);
    for (int level = 0; level < OV_LEVELS; level++)
        if (rows->logits[level])
            put(file, rows->logits[level], rows->rows, rows->names[level], "layer%d/logits%d", l, level);
    put(file, NULL, 0, 4 + rows->code_size, "layer%d/matches", l);
    for (int s = 0; s < outputs->scenes; s++) {
        const GArray *matches = assignment->pdata[l * outputs->scenes + s];

        for (guint i = 0; i < matches->len; i++) {
            const OvMatch *match = &g_array_index(matches, OvMatch, i);
            float row[4 + OV_CODE_MAX] = {(float)s, (float)match->row, (float)match->object, match->quality};

            memcpy(row + 4, match->code, sizeof match->code);
            put(file, row, 1, 4 + rows->code_size, "layer%d/matches", l);
        }
    }
}

static gboolean put_params(OvH5 *file, const OvParams *params, OvParamBuffer buffer, const char *group,
                           GError **error)
{
    g_autofree float *flat = g_new(float, ov_params_size(params));

    if (!ov_params_read(params, buffer, flat, error))
        return FALSE;
    for (int i = 0; i < ov_params_count(params); i++) {
        const OvParam *param = ov_params_at(params, i);

        put(file, flat + param->offset, param->rows, param->cols, "%s/%s", group, param->name);
    }
    return TRUE;
}

static gboolean dump(OvRun *run, const OvBatch *batch, const char *path, GError **error)
{
    const OvLossState before = run->loss_state;
    OvLossReport report;

    run->outputs.no_dropout = TRUE;

    g_autoptr(GPtrArray) assignment = ov_run_forward(run, batch, &report, error);
    g_autoptr(OvH5) file = assignment ? ov_h5_create(path, "step", 1, error) : NULL;

    run->outputs.no_dropout = FALSE;
    if (!file)
        return FALSE;
    put_scenes(file, batch, run->targets->classes);
    put_constants(file, run);
    for (int l = 0; l < run->outputs.layers; l++)
        put_layer(file, &run->outputs, assignment, l);
    put(file, before.average, run->outputs.layers, 0, "average_before");
    ov_h5_write(file, "seen_before", OV_H5_I32, before.seen, (size_t)run->outputs.layers, 0);
    put(file, run->loss_state.average, run->outputs.layers, 0, "average_after");
    ov_h5_write(file, "terms", OV_H5_F64, report.terms, OV_TERMS, 0);
    ov_outputs_backward(&run->outputs, run->tape);
    return put_params(file, run->detector->params, OV_VALUES, "weights", error) &&
           put_params(file, run->detector->params, OV_GRADIENTS, "gradients", error) &&
           ov_h5_commit(file, error);
}

static gboolean train_on(OvRun *run, const OvBatch *batch, int steps, GError **error)
{
    for (int i = 0; i < steps; i++) {
        OvLossReport report;
        g_autoptr(GPtrArray) assignment = ov_run_forward(run, batch, &report, error);

        if (!assignment)
            return FALSE;
        ov_run_update(run, &report);
    }
    return ov_tape_sync(run->tape, error);
}

typedef struct {
    OvRun *run;
    const OvBatch *batch;
    OvTape *tape; /* this and the next two are inference's */
    void *inputs;
    OvOutputs outputs;
} Timed;

typedef gboolean Work(Timed *timed, int repeats, GError **error);

static gboolean train(Timed *timed, int repeats, GError **error)
{
    return train_on(timed->run, timed->batch, repeats, error);
}

static gboolean infer(Timed *timed, int repeats, GError **error)
{
    for (int i = 0; i < repeats; i++)
        if (!ov_outputs_compute(&timed->outputs, timed->run->detector, timed->tape, timed->inputs,
                                timed->batch->examples, timed->batch->scenes, error))
            return FALSE;
    return TRUE;
}

static gboolean load(Timed *timed, int repeats, GError **error)
{
    for (int i = 0; i < repeats; i++) {
        g_autoptr(OvBatch) batch =
            ov_batch_new(timed->run->dataset, timed->run->detector, timed->run->options, i, error);

        if (!batch)
            return FALSE;
    }
    return TRUE;
}

/* The first repeat warms up, and is counted. A GPU overlaps those that follow, so they are timed together. */
static gboolean print_time(const char *name, Work *work, Timed *timed, int repeats, GError **error)
{
    const int together = ov_device_is_gpu(timed->run->device) ? repeats : 1;
    double best = INFINITY;

    start_counting(timed->run->device);

    gboolean ok = work(timed, 1, error);
    const double flops = stop_counting(timed->run->device);

    for (int done = 0; ok && done < repeats; done += together) {
        g_autoptr(GTimer) timer = g_timer_new();

        ok = work(timed, together, error);
        best = fmin(best, g_timer_elapsed(timer, NULL) / together);
    }
    printf(", \"%s\": {\"seconds\": %g, \"flops\": %g}", name, best, flops);
    return ok;
}

static gboolean time_steps(OvRun *run, const OvBatch *batch, int steps, GError **error)
{
    Timed timed = {run, batch, ov_tape_new(run->device, OV_INFERENCE),
                   batch->preset->prepare(run->detector->net, batch->examples, batch->scenes, FALSE)};

    printf("{\"device\": \"%s\", \"scenes\": %d", ov_device_describe(run->device), batch->scenes);

    gboolean ok = print_time("inference", infer, &timed, steps, error);

    ov_tape_free(timed.tape);
    ov_outputs_clear(&timed.outputs);
    batch->preset->inputs_free(timed.inputs);
    ok = ok && print_time("training step", train, &timed, steps, error) &&
         print_time("loading", load, &timed, steps, error);
    puts("}");
    return ok;
}

static gboolean drive(const char *out, const char *scenes, OvTrainOptions *options, int after, int timed,
                      GError **error)
{
    g_autoptr(OvRun) run = ov_run_new(scenes, options, error);

    for (int step = 0; run && step <= after; step++) {
        g_autoptr(OvBatch) batch = ov_batch_new(run->dataset, run->detector, options, step, error);

        if (!batch || (step < after && !train_on(run, batch, 1, error)))
            return FALSE;
        if (step == after)
            return (!out || dump(run, batch, out, error)) &&
                   (timed == 0 || time_steps(run, batch, timed, error));
    }
    return FALSE;
}

int main(int argc, char **argv)
{
    g_auto(OvTrainOptions) options = ov_train_options_unset();
    g_autofree GOptionEntry *entries = ov_train_option_entries(&options);
    g_autofree char *out = NULL;
    int after = 0, timed = 0;
    const GOptionEntry own[] = {{"after", 0, 0, G_OPTION_ARG_INT, &after, "Train for N steps first", "N"},
                                {"time", 0, 0, G_OPTION_ARG_INT, &timed, "Time N steps", "N"},
                                G_OPTION_ENTRY_NULL};
    GError *error = NULL;
    g_auto(GStrv) in = ov_tool_parse(&(OvTool){.summary = "Write out or time one training step.",
                                               .operands = "SCENES.h5",
                                               .min_operands = 1,
                                               .max_operands = 1,
                                               .options = {own, entries},
                                               .output = &out,
                                               .output_name = "STEP.h5",
                                               .output_optional = TRUE,
                                               .seed = &options.seed},
                                     argc, argv);

    return ov_tool_finish(drive(out, in[0], &options, MAX(after, 0), timed, &error), &error);
}
