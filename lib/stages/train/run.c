#include "stages/train/run.h"

#include "base/log.h"
#include "base/parallel.h"
#include "models/detector/class_head.h"
#include "nn/tape.h"
#include "stages/train/ranks.h"
#include "stages/train/things.h"

#include <math.h>
#include <omp.h>

static const float BETA1 = 0.9F, BETA2 = 0.999F, ADAM_EPS = 1e-8F;
static const double STEP_DOWN_AT[] = {0.8, 0.95}, STEP_DOWN = 0.1; /* the schedule `steps` */
static const double STEPS_MAX = 1e8;

/* On a CPU loading a batch costs far less than training on it; a GPU leaves most cores to the loader. */
enum { THREADS_PER_GPU_LOSS = 4, LOADERS_MAX = 16 };

static gboolean count_steps(OvRun *run, size_t examples, const OvTrainOptions *options, GError **error)
{
    const double steps = ceil(options->recipe.epochs * (double)examples / options->recipe.batch);

    if (steps > STEPS_MAX)
        return ov_misuse(error, "--epochs: expected at most %g steps in all, found %g", STEPS_MAX, steps);
    run->steps = (gint64)steps;
    return TRUE;
}

static gboolean read_inputs(OvRun *run, const char *scenes_path, OvTrainOptions *options, GError **error)
{
    options->device.gpu = ov_rank().on_node;
    if (!(run->scenes = ov_scenes_open(scenes_path, error)) ||
        !ov_train_options_complete(options, ov_scenes_protocol(run->scenes), error) ||
        (options->classes && !(run->classes = ov_classes_read(options->classes, error))) ||
        !(run->device = ov_device_open(&options->device, ov_threads(), error)) ||
        !(run->targets =
              ov_targets_read(run->scenes, run->classes ? run->classes->vocab : NULL, options, error)) ||
        (options->things &&
         !ov_things_read(&run->prototypes, run->targets, run->scenes, run->classes, options, error)))
        return FALSE;
    options->net.prototypes = run->prototypes ? run->prototypes->vectors->n : 0;
    if (options->recipe.batch < ov_rank().count)
        return ov_misuse(error, "--batch: expected a scene or more for each of %d ranks, found %g in all",
                         ov_rank().count, options->recipe.batch);
    if (!count_steps(run, run->targets->n, options, error) ||
        !(run->dataset = ov_dataset_cache_new(run->scenes, run->targets, options, error)) ||
        !count_steps(run, run->dataset->examples->len, options, error))
        return FALSE;
    /* Weights that never saw colour would be misled by it. */
    options->net.colour = run->dataset->colour;
    return !options->val_truth ||
           (run->validation = ov_validation_new(options, run->scenes, run->steps, error));
}

static gboolean start_from_model(OvRun *run, const char *path, GError **error)
{
    g_auto(OvModelHeader) header = {0};
    g_autoptr(OvH5) model = ov_model_open(path, &header, error);
    int skipped = 0;

    if (!model || !ov_detector_read_weights(run->detector, model, &skipped, error))
        return FALSE;
    if (skipped > 0)
        ov_note("%s: %d of %d parameters are not there in the same shape, and are initialised at random",
                path, skipped, ov_params_count(run->detector->params));
    return TRUE;
}

static gboolean make_network(OvRun *run, GError **error)
{
    const OvTrainOptions *options = run->options;
    OvClassLevel levels[OV_LEVELS] = {ov_any_object};
    const int supervised = !run->classes ? 0 : options->loss & OV_LOSS_LGHA ? OV_LEVELS : 1;

    for (int l = 0; l < supervised; l++) {
        levels[l] = run->classes->levels[l];
        run->loss.parents[l] = levels[l].of_class;
        run->digest = ov_digest(run->digest, levels[l].vectors,
                                (size_t)levels[l].n * (size_t)run->classes->width * sizeof(float));
        run->digest =
            ov_digest(run->digest, levels[l].of_class, (size_t)run->classes->vocab->n * sizeof(gint32));
    }
    run->detector = ov_detector_new(
        options->preset, &options->net,
        ov_class_head_names(levels, NULL, run->classes ? run->classes->width : 1, options->net.bare_cosine),
        run->device, TRUE);
    ov_params_init(run->detector->params, (uint64_t)options->seed);
    return !options->init || start_from_model(run, options->init, error);
}

static gboolean digest_settings(OvRun *run, GError **error)
{
    const OvTrainOptions *o = run->options;
    g_autofree char *net = ov_net_settings_describe(&o->net);
    g_autofree char *text =
        g_strdup_printf("%s; %s; %d %d %d %d %d %" G_GINT64_FORMAT, o->preset->name, net, o->loss,
                        o->schedule, o->matched_only, o->no_augment, o->no_muon, o->seed);

    run->digest = ov_digest(run->digest, &run->dataset->digest, sizeof run->dataset->digest);
    run->digest = ov_digest(ov_digest(run->digest, text, strlen(text)), &o->recipe, sizeof o->recipe);
    if (run->validation)
        run->digest = ov_digest(run->digest, &run->validation->digest, sizeof run->validation->digest);
    if (o->init) {
        const size_t size = ov_params_size(run->detector->params);
        g_autofree float *start = g_new(float, size);

        if (!ov_params_read(run->detector->params, OV_VALUES, start, error))
            return FALSE;
        run->digest = ov_digest(run->digest, start, size * sizeof *start);
    }
    return TRUE;
}

