#include "stages/step/record.h"

#include "base/identity.h"
#include "base/output.h"
#include "stages/step/command.h"
#include "stages/step/fingerprint.h"

#include <string.h>
#include <sys/stat.h>

char *ov_record_path(const char *target, const char *ending)
{
    g_autofree char *flat = g_strdelimit(g_strdup(target), "/", '%');

    return g_strconcat(".work/records/", flat, ending, NULL);
}

json_t *ov_record_read(const char *target)
{
    g_autofree char *path = ov_record_path(target, ".json");
    json_t *record = json_load_file(path, 0, NULL);

    return record ? record : json_object();
}

gboolean ov_record_write(const char *target, json_t *recipe, json_t *outputs, const char *folder,
                         GError **error)
{
    g_autofree char *path = ov_record_path(target, ".json");
    g_autoptr(json_t) record =
        json_pack("{sO*sOss*}", "recipe", recipe, "outputs", outputs, "folder", folder);
    g_autofree char *text = json_dumps(record, JSON_INDENT(1));

    return ov_output_bytes(path, text, strlen(text), error);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *ov_record_content(const json_t *outputs, const char *path)
{
    const char *content = text_of(json_object_get(outputs, path), "content");

    return content ? content : OV_ABSENT;
}

json_t *ov_record_look(const json_t *record, const char *path, GError **error)
{
    const json_t *known = json_object_get(json_object_get(record, "outputs"), path);
    g_autofree char *times = ov_fingerprint(path, OV_BY_STATUS, error);
    struct stat file;

    if (!times)
        return NULL;

    /* A file's change time shows an edit that kept its size and modification time. */
    g_autofree char *status =
        stat(path, &file) == 0 && S_ISREG(file.st_mode)
            ? g_strdup_printf("%s %ld.%09ld", times, file.st_ctim.tv_sec, file.st_ctim.tv_nsec)
            : g_strdup(times);
    g_autofree char *content = g_strcmp0(status, text_of(known, "status")) == 0
                                   ? g_strdup(text_of(known, "content"))
                                   : ov_fingerprint(path, OV_BY_CONTENT, error);

    return content ? json_pack("{ssss}", "content", content, "status", status) : NULL;
}

/* A file's content, with that of the folder that is part of it. */
static json_t *input_fingerprint(const char *path, GError **error)
{
    g_autoptr(json_t) record = ov_record_read(path);
    const char *folder = text_of(record, "folder");
    g_autoptr(json_t) file = ov_record_look(record, path, error);
    g_autoptr(json_t) rest = file && folder ? ov_record_look(record, folder, error) : NULL;

    if (!file || (folder && !rest))
        return NULL;
    return json_sprintf("%s%s", text_of(file, "content"), rest ? text_of(rest, "content") : "");
}

json_t *ov_record_recipe(gboolean *reads_target, const OvStep *step, GError **error)
{
    g_autoptr(GString) command = g_string_new(NULL);
    g_autoptr(json_t) inputs = json_object();

    if ((step->each && !ov_command_describe(command, reads_target, step->each, step, error)) ||
        !ov_command_describe(command, reads_target, step->command, step, error))
        return NULL;
    for (GStrv input = step->inputs; input && *input; input++)
        if (json_object_set_new(inputs, *input, input_fingerprint(*input, error)) != 0)
            return NULL;

    g_autofree char *valid = g_utf8_make_valid(command->str, -1);

    return json_pack("{sssssO}", "version", ov_version(), "command", valid, "inputs", inputs);
}

static json_t *inputs_of(const json_t *record)
{
    return json_object_get(json_object_get(record, "recipe"), "inputs");
}

static gboolean inputs_are_unchanged(const json_t *record, GHashTable *checked)
{
    const char *path;
    json_t *then;

    json_object_foreach (inputs_of(record), path, then) {
        g_autoptr(json_t) now = input_fingerprint(path, NULL), its_record = ov_record_read(path);

        if (!json_equal(now, then) ||
            (g_hash_table_add(checked, g_strdup(path)) && !inputs_are_unchanged(its_record, checked)))
            return FALSE;
    }
    return TRUE;
}

gboolean ov_record_is_consistent(const char *target, char *const *sources)
{
    g_autoptr(json_t) record = ov_record_read(target), now = ov_record_look(record, target, NULL);
    g_autoptr(GHashTable) checked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (; sources && *sources; sources++)
        if (!json_object_get(inputs_of(record), *sources))
            return FALSE;
    return inputs_of(record) &&
           g_strcmp0(text_of(now, "content"),
                     ov_record_content(json_object_get(record, "outputs"), target)) == 0 &&
           inputs_are_unchanged(record, checked);
}
