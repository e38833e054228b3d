#include "base/config.h"

#include "base/identity.h"
#include "base/path.h"

#define RESOURCES "resources"
#define VARIABLES "variables"
#define EVERY_STAGE "default"

static const GOptionEntry *find_option(const GOptionEntry *const *tables, const char *key)
{
    g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');

    for (; *tables; tables++)
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++)
            if (g_str_equal(entry->long_name, name))
                return entry;
    return NULL;
}

static json_t *read_switch(const json_t *value, GError **error)
{
    static const char *const on[] = {"true", "yes", "on", "1", NULL};
    static const char *const off[] = {"false", "no", "off", "0", NULL};
    g_autofree char *word = g_ascii_strdown(json_is_string(value) ? json_string_value(value) : "", -1);

    if (g_strv_contains(on, word) || g_strv_contains(off, word))
        return json_boolean(g_strv_contains(on, word));
    ov_fail(error, "expected true or false, found '%s'", word);
    return NULL;
}

/* A path that exists as seen from the config file's folder means that file. */
static gboolean add_value(json_t *list, GOptionArg type, const json_t *value, const char *folder,
                          GError **error)
{
    const char *text = json_string_value(value);
    gboolean whole = type == G_OPTION_ARG_INT || type == G_OPTION_ARG_INT64;
    double number;

    if (!text)
        return ov_fail(error, "expected one value");
    if ((whole && !g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, NULL, NULL)) ||
        (type == G_OPTION_ARG_DOUBLE && !ov_tree_number(&number, value)))
        return ov_fail(error, "expected a %snumber, found '%s'", whole ? "whole " : "", text);

    g_autofree char *beside = g_canonicalize_filename(text, folder);
    gboolean is_path = (type == G_OPTION_ARG_FILENAME || type == G_OPTION_ARG_FILENAME_ARRAY) && *text &&
                       g_file_test(beside, G_FILE_TEST_EXISTS);

    json_array_append_new(list, json_string_nocheck(is_path ? beside : text));
    return TRUE;
}

static json_t *read_setting(GOptionArg type, const json_t *value, const char *folder, GError **error)
{
    gboolean repeats =
        json_is_array(value) && (type == G_OPTION_ARG_STRING_ARRAY || type == G_OPTION_ARG_FILENAME_ARRAY);
    g_autoptr(json_t) list = json_array();

    if (type == G_OPTION_ARG_NONE)
        return read_switch(value, error);
    for (size_t i = 0; i < (repeats ? json_array_size(value) : 1); i++)
        if (!add_value(list, type, repeats ? json_array_get(value, i) : value, folder, error))
            return NULL;
    return g_steal_pointer(&list);
}

/* A key that names a file, such as agnostic.h5, holds the options of the one stage that makes that file. */
static gboolean merge_section(json_t *settings, json_t *section, const char *folder, const char *tool,
                              const GOptionEntry *const *tables, GError **error)
{
    const char *key;
    json_t *value;

    json_object_foreach (section, key, value) {
        const GOptionEntry *entry = find_option(tables, key);

        if (!entry && json_is_object(value) && strchr(key, '.')) {
            if (!json_object_get(settings, key))
                json_object_set_new(settings, key, json_object());
            if (!merge_section(json_object_get(settings, key), value, folder, tool, tables, error))
                return FALSE;
        } else if (!entry) {
            return ov_fail(error, "%s has no option '%s'", tool, key);
        } else if (json_object_set_new(settings, entry->long_name,
                                       read_setting(entry->arg, value, folder, error)) != 0) {
            return ov_fail_in(error, "%s: %s", tool, key);
        }
    }
    return TRUE;
}

static gboolean merge_file(json_t *settings, json_t *file, const char *folder, const char *tool,
                           const GOptionEntry *const *tables, GError **error)
{
    const char *key;
    json_t *value;

    if (!json_is_object(file) && !json_is_null(file))
        return ov_fail(error, "expected a map from tools to their settings");
    json_object_foreach (file, key, value) {
        if (!ov_is_tool_name(key) && !g_str_equal(key, RESOURCES) && !g_str_equal(key, VARIABLES))
            return ov_fail(error, "expected a tool's name, found '%s'", key);
        if (!json_is_object(value) && !json_is_null(value))
            return ov_fail(error, "%s: expected a map from options to values", key);
    }
    return merge_section(settings, json_object_get(file, tool), folder, tool, tables, error);
}

