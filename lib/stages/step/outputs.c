#include "stages/step/outputs.h"

#include "base/folder.h"
#include "base/log.h"
#include "stages/step/fingerprint.h"
#include "stages/step/record.h"

#include <unistd.h>

#define PREVIOUS ".work/previous"

typedef enum { ABSENT, OWN, EDITED, UNRECORDED, FOREIGN } State;

typedef struct {
    const char *path;
    gboolean by_product;
    State state;
    char *moved_to; /* NULL while it is in place */
} Output;

struct OvStepOutputs {
    const OvStep *step;
    const json_t *record;
    json_t *found; /* as a record's outputs */
    gboolean interrupted;
    size_t n;
    Output output[];
};

static json_t *recorded(const OvStepOutputs *outputs)
{
    return json_object_get(outputs->record, "outputs");
}

static json_t *look_at_all(const OvStepOutputs *outputs, GError **error)
{
    g_autoptr(json_t) found = json_object();

    for (size_t i = 0; i < outputs->n; i++) {
        const char *path = outputs->output[i].path;

        if (json_object_set_new(found, path, ov_record_look(outputs->record, path, error)) != 0)
            return NULL;
    }
    return g_steal_pointer(&found);
}

static State state_of(const OvStepOutputs *outputs, const char *path)
{
    const char *now = ov_record_content(outputs->found, path),
               *then = ov_record_content(recorded(outputs), path);

    if (g_str_equal(now, OV_ABSENT))
        return ABSENT;
    if (g_str_equal(now, then))
        return OWN;
    if (outputs->interrupted)
        return UNRECORDED;
    if (!g_str_equal(then, OV_ABSENT))
        return EDITED;
    return outputs->step->adopt ? UNRECORDED : FOREIGN;
}

OvStepOutputs *ov_step_outputs_inspect(const OvStep *step, const json_t *record, gboolean interrupted,
                                       GError **error)
{
    const size_t n_by_products = step->by_products ? g_strv_length(step->by_products) : 0;
    g_autoptr(OvStepOutputs) outputs =
        g_malloc0(sizeof(OvStepOutputs) + (2 + n_by_products) * sizeof(Output));

    *outputs = (OvStepOutputs){.step = step, .record = record, .interrupted = interrupted};
    outputs->output[outputs->n++].path = step->target;
    if (step->folder)
        outputs->output[outputs->n++].path = step->folder;
    for (size_t i = 0; i < n_by_products; i++)
        outputs->output[outputs->n++] = (Output){.path = step->by_products[i], .by_product = TRUE};
    if (!(outputs->found = look_at_all(outputs, error)))
        return NULL;
    for (size_t i = 0; i < outputs->n; i++)
        outputs->output[i].state = state_of(outputs, outputs->output[i].path);
    return g_steal_pointer(&outputs);
}

void ov_step_outputs_free(OvStepOutputs *outputs)
{
    for (size_t i = 0; i < outputs->n; i++)
        g_free(outputs->output[i].moved_to);
    json_decref(outputs->found);
    g_free(outputs);
}

gboolean ov_step_outputs_are_complete(const OvStepOutputs *outputs)
{
    for (const Output *output = outputs->output; output < outputs->output + outputs->n; output++) {
        const gboolean was_written =
            !g_str_equal(ov_record_content(recorded(outputs), output->path), OV_ABSENT);

        if (!output->by_product && (output->state >= UNRECORDED || (output->state == ABSENT && was_written)))
            return FALSE;
    }
    return TRUE;
}

json_t *ov_step_outputs_refreshed(const OvStepOutputs *outputs)
{
    json_t *refreshed = json_copy(recorded(outputs));

    for (const Output *output = outputs->output; output < outputs->output + outputs->n; output++)
        if (output->state == OWN)
            json_object_set(refreshed, output->path, json_object_get(outputs->found, output->path));
    return refreshed;
}

gboolean ov_step_outputs_check(const OvStepOutputs *outputs, GError **error)
{
    for (const Output *output = outputs->output; output < outputs->output + outputs->n; output++)
        if (output->state == FOREIGN) {
            g_autofree char *path = g_canonicalize_filename(output->path, NULL);

            return ov_fail(error,
                           "%s: ov3d did not write this, and will not replace it; move it, or choose "
                           "another OUT",
                           path);
        }
    return TRUE;
}

/* Why the output may not be replaced; NULL if it may. A trained model keeps its by-products, and an index and
 * its shards stay together. */
static const char *reason_to_keep(const OvStepOutputs *outputs, const Output *output)
{
    const State target = outputs->output[0].state;

    if (output->state == ABSENT)
        return NULL;
    if (output->state == EDITED)
        return "was edited";
    if (output->state == UNRECORDED)
        return outputs->interrupted ? "may be from a run that was killed" : "is from an earlier version";
    if (outputs->step->trained && target != ABSENT)
        return "is from training with other inputs or settings";
    return !output->by_product && target >= EDITED ? "belongs to an edited file" : NULL;
}

