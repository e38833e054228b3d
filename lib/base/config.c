#include "base/config.h"

#include "base/identity.h"
#include "base/tree.h"

static const GOptionEntry *find_option(const GOptionEntry *const *tables, const char *key)
{
    g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');

    for (; *tables; tables++)
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++)
            if (g_str_equal(entry->long_name, name))
                return entry;
    return NULL;
}

/* Appends the arguments that one setting stands for; a list repeats an option that takes several. */
static gboolean add_setting(json_t *args, const GOptionEntry *entry, json_t *value, GError **error)
{
    static const char *const on[] = {"true", "yes", "on", "1", NULL};
    static const char *const off[] = {"false", "no", "off", "0", NULL};
    const char *text = json_string_value(value);
    double number;

    if (json_is_array(value) &&
        (entry->arg == G_OPTION_ARG_STRING_ARRAY || entry->arg == G_OPTION_ARG_FILENAME_ARRAY)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!add_setting(args, entry, json_array_get(value, i), error))
                return FALSE;
        return TRUE;
    }
    if (!text)
        return ov_fail(error, "expected one value");
    if (entry->arg == G_OPTION_ARG_NONE) {
        g_autofree char *word = g_ascii_strdown(text, -1);

        if (g_strv_contains(on, word))
            json_array_append_new(args, json_sprintf("--%s", entry->long_name));
        else if (!g_strv_contains(off, word))
            return ov_fail(error, "expected true or false, found '%s'", text);
        return TRUE;
    }
    if ((entry->arg == G_OPTION_ARG_INT || entry->arg == G_OPTION_ARG_INT64 ||
         entry->arg == G_OPTION_ARG_DOUBLE) &&
        !ov_tree_number(&number, value))
        return ov_fail(error, "expected a number, found '%s'", text);
    json_array_append_new(args, json_sprintf("--%s=%s", entry->long_name, text));
    return TRUE;
}

static gboolean merge_file(json_t *merged, json_t *file, const char *tool, const GOptionEntry *const *tables,
                           GError **error)
{
    const char *key;
    json_t *value;

    if (!json_is_object(file) && !json_is_null(file))
        return ov_fail(error, "expected a map from tools to their settings");
    json_object_foreach (file, key, value) {
        if (!ov_is_tool_name(key))
            return ov_fail(error, "expected a tool's name, found '%s'", key);
        if (!json_is_object(value) && !json_is_null(value))
            return ov_fail(error, "%s: expected a map from options to values", key);
    }
    json_object_foreach (json_object_get(file, tool), key, value) {
        const GOptionEntry *entry = find_option(tables, key);

        if (!entry)
            return ov_fail(error, "%s has no option '%s'", tool, key);
        json_object_set_new(merged, entry->long_name, json_array());
        if (!add_setting(json_object_get(merged, entry->long_name), entry, value, error))
            return ov_fail_in(error, "%s: %s", tool, key);
    }
    return TRUE;
}

gboolean ov_config_arguments(GPtrArray *args, const GPtrArray *paths, const char *tool,
                             const GOptionEntry *const *tables, GError **error)
{
    g_autoptr(json_t) merged = json_object(); /* option: its arguments */
    const char *option;
    json_t *list;

    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autoptr(json_t) file = ov_yaml_read(path, error);

        if (!file)
            return FALSE;
        if (!merge_file(merged, file, tool, tables, error))
            return ov_fail_in(error, "%s", path);
    }
    json_object_foreach (merged, option, list)
        for (size_t i = 0; i < json_array_size(list); i++)
            g_ptr_array_add(args, g_strdup(json_string_value(json_array_get(list, i))));
    return TRUE;
}
