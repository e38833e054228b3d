#include "formats/files.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

static gboolean test_path(const char *folder, const char *name, GFileTest test)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    return g_file_test(path, test);
}

gboolean ov_is_folder(const char *folder, const char *name)
{
    return test_path(folder, name, G_FILE_TEST_IS_DIR);
}

gboolean ov_is_file(const char *folder, const char *name)
{
    return test_path(folder, name, G_FILE_TEST_IS_REGULAR);
}

char *ov_find_path(const char *folder, const char *const *names)
{
    for (; *names; names++)
        if (test_path(folder, *names, G_FILE_TEST_EXISTS))
            return g_build_filename(folder, *names, NULL);
    return NULL;
}

/* Names that are a number come first, by value, since 1.25 is before 1.5. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    gboolean a_counts = g_ascii_isdigit(*a), b_counts = g_ascii_isdigit(*b);

    if (a_counts != b_counts)
        return b_counts - a_counts;
    if (a_counts) {
        double x = g_ascii_strtod(a, NULL), y = g_ascii_strtod(b, NULL);

        if (x != y)
            return x < y ? -1 : 1;
    }
    return strverscmp(a, b);
}

static gboolean has_ending(const char *name, const char *const *endings)
{
    size_t length = strlen(name);

    for (; *endings; endings++)
        if (length > strlen(*endings) && ov_path_has_ending(name, *endings))
            return TRUE;
    return FALSE;
}

GStrv ov_list_folder(const char *folder, const char *const *endings, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, &failure);

    if (failure && failure->code != G_FILE_ERROR_NOENT && failure->code != G_FILE_ERROR_NOTDIR) {
        ov_fail(error, "%s", failure->message);
        return NULL;
    }

    GPtrArray *names = g_ptr_array_new();

    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (name[0] != '.' && (!endings || has_ending(name, endings)))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

char *ov_find_path_in_any_case(const char *folder, const char *const *names)
{
    char *exact = ov_find_path(folder, names);
    g_auto(GStrv) entries = exact ? NULL : ov_list_folder(folder, NULL, NULL);

    for (; entries && *names; names++)
        for (GStrv entry = entries; *entry; entry++)
            if (g_ascii_strcasecmp(*entry, *names) == 0)
                return g_build_filename(folder, *entry, NULL);
    return exact;
}

char *ov_path_stem(const char *path)
{
    char *stem = g_path_get_basename(path), *dot = strrchr(stem, '.');

    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}

const char *ov_without_padding(const char *number)
{
    while (number[0] == '0' && g_ascii_isdigit(number[1]))
        number++;
    return number;
}

/* A line of words. One that starts with a number, or is mostly numbers, is damaged data. */
static gboolean is_heading(const char *line)
{
    g_auto(GStrv) fields = g_strsplit_set(line, "\"'[]() \t,;", -1);
    size_t words = 0, numbers = 0;

    for (GStrv field = fields; *field; field++) {
        if (!**field)
            continue;
        if (!strchr("0123456789+-.", **field))
            words++;
        else if (words)
            numbers++;
        else
            return FALSE;
    }
    return numbers <= words + 1;
}

GPtrArray *ov_parse_number_rows(char **lines, const char *path, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (size_t i = 0; lines[i]; i++) {
        g_autoptr(GError) failure = NULL;

        lines[i][strcspn(lines[i], "#")] = '\0';

        g_autoptr(GArray) row = ov_text_numbers(g_strdelimit(lines[i], "\"|", ' '), &failure);

        if (row && row->len)
            g_ptr_array_add(rows, g_steal_pointer(&row));
        if (failure && (rows->len || !is_heading(lines[i]))) {
            ov_fail(error, "%s: line %zu: %s", path, i + 1, failure->message);
            return NULL;
        }
    }
    return g_steal_pointer(&rows);
}

GPtrArray *ov_read_number_rows(const char *path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);

    return lines ? ov_parse_number_rows(lines, path, error) : NULL;
}

GArray *ov_read_numbers(const char *path, GError **error)
{
    g_autoptr(GPtrArray) rows = ov_read_number_rows(path, error);
    GArray *numbers = rows ? g_array_new(FALSE, FALSE, sizeof(double)) : NULL;

    for (guint i = 0; rows && i < rows->len; i++) {
        const GArray *row = rows->pdata[i];

        g_array_append_vals(numbers, row->data, row->len);
    }
    return numbers;
}

GHashTable *ov_read_key_values(const char *path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);
    GHashTable *table = lines ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;

    for (size_t i = 0; lines && lines[i]; i++) {
        char *equals = strchr(lines[i], '=');

        if (equals)
            g_hash_table_insert(table, g_strchomp(g_strndup(lines[i], (size_t)(equals - lines[i]))),
                                g_strchug(g_strdup(equals + 1)));
    }
    return table;
}

gboolean ov_key_numbers(double *values, size_t n, GHashTable *table, const char *key, const char *path,
                        GError **error)
{
    const char *text = g_hash_table_lookup(table, key);
    g_autoptr(GArray) numbers = ov_text_numbers(text ? text : "", error);

    if (!numbers)
        return ov_fail_in(error, "%s: %s", path, key);
    if (numbers->len != n)
        return ov_fail(error, "%s: %s: expected %zu numbers, found %u", path, key, n, numbers->len);
    memcpy(values, numbers->data, n * sizeof *values);
    return TRUE;
}
