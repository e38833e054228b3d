#include "base/stage_options.h"

#include <string.h>

char *ov_shell_word(const char *text)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./=,+:";

    return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}

/* The variable's value before parsing, or what the option's help calls the default. */
static gboolean names_default(const GOptionEntry *entry, const char *value)
{
    const double number = g_ascii_strtod(value, NULL);
    g_autofree char *escaped = g_regex_escape_string(value, -1);
    g_autofree char *pattern = g_strdup_printf("\\(default %s[);]|(^| )%s \\(default\\)", escaped, escaped);

    return (entry->arg == G_OPTION_ARG_STRING && g_str_equal(value, "default") &&
            g_str_has_prefix(entry->description, "default ")) ||
           (entry->arg == G_OPTION_ARG_INT && *(int *)entry->arg_data == number) ||
           (entry->arg == G_OPTION_ARG_INT64 && (double)*(gint64 *)entry->arg_data == number) ||
           (entry->arg == G_OPTION_ARG_DOUBLE && *(double *)entry->arg_data == number) ||
           (entry->arg == G_OPTION_ARG_STRING && g_strcmp0(*(char **)entry->arg_data, value) == 0) ||
           (entry->description && g_regex_match_simple(pattern, entry->description, G_REGEX_CASELESS, 0));
}

static char *usual_spelling(const GOptionEntry *entry, const json_t *value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    double number;

    if ((entry->arg != G_OPTION_ARG_DOUBLE && entry->arg != G_OPTION_ARG_INT) ||
        !ov_tree_number(&number, value))
        return g_strdup(json_string_value(value));
    return g_strdup(g_ascii_formatd(text, sizeof text, "%.15g", number));
}

char *ov_stage_options(json_t *settings, const char *stage, const GOptionEntry *const *tables,
                       OvIsDefault *is_default)
{
    g_auto(GStrv) words = g_strsplit(*stage ? stage : " ", " ", -1);
    g_autoptr(json_t) own = json_copy(settings);
    GString *line = g_string_new(NULL);

    for (GStrv option = words + 1; *option; option++)
        json_object_del(own, *option);
    json_object_update(own, json_object_get(settings, words[0]));
    for (; *tables; tables++)
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++) {
            const json_t *values = json_object_get(own, entry->long_name);

            if (json_is_true(values))
                g_string_append_printf(line, " --%s", entry->long_name);
            for (size_t i = 0; i < json_array_size(values); i++) {
                g_autofree char *value = usual_spelling(entry, json_array_get(values, i));
                g_autofree char *word = ov_shell_word(value);

                if (!names_default(entry, value) && !(is_default && is_default(entry->long_name, value, own)))
                    g_string_append_printf(line, " --%s=%s", entry->long_name, word);
            }
        }
    return g_string_free(line, FALSE);
}
