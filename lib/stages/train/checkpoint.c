#include "stages/train/checkpoint.h"

#include "base/log.h"

#include <stdio.h>

#define KIND OV_CHECKPOINT_KIND

enum { FORMAT_VERSION = 1 };

/* Gradients are zero between steps. */
static const char *const BUFFER_NAMES[OV_PARAM_BUFFERS] = {[OV_VALUES] = "values",
                                                           [OV_FIRST_MOMENTS] = "first_moments",
                                                           [OV_SECOND_MOMENTS] = "second_moments",
                                                           [OV_AVERAGES] = "averages"};

static gboolean is_saved(const OvRun *run, OvParamBuffer buffer)
{
    return BUFFER_NAMES[buffer] && (buffer != OV_AVERAGES || run->options->recipe.average > 0);
}

gboolean ov_checkpoint_write(const OvRun *run, const OvLossState *loss_state, const char *path,
                             GError **error)
{
    const size_t size = ov_params_size(run->detector->params);
    g_autofree float *flat = g_new(float, size);
    g_autoptr(OvH5) file = ov_h5_create(path, KIND, FORMAT_VERSION, error);

    if (!file)
        return FALSE;
    ov_h5_set_integer(file, "digest", (int64_t)run->digest);
    ov_h5_write(file, "records", OV_H5_F32, run->records->data, run->records->len, OV_RECORD_VALUES);
    ov_h5_write(file, "log_sigma_average", OV_H5_F32, loss_state->average, OV_LAYERS_MAX, 0);
    ov_h5_write(file, "log_sigma_seen", OV_H5_I32, loss_state->seen, OV_LAYERS_MAX, 0);
    for (OvParamBuffer buffer = 0; buffer < OV_PARAM_BUFFERS; buffer++)
        if (is_saved(run, buffer)) {
            if (!ov_params_read(run->detector->params, buffer, flat, error))
                return FALSE;
            ov_h5_write(file, BUFFER_NAMES[buffer], OV_H5_F32, flat, size, 0);
        }
    if (run->validation)
        ov_h5_write(file, "validation", OV_H5_F32, run->validation->scores->data,
                    run->validation->scores->len, OV_MAIN_GROUPS);
    if (run->validation && run->validation->best)
        ov_h5_write(file, "best", OV_H5_F32, run->validation->best, size, 0);
    /* With a model's entries too, so that detect3d reads it. */
    return ov_detector_write(run->detector, ov_run_model_buffer(run), run->classes, run->prototypes, file,
                             error) &&
           ov_h5_commit(file, error);
}

static gboolean read_validation(const OvRun *run, OvH5 *file, GError **error)
{
    OvValidation *validation = run->validation;
    const size_t count = ov_validations_after(validation, run->records->len);

    if (count == 0)
        return TRUE;
    g_array_set_size(validation->scores, (guint)count);
    return ov_h5_read_rows(validation->scores->data, file, "validation", OV_H5_F32, 0, count, OV_MAIN_GROUPS,
                           error) &&
           (!run->options->keep_best ||
            (validation->best =
                 ov_h5_read(file, "best", OV_H5_F32, ov_params_size(run->detector->params), 0, error)));
}

static gboolean read_state(OvRun *run, OvH5 *file, GError **error)
{
    size_t steps, width;

    if (!ov_h5_shape(&steps, &width, NULL, file, "records", error))
        return FALSE;
    if (steps > (size_t)run->steps)
        return ov_fail(error, "%s: expected at most %" G_GINT64_FORMAT " steps, found %zu", ov_h5_path(file),
                       run->steps, steps);
    g_array_set_size(run->records, (guint)steps);
    if (!ov_h5_read_rows(run->records->data, file, "records", OV_H5_F32, 0, steps, OV_RECORD_VALUES, error) ||
        !ov_h5_read_rows(run->loss_state.average, file, "log_sigma_average", OV_H5_F32, 0, OV_LAYERS_MAX, 0,
                         error) ||
        !ov_h5_read_rows(run->loss_state.seen, file, "log_sigma_seen", OV_H5_I32, 0, OV_LAYERS_MAX, 0, error))
        return FALSE;
    for (OvParamBuffer buffer = 0; buffer < OV_PARAM_BUFFERS; buffer++)
        if (is_saved(run, buffer)) {
            g_autofree float *flat = ov_h5_read(file, BUFFER_NAMES[buffer], OV_H5_F32,
                                                ov_params_size(run->detector->params), 0, error);

            if (!flat)
                return FALSE;
            ov_params_write(run->detector->params, buffer, flat);
        }
    return read_validation(run, file, error);
}

/* Where the checkpoint of the run with this digest waits while another run uses `path`. */
static char *path_aside(const char *path, guint64 digest)
{
    return g_strdup_printf("%s.%016" G_GINT64_MODIFIER "x", path, digest);
}

/* Leaves *digest as it is if there is no such file. */
static gboolean read_digest(guint64 *digest, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;

    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, error);
    size_t rows, width;

    if (!file || !ov_h5_shape(&rows, &width, NULL, file, "records", error))
        return FALSE;
    *digest = (guint64)ov_h5_get_integer(file, "digest", 0);
    return TRUE;
}

gboolean ov_checkpoint_resume(OvRun *run, const char *path, GError **error)
{
    g_autofree char *aside = path_aside(path, run->digest);
    const char *const candidates[] = {path, aside};

    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        guint64 digest = ~run->digest;

        if (!read_digest(&digest, candidates[i], error))
            return FALSE;
        if (digest != run->digest)
            continue;

        g_autoptr(OvH5) file = ov_h5_open(candidates[i], KIND, FORMAT_VERSION, error);

        if (!file || !read_state(run, file, error))
            return FALSE;
        ov_note("resuming from step %u, saved in %s", run->records->len, candidates[i]);
        break;
    }
    return TRUE;
}

gboolean ov_checkpoint_make_current(const OvRun *run, const char *path, GError **error)
{
    guint64 digest = run->digest;

    if (!read_digest(&digest, path, error))
        return FALSE;

    g_autofree char *theirs = path_aside(path, digest), *ours = path_aside(path, run->digest);

    if (digest != run->digest) {
        if (rename(path, theirs) != 0)
            return ov_fail_errno(error, theirs);
        ov_warn("%s is from other inputs or settings; moved it to %s, from where its own command will resume",
                path, theirs);
    }
    return g_file_test(path, G_FILE_TEST_EXISTS) || !g_file_test(ours, G_FILE_TEST_EXISTS) ||
           rename(ours, path) == 0 || ov_fail_errno(error, ours);
}
