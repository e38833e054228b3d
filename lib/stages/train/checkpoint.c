#include "stages/train/checkpoint.h"

#include "base/log.h"

#define KIND "checkpoint"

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
    return ov_h5_commit(file, error);
}

static gboolean read_records(GArray *records, OvH5 *file, size_t steps, size_t width, GError **error)
{
    const size_t values = CLAMP(width, offsetof(OvRecord, things) / sizeof(float), OV_RECORD_VALUES);
    g_autofree float *rows = ov_h5_read(file, "records", OV_H5_F32, steps, values, error);

    for (size_t step = 0; rows && step < steps; step++) {
        OvRecord record = {0};

        memcpy(&record, rows + step * values, values * sizeof *rows);
        g_array_append_val(records, record);
    }
    return rows != NULL;
}

static gboolean read_state(OvRun *run, OvH5 *file, GError **error)
{
    size_t steps, width;

    if (!ov_h5_shape(&steps, &width, NULL, file, "records", error))
        return FALSE;
    if (steps > (size_t)run->steps)
        return ov_fail(error, "%s: expected at most %" G_GINT64_FORMAT " steps, found %zu", ov_h5_path(file),
                       run->steps, steps);
    if (!read_records(run->records, file, steps, width, error) ||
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
    return TRUE;
}

gboolean ov_checkpoint_resume(OvRun *run, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;

    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, error);
    size_t rows, width;

    if (!file || !ov_h5_shape(&rows, &width, NULL, file, "records", error))
        return FALSE;
    if ((guint64)ov_h5_get_integer(file, "digest", 0) != run->digest) {
        ov_warn("%s is from a run with other inputs or settings; starting afresh", path);
        return TRUE;
    }
    if (!read_state(run, file, error))
        return FALSE;
    ov_note("going on from step %u, saved in %s", run->records->len, path);
    return TRUE;
}