/* Tools replace a file in one rename, but no folder. */
static gboolean is_folder(const Output *output)
{
    return g_file_test(output->path, G_FILE_TEST_IS_DIR);
}

gboolean ov_make_parents(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return g_mkdir_with_parents(folder, 0777) == 0 || ov_fail_errno(error, folder);
}

gboolean ov_touch(const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "ae");

    return file || ov_fail_errno(error, path);
}

static gboolean move(const char *from, const char *to, GError **error)
{
    return ov_make_parents(to, error) && (rename(from, to) == 0 || ov_fail_errno(error, from));
}

gboolean ov_move_aside(const char *path, const OvStep *step, const char *reason, GError **error)
{
    g_autofree char *kept = g_build_filename(step->kept, path, NULL);
    g_autofree char *shown = g_canonicalize_filename(kept, NULL);

    if (g_file_test(kept, G_FILE_TEST_EXISTS))
        return ov_fail(error, "%s: expected room for %s, found a file", shown, path);
    if (!move(path, kept, error))
        return FALSE;
    ov_warn("%s %s; moved to %s", path, reason, shown);
    return TRUE;
}

gboolean ov_step_outputs_clear(OvStepOutputs *outputs, GError **error)
{
    ov_folder_remove(PREVIOUS);
    for (Output *output = outputs->output; output < outputs->output + outputs->n; output++) {
        const char *reason = reason_to_keep(outputs, output);
        g_autofree char *to = g_build_filename(reason ? outputs->step->kept : PREVIOUS, output->path, NULL);

        if (reason || is_folder(output)) {
            if (!(reason ? ov_move_aside(output->path, outputs->step, reason, error)
                         : move(output->path, to, error)))
                return FALSE;
            output->moved_to = g_steal_pointer(&to);
        } else if (!ov_make_parents(output->path, error)) {
            return FALSE;
        }
    }
    return TRUE;
}

void ov_step_outputs_describe_clearing(GString *commands, const OvStepOutputs *outputs)
{
    for (const Output *output = outputs->output; output < outputs->output + outputs->n; output++) {
        g_autofree char *parent = g_path_get_dirname(output->path);
        g_autofree char *kept = g_build_filename(outputs->step->kept, parent, NULL);

        if (reason_to_keep(outputs, output))
            g_string_append_printf(commands, "mkdir -p %s && mv %s %s && ", kept, output->path, kept);
        else if (is_folder(output))
            g_string_append_printf(commands, "rm -r %s && ", output->path);
        else if (output == outputs->output && !g_file_test(parent, G_FILE_TEST_IS_DIR))
            g_string_append_printf(commands, "mkdir -p %s && ", parent);
    }
}

gboolean ov_step_outputs_commit(OvStepOutputs *outputs, json_t *recipe, GError **error)
{
    g_autoptr(json_t) written = look_at_all(outputs, error);

    if (!written || !ov_record_write(outputs->step->target, recipe, written, outputs->step->folder, error))
        return FALSE;
    ov_folder_remove(PREVIOUS);
    return TRUE;
}

static gboolean move_back(const Output *output, GError **error)
{
    ov_folder_remove(output->path);
    if (!move(output->moved_to, output->path, error))
        return FALSE;
    if (!g_str_has_prefix(output->moved_to, PREVIOUS))
        ov_warn("%s is back in its place", output->path);
    for (char *slash; (slash = strrchr(output->moved_to, '/')) && (*slash = 0, rmdir(output->moved_to) == 0);)
        ; /* the folders that were made for it */
    return TRUE;
}

gboolean ov_step_outputs_restore(OvStepOutputs *outputs, GError **error)
{
    g_autoptr(json_t) now = look_at_all(outputs, error);
    g_autoptr(json_t) left = recorded(outputs) ? json_copy(recorded(outputs)) : json_object();
    gboolean left_more = FALSE;

    for (const Output *output = outputs->output; now && output < outputs->output + outputs->n; output++) {
        if (output->moved_to) {
            if (!move_back(output, error))
                return FALSE;
        } else if (!g_str_equal(ov_record_content(now, output->path),
                                ov_record_content(outputs->found, output->path))) {
            /* The losses of a failed training help to find the cause. They are no result of the old recipe.
             */
            if (output->by_product && outputs->output[0].state == ABSENT)
                left_more |= json_object_set(left, output->path, json_object_get(now, output->path)) == 0;
            else
                ov_folder_remove(output->path);
        }
    }
    return now &&
           (!left_more || ov_record_write(outputs->step->target, NULL, left, outputs->step->folder, error));
}