OvRun *ov_run_new(const char *scenes_path, OvTrainOptions *options, GError **error)
{
    const OvRecipe *recipe = &options->recipe;
    g_autoptr(OvRun) run = g_new0(OvRun, 1);

    run->options = options;
    run->records = g_array_new(FALSE, FALSE, sizeof(OvRecord));
    if (!read_inputs(run, scenes_path, options, error) || !make_network(run, error) ||
        !digest_settings(run, error))
        return NULL;
    run->loss.uncertainty = (options->loss & OV_LOSS_SGUR) != 0;
    run->loss.matched_only = options->matched_only;
    run->loss.momentum = recipe->sigma_momentum;
    run->loss.class_weight = recipe->class_weight;
    run->loss.box_weight = recipe->box_weight;
    run->loss.parent_weight = recipe->parent_weight;
    run->loss.emphasis = run->emphasis = ov_targets_emphasis(run->targets, recipe->balance);
    run->loss.sum_over_ranks = ov_ranks_sum;
    run->tape = ov_tape_new(run->device, OV_TRAINING);
    run->optimiser = ov_optimiser_new(run->detector->params,
                                      (OvOptimiserOptions){.beta1 = BETA1,
                                                           .beta2 = BETA2,
                                                           .eps = ADAM_EPS,
                                                           .weight_decay = (float)recipe->weight_decay,
                                                           .spare_vectors = true,
                                                           .clip = (float)recipe->clip,
                                                           .average = recipe->average > 0,
                                                           .muon = !options->no_muon});
    return g_steal_pointer(&run);
}

void ov_run_free(OvRun *run)
{
    if (!run)
        return;
    g_clear_pointer(&run->tape, ov_tape_free);
    g_clear_pointer(&run->optimiser, ov_optimiser_free);
    ov_outputs_clear(&run->outputs);
    ov_detector_free(run->detector);
    g_clear_pointer(&run->device, ov_device_close);
    ov_dataset_cache_free(run->dataset);
    ov_targets_free(run->targets);
    ov_prototypes_free(run->prototypes);
    g_clear_pointer(&run->classes, ov_classes_free);
    g_clear_pointer(&run->scenes, ov_scenes_free);
    ov_validation_free(run->validation);
    g_free(run->emphasis);
    g_array_unref(run->records);
    g_free(run);
}

OvParamBuffer ov_run_model_buffer(const OvRun *run)
{
    return run->options->recipe.average > 0 ? OV_AVERAGES : OV_VALUES;
}

OvLoader *ov_run_loader(const OvRun *run, GError **error)
{
    const gboolean background = ov_device_is_gpu(run->device);
    int threads = ov_threads();

    /* OpenMP's threads spin while they wait, so they cannot share cores with others. On a CPU they do the
     * loading too. */
    if (background) {
        const int for_losses = MAX(ov_threads() / THREADS_PER_GPU_LOSS, 1);

        threads = ov_threads() - for_losses;
        omp_set_num_threads(for_losses);
    }

    return ov_loader_new(run->dataset, run->detector, run->options, run->records->len, run->steps,
                         CLAMP(threads, 1, LOADERS_MAX), background, error);
}

GPtrArray *ov_run_forward(OvRun *run, const OvBatch *batch, OvLossReport *report, GError **error)
{
    int bad_scene;

    if (!ov_outputs_compute(&run->outputs, run->detector, run->tape, batch->inputs, batch->examples,
                            batch->scenes, error))
        return NULL;

    GPtrArray *assignment =
        ov_loss_assign(run->detector, batch->inputs, batch->examples, &run->outputs, &bad_scene);

    if (!assignment) {
        ov_fail(error, "%s: scene %s: the network's outputs are not finite at step %u",
                ov_scenes_path(run->scenes), ov_dataset_cache_name(run->dataset, batch->scene[bad_scene]),
                run->records->len + 1);
        return NULL;
    }
    *report = ov_loss(run->detector, batch->inputs, batch->examples, assignment, &run->loss, &run->loss_state,
                      &run->outputs);
    return assignment;
}

/* `done` is the share of the run at the middle of the step. */
static double learning_rate(const OvTrainOptions *options, double done)
{
    const double warm_up = options->recipe.warm_up;
    double rate = options->recipe.learning_rate;

    if (done < warm_up)
        return rate * done / warm_up;
    if (options->schedule == OV_SCHEDULE_COSINE)
        return rate * (1 + cos(G_PI * (done - warm_up) / (1 - warm_up))) / 2;
    for (size_t i = 0; i < G_N_ELEMENTS(STEP_DOWN_AT); i++)
        rate *= done > STEP_DOWN_AT[i] ? STEP_DOWN : 1;
    return rate;
}

void ov_run_update(OvRun *run, const OvLossReport *report)
{
    const gint64 step = (gint64)run->records->len + 1;
    /* The average spans a fixed share of the steps so far, so the random start is soon forgotten. */
    const double span = MAX(run->options->recipe.average * (double)step, 1);
    OvRecord record = {.total = (float)report->total,
                       .things = (float)report->things,
                       .matches = (float)report->matches,
                       .sigma_base = (float)report->sigma_base,
                       .sigma_novel = (float)report->sigma_novel,
                       .learning_rate =
                           (float)learning_rate(run->options, ((double)step - 0.5) / (double)run->steps)};

    for (int term = 0; term < OV_TERMS; term++)
        record.terms[term] = (float)report->terms[term];
    ov_outputs_backward(&run->outputs, run->tape);
    ov_ranks_sum_gradients(run->device, run->detector->params);
    ov_optimiser_step(run->optimiser, step, record.learning_rate, (float)(1 - 1 / span));
    g_array_append_val(run->records, record);
}