json_t *ov_config_read(const GPtrArray *paths, const char *tool, const GOptionEntry *const *tables,
                       GError **error)
{
    g_autoptr(json_t) settings = json_object();

    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autoptr(json_t) file = ov_yaml_read(path, error);
        g_autofree char *folder = ov_path_real_folder(path);

        if (!file)
            return NULL;
        if (!merge_file(settings, file, folder, tool, tables, error)) {
            ov_fail_in(error, "%s", path);
            return NULL;
        }
    }
    return g_steal_pointer(&settings);
}

void ov_config_add_arguments(GPtrArray *args, json_t *settings)
{
    const char *option;
    json_t *value;

    json_object_foreach (settings, option, value) {
        if (json_is_true(value))
            g_ptr_array_add(args, g_strconcat("--", option, NULL));
        for (size_t i = 0; i < json_array_size(value); i++)
            g_ptr_array_add(
                args, g_strconcat("--", option, "=", json_string_value(json_array_get(value, i)), NULL));
    }
}

static json_t *as_section(json_t *settings)
{
    json_t *section = json_object(), *value;
    const char *option;

    json_object_foreach (settings, option, value)
        json_object_set_new(
            section, option,
            json_is_object(value)
                ? as_section(value)
                : json_incref(json_array_size(value) == 1 ? json_array_get(value, 0) : value));
    return section;
}

char *ov_config_format(const char *tool, json_t *settings)
{
    g_autoptr(json_t) file = json_pack("{so}", tool, as_section(settings));

    return json_object_size(settings) ? ov_yaml_format(file) : g_strdup("");
}

char *ov_config_variables(const GPtrArray *paths, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    const char *name;
    json_t *value;

    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(json_t) file = ov_yaml_read(paths->pdata[i], error);

        if (!file)
            return NULL;
        json_object_foreach (json_object_get(file, VARIABLES), name, value) {
            if (!json_is_string(value) || strchr(json_string_value(value), '\n')) {
                ov_fail(error, "%s: " VARIABLES ": %s: expected one value", (char *)paths->pdata[i], name);
                return NULL;
            }
            g_string_append_printf(lines, "%s=%s\n", name, json_string_value(value));
        }
    }
    return g_string_free(g_steal_pointer(&lines), FALSE);
}

static gboolean merge_resources(json_t *resources, json_t *section, const char *tool, GError **error)
{
    const char *stage, *name;
    json_t *wanted, *value;

    json_object_foreach (section, stage, wanted) {
        if (!ov_is_tool_name(stage) && !g_str_equal(stage, EVERY_STAGE))
            return ov_fail(error, "expected a tool's name or " EVERY_STAGE ", found '%s'", stage);
        if (!json_is_object(wanted) && !json_is_null(wanted))
            return ov_fail(error, "%s: expected a map from the scheduler's options to values", stage);
        json_object_foreach (wanted, name, value)
            if (!json_is_string(value) || strchr(json_string_value(value), '\n'))
                return ov_fail(error, "%s: %s: expected one value", stage, name);
    }
    json_object_update(resources, json_object_get(section, EVERY_STAGE));
    json_object_update(resources, json_object_get(section, tool));
    return TRUE;
}

char *ov_config_resources(const GPtrArray *paths, const char *tool, GError **error)
{
    g_autoptr(json_t) resources = json_object();
    const char *name;
    json_t *value;

    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(json_t) file = ov_yaml_read(paths->pdata[i], error);

        if (!file)
            return NULL;
        if (!merge_resources(resources, json_object_get(file, RESOURCES), tool, error)) {
            ov_fail_in(error, "%s: " RESOURCES, (char *)paths->pdata[i]);
            return NULL;
        }
    }

    GString *lines = g_string_new(NULL);

    json_object_foreach (resources, name, value) {
        const char *text = json_string_value(value);

        if (g_str_equal(text, "true"))
            g_string_append_printf(lines, "--%s\n", name);
        else if (!g_str_equal(text, "false"))
            g_string_append_printf(lines, "--%s=%s\n", name, text);
    }
    return g_string_free(lines, FALSE);
}
