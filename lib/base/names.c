#include "base/names.h"

OvNames *ov_names_new(void)
{
    OvNames *names = g_new0(OvNames, 1);

    names->array = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    names->index = g_hash_table_new(g_str_hash, g_str_equal);
    names->name = (char **)names->array->pdata;
    return names;
}

void ov_names_free(OvNames *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->index);
    g_ptr_array_unref(names->array);
    g_free(names);
}

int ov_names_add(OvNames *names, const char *name)
{
    int found = ov_names_find(names, name);

    if (found >= 0)
        return found;
    g_ptr_array_add(names->array, g_strdup(name));
    names->name = (char **)names->array->pdata;
    names->n++;
    g_hash_table_insert(names->index, names->name[names->n - 1], GSIZE_TO_POINTER(names->n));
    return (int)names->n - 1;
}

int ov_names_find(const OvNames *names, const char *name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(names->index, name)) - 1;
}

gboolean ov_name_matches(const char *name, char *const *patterns)
{
    for (char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, name))
            return TRUE;
    return !patterns;
}
