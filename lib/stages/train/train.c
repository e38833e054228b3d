#include "stages/train/train.h"

#include "base/log.h"
#include "base/output.h"
#include "base/overwrite.h"
#include "base/tool.h"
#include "nn/tape.h"
#include "stages/train/checkpoint.h"
#include "stages/train/ranks.h"
#include "stages/train/tensorboard.h"

#include <glib/gstdio.h>
#include <math.h>
#include <signal.h>

/* docs/training.md has the learning curve behind these. */
enum { USEFUL_BOXES = 100, USEFUL_STEPS = 200 };

static const int STOP_SIGNALS[] = {SIGTERM, SIGUSR1, SIGINT};

typedef struct {
    OvRun *run;
    const char *checkpoint; /* NULL for none */
    OvHistory *history;
    OvBatch *pending; /* the batch whose update the device may still be working on */
} Session;

static volatile sig_atomic_t stop_requested;

static void request_stop(int number G_GNUC_UNUSED)
{
    stop_requested = TRUE;
}

/* Of several ranks, the first writes every file. */
static gboolean writes(void)
{
    return ov_rank().index == 0;
}

static void session_clear(Session *session)
{
    ov_history_free(session->history);
    ov_batch_free(session->pending);
    ov_run_free(session->run);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

static gboolean fail_not_finite(const OvRun *run, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autofree size_t *scene = ov_batch_draw(run->dataset, run->options, (gint64)run->records->len - 1);

    for (int s = 0; s < run->options->recipe.batch; s++)
        g_string_append_printf(names, "%s%s", s ? ", " : "", ov_dataset_cache_name(run->dataset, scene[s]));
    return ov_fail(error, "%s: scene %s: the gradient is not finite at step %u", ov_scenes_path(run->scenes),
                   names->str, run->records->len);
}

static gboolean save_model(const OvRun *run, const char *path, GError **error)
{
    g_autoptr(OvH5) file = ov_model_create(path, error);

    return file &&
           ov_detector_write(run->detector, ov_run_model_buffer(run), run->classes, run->prototypes, file,
                             error) &&
           ov_h5_commit(file, error);
}

/* Scores the weights as detect3d would read them from a model file. The first rank alone does so. */
static gboolean validate_if_due(const OvRun *run, GError **error)
{
    OvValidation *validation = run->validation;
    g_autofree char *path = NULL;

    if (!validation || !writes() ||
        validation->scores->len == ov_validations_after(validation, run->records->len))
        return TRUE;

    const int file = g_file_open_tmp("ov3d-model-XXXXXX", &path, error);

    if (file < 0)
        return FALSE;
    g_close(file, NULL);

    const gboolean scored =
        save_model(run, path, error) && ov_validate(validation, path, &run->options->device, error);

    g_unlink(path);
    if (!scored || !run->options->keep_best || ov_validation_best(validation) + 1 != validation->scores->len)
        return scored;
    if (!validation->best)
        validation->best = g_new(float, ov_params_size(run->detector->params));
    return ov_params_read(run->detector->params, ov_run_model_buffer(run), validation->best, error);
}

static void restore_best(const OvRun *run)
{
    ov_params_write(run->detector->params, ov_run_model_buffer(run), run->validation->best);
    ov_note("keeping the model of step %" G_GINT64_FORMAT ", which had the best validation AP",
            ov_validation_step(run->validation, ov_validation_best(run->validation)));
}

/* Checks and logs the last step, once the device has been waited for. */
static gboolean settle(Session *session, GError **error)
{
    const OvRun *run = session->run;
    g_autoptr(OvBatch) batch = g_steal_pointer(&session->pending);

    if (!batch)
        return TRUE;

    OvRecord *record = &g_array_index(run->records, OvRecord, run->records->len - 1);

    record->gradient_norm = ov_optimiser_gradient_norm(run->optimiser);
    if (!isfinite(record->gradient_norm) || !isfinite(record->total))
        return fail_not_finite(run, error);
    return validate_if_due(run, error) && ov_history_add(session->history, record, error);
}

/* A checkpoint is saved here, when the next forward pass has shown the weights to be finite, and before it
 * has changed anything but the moving average. */
static gboolean take_step(Session *session, OvLoader *loader, gboolean save, gboolean stop, GError **error)
{
    OvRun *run = session->run;
    const OvLossState before = run->loss_state;
    g_autoptr(OvBatch) batch = ov_loader_next(loader, error);
    OvLossReport report;
    g_autoptr(GPtrArray) assignment = batch ? ov_run_forward(run, batch, &report, error) : NULL;

    if (!assignment || !settle(session, error) ||
        (save && session->checkpoint && writes() &&
         !ov_checkpoint_write(run, &before, session->checkpoint, error)))
        return FALSE;
    if (stop) {
        ov_ranks_meet(); /* a rank's exit ends them all, so the checkpoint must be whole first */
        return ov_fail(error, "stopped after step %u of %" G_GINT64_FORMAT "%s", run->records->len,
                       run->steps, session->checkpoint ? "; the same command resumes from there" : "");
    }
    ov_run_update(run, &report);
    session->pending = g_steal_pointer(&batch);
    return TRUE;
}

static gboolean take_steps(Session *session, GError **error)
{
    const OvRun *run = session->run;
    const guint first = run->records->len;
    g_autoptr(OvLoader) loader = ov_run_loader(run, error);

    if (!loader)
        return FALSE;

    g_autoptr(OvProgress) progress = ov_progress_new("training", (size_t)(run->steps - first));
    g_autoptr(GTimer) since_saved = g_timer_new();

    while (run->records->len < run->steps) {
        const gboolean stop =
            ov_ranks_any(stop_requested || (int)(run->records->len - first) == run->options->stop_after);
        const gboolean save = stop || g_timer_elapsed(since_saved, NULL) >= run->options->checkpoint_seconds;

        if (!take_step(session, loader, save, stop, error))
            return FALSE;
        if (save)
            g_timer_start(since_saved);
        ov_progress_add(progress, 1);
    }
    if (!ov_tape_sync(run->tape, error) || !settle(session, error))
        return FALSE;
    ov_ranks_meet();
    return TRUE;
}

static gboolean take_steps_until_signal(Session *session, GError **error)
{
    const struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    struct sigaction before[G_N_ELEMENTS(STOP_SIGNALS)];

    for (size_t i = 0; i < G_N_ELEMENTS(STOP_SIGNALS); i++)
        sigaction(STOP_SIGNALS[i], &action, &before[i]);

    const gboolean ok = take_steps(session, error);

    for (size_t i = 0; i < G_N_ELEMENTS(STOP_SIGNALS); i++)
        sigaction(STOP_SIGNALS[i], &before[i], NULL);
    return ok;
}

/* Opens the logs, and gives them the steps that a checkpoint brought. */
static gboolean open_history(Session *session, GError **error)
{
    const OvRun *run = session->run;
    const OvTrainOptions *options = run->options;
    const gboolean shown[OV_TERMS] = {[OV_TERM_CLASS] = TRUE,
                                      [OV_TERM_PARENTS] = run->loss.parents[OV_LEVEL_MID] != NULL,
                                      [OV_TERM_BOX_BASE] = options->base != NULL,
                                      [OV_TERM_BOX_NOVEL] = options->novel != NULL,
                                      [OV_TERM_IOU] = options->preset->own_loss != NULL,
                                      [OV_TERM_IOU_PREDICT] = options->preset == &ov_preset_uni3detr};

    session->history = ov_history_open(writes() ? options->log : NULL, writes() ? options->tensorboard : NULL,
                                       run->steps, shown, run->loss.uncertainty, run->prototypes != NULL,
                                       writes() ? run->validation : NULL, error);
    for (guint i = 0; session->history && i < run->records->len; i++)
        if (!ov_history_add(session->history, &g_array_index(run->records, OvRecord, i), error))
            return FALSE;
    return session->history != NULL;
}

/* Finds an unwritable path before training, and not after it. */
static gboolean can_write(const char *path, GError **error)
{
    g_autoptr(OvOutput) trial = writes() ? ov_output_open(path, error) : NULL;

    return trial || !writes();
}

/* Each rank has read the inputs and the checkpoint for itself. */
static gboolean meet_ranks(const OvRun *run, const char *checkpoint, GError **error)
{
    if (!ov_ranks_agree(run->digest))
        return ov_fail(error, "expected the same inputs and settings on all %d ranks", ov_rank().count);
    if (!ov_ranks_agree(run->records->len))
        return ov_fail(error, "%s: expected a checkpoint that every rank can read",
                       checkpoint ? checkpoint : "-");
    ov_ranks_link(run->device);
    if (ov_rank().count > 1)
        ov_note("%d ranks share each batch", ov_rank().count);
    return TRUE;
}

static char *checkpoint_path(const char *model_path, const OvTrainOptions *options)
{
    const gboolean is_stream =
        g_str_equal(model_path, "-") ||
        (g_file_test(model_path, G_FILE_TEST_EXISTS) && !g_file_test(model_path, G_FILE_TEST_IS_REGULAR));

    if (options->checkpoint)
        return g_strdup(options->checkpoint);
    return is_stream ? NULL : g_strconcat(model_path, ".checkpoint", NULL);
}

/* Those whose paths are derived from options; ov_tool_parse() has registered the model and --log. */
static gboolean register_outputs(const char *checkpoint, const OvTrainOptions *options, GError **error)
{
    g_autofree char *events =
        options->tensorboard ? g_build_filename(options->tensorboard, OV_TENSORBOARD_FILE, NULL) : NULL;

    if (!g_strcmp0(checkpoint, "-"))
        return ov_misuse(error, "--checkpoint: expected a file, found -");
    if (!ov_overwrite_add_output("--tensorboard", events, error) ||
        !ov_overwrite_add_output("--checkpoint", checkpoint, error))
        return FALSE;
    if (checkpoint) /* resuming reads it, and refuses any other kind of file */
        ov_overwrite_allow(checkpoint);
    return TRUE;
}

/* Fine-tuning starts from what another run has learnt. */
static void warn_if_too_little(const OvRun *run)
{
    double boxes = 0;

    for (int c = 0; c < run->targets->classes; c++)
        boxes += run->targets->count[c];
    if (run->options->init || !writes() || (boxes >= USEFUL_BOXES && run->steps >= USEFUL_STEPS))
        return;
    ov_note("warning: too little training for a useful detector: %.0f boxes, by weight, in %zu scene%s, and "
            "%" G_GINT64_FORMAT " steps, where %d boxes and %d steps are the least; %s",
            floor(boxes), run->targets->n, run->targets->n == 1 ? "" : "s", run->steps, USEFUL_BOXES,
            USEFUL_STEPS,
            boxes < USEFUL_BOXES ? "add scenes, or start from another model with --init" : "raise --epochs");
}

gboolean ov_train(const char *model_path, const char *scenes_path, OvTrainOptions *options, GError **error)
{
    g_autofree char *checkpoint = checkpoint_path(model_path, options);
    g_auto(Session) session = {.checkpoint = checkpoint};

    if (!register_outputs(checkpoint, options, error) ||
        !ov_option_range("--rank-timeout", options->rank_timeout, 1, G_MAXINT, error) ||
        !ov_ranks_start(options->rank_timeout, error) || !can_write(model_path, error) ||
        (checkpoint && !can_write(checkpoint, error)) ||
        !(session.run = ov_run_new(scenes_path, options, error)) ||
        (checkpoint && !ov_checkpoint_resume(session.run, checkpoint, error)) ||
        !meet_ranks(session.run, checkpoint, error) ||
        (checkpoint && writes() && !ov_checkpoint_make_current(session.run, checkpoint, error)) ||
        !open_history(&session, error))
        return FALSE;

    const OvRun *run = session.run;
    const double scenes = (double)(run->steps - run->records->len) * options->recipe.batch;
    g_autoptr(GTimer) timer = g_timer_new();

    ov_note("%s, %.1f M parameters, %" G_GINT64_FORMAT " steps of %g scenes, on %s", options->preset->name,
            (double)ov_params_size(run->detector->params) / 1e6, run->steps, options->recipe.batch,
            ov_device_describe(run->device));
    warn_if_too_little(run);
    if (!take_steps_until_signal(&session, error))
        return FALSE;
    ov_note("trained in %.1f s, at %.1f scenes/s", g_timer_elapsed(timer, NULL),
            scenes / g_timer_elapsed(timer, NULL));
    if (!writes())
        return TRUE;
    if (run->validation && run->validation->best)
        restore_best(run);
    if (!save_model(run, model_path, error))
        return FALSE;
    if (checkpoint)
        g_unlink(checkpoint);
    return TRUE;
}
