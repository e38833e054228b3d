#include "stages/train/history.h"

#include "stages/train/tensorboard.h"

#include <math.h>

#define AP_PREFIX "val_ap25_"

enum { ROWS = 400, STEPS_PER_ROW_MAX = 100 };

enum {
    SIGMA_BASE = offsetof(OvRecord, sigma_base) / sizeof(float),
    SIGMA_NOVEL,
    THINGS = offsetof(OvRecord, things) / sizeof(float)
};

struct OvHistory {
    char *csv_path, *events_path;
    FILE *csv, *events;
    const char *names[OV_RECORD_VALUES]; /* NULL for a value that is not shown */
    const OvValidation *validation;
    gint64 step, steps, steps_per_row;
    double sums[OV_RECORD_VALUES], counts[OV_RECORD_VALUES];
};

static void name_values(OvHistory *log, const gboolean shown[OV_TERMS])
{
    static const char *const last[] = {"matches",       "sigma_base",    "sigma_novel",
                                       "gradient_norm", "learning_rate", "things"};

    G_STATIC_ASSERT(1 + OV_TERMS + G_N_ELEMENTS(last) == OV_RECORD_VALUES);
    log->names[0] = "loss";
    for (int term = 0; term < OV_TERMS; term++)
        log->names[1 + term] = shown[term] ? ov_term_names[term] : NULL;
    memcpy(&log->names[1 + OV_TERMS], last, sizeof last);
}

/* Rows are flushed as they come, so that a run can be watched. */
static gboolean flush(FILE *file, const char *path, GError **error)
{
    return !file || (fflush(file) == 0 && !ferror(file)) || ov_fail_errno(error, path);
}

static gboolean open_csv(OvHistory *log, const char *path, GError **error)
{
    log->csv_path = g_strdup(path);
    log->csv = fopen(g_str_equal(path, "-") ? "/dev/stdout" : path, "we");
    if (!log->csv)
        return ov_fail_errno(error, path);
    fputs("step", log->csv);
    for (int i = 0; i < OV_RECORD_VALUES; i++)
        if (log->names[i])
            fprintf(log->csv, ",%s", log->names[i]);
    for (int group = 0; log->validation && group < OV_MAIN_GROUPS; group++)
        fprintf(log->csv, "," AP_PREFIX "%s", ov_main_groups[group].name);
    fputc('\n', log->csv);
    return flush(log->csv, path, error);
}

static gboolean open_events(OvHistory *log, const char *folder, GError **error)
{
    log->events_path = g_build_filename(folder, OV_TENSORBOARD_FILE, NULL);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return ov_fail_errno(error, folder);
    log->events = fopen(log->events_path, "we");
    if (!log->events)
        return ov_fail_errno(error, log->events_path);
    ov_tensorboard_start(log->events);
    return flush(log->events, log->events_path, error);
}

OvHistory *ov_history_open(const char *csv_path, const char *tensorboard_folder, gint64 steps,
                           const gboolean shown[OV_TERMS], gboolean sigma, gboolean things,
                           const OvValidation *validation, GError **error)
{
    g_autoptr(OvHistory) log = g_new0(OvHistory, 1);

    log->validation = validation;
    log->steps = steps;
    log->steps_per_row = CLAMP(steps / ROWS, 1, STEPS_PER_ROW_MAX);
    name_values(log, shown);
    if (!sigma)
        log->names[SIGMA_BASE] = log->names[SIGMA_NOVEL] = NULL;
    if (!things)
        log->names[THINGS] = NULL;
    if ((csv_path && !open_csv(log, csv_path, error)) ||
        (tensorboard_folder && !open_events(log, tensorboard_folder, error)))
        return NULL;
    return g_steal_pointer(&log);
}

void ov_history_free(OvHistory *log)
{
    if (!log)
        return;
    g_clear_pointer(&log->csv, fclose);
    g_clear_pointer(&log->events, fclose);
    g_free(log->csv_path);
    g_free(log->events_path);
    g_free(log);
}

/* `score` is NULL in a row without a validation, whose cells stay empty. */
static void write_scores(const OvHistory *log, const OvValidationScore *score)
{
    for (int group = 0; log->validation && group < OV_MAIN_GROUPS; group++) {
        g_autofree char *name = g_strconcat(AP_PREFIX, ov_main_groups[group].name, NULL);
        const float ap = score ? score->ap[group] : NAN;

        if (log->csv)
            fputc(',', log->csv);
        if (log->csv && !isnan(ap))
            fprintf(log->csv, "%.2f", ap);
        if (log->events && !isnan(ap))
            ov_tensorboard_scalar(log->events, log->step, name, ap);
    }
}

gboolean ov_history_add(OvHistory *log, const OvRecord *record, GError **error)
{
    float values[OV_RECORD_VALUES];

    memcpy(values, record, sizeof values);
    for (int i = 0; i < OV_RECORD_VALUES; i++) {
        log->sums[i] += values[i];
        log->counts[i] +=
            values[i] != 0 || (i != SIGMA_BASE && i != SIGMA_NOVEL); /* a step may have no sigma */
    }

    const size_t before = ov_validations_after(log->validation, log->step++);
    const gboolean validated = ov_validations_after(log->validation, log->step) > before;

    if (log->step % log->steps_per_row != 0 && log->step < log->steps && !validated)
        return TRUE;
    if (log->csv)
        fprintf(log->csv, "%" G_GINT64_FORMAT, log->step);
    for (int i = 0; i < OV_RECORD_VALUES; i++) {
        const double mean = log->sums[i] / MAX(log->counts[i], 1);

        if (log->csv && log->names[i])
            fprintf(log->csv, ",%.6g", mean);
        if (log->events && log->names[i])
            ov_tensorboard_scalar(log->events, log->step, log->names[i], (float)mean);
        log->sums[i] = log->counts[i] = 0;
    }
    write_scores(log, validated ? &g_array_index(log->validation->scores, OvValidationScore, before) : NULL);
    if (log->csv)
        fputc('\n', log->csv);

    return flush(log->csv, log->csv_path, error) && flush(log->events, log->events_path, error);
}
