#include "base/names.h"

OvNames *ov_names_new(void)
{
    OvNames *names = g_new0(OvNames, 1);

    names->array = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(names->array, NULL);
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
    g_ptr_array_insert(names->array, (int)names->n, g_strdup(name));
    names->name = (char **)names->array->pdata;
    names->n++;
    g_hash_table_insert(names->index, names->name[names->n - 1], GSIZE_TO_POINTER(names->n));
    return (int)names->n - 1;
}

int ov_names_find(const OvNames *names, const char *name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(names->index, name)) - 1;
}

size_t ov_names_shared(const OvNames *a, const OvNames *b)
{
    size_t shared = 0;

    for (size_t i = 0; i < a->n; i++)
        shared += ov_names_find(b, a->name[i]) >= 0;
    return shared;
}

gboolean ov_check_scenes_shared(const OvNames *scenes, const char *path, const OvNames *others,
                                const char *other_path, GError **error)
{
    if (scenes->n == 0 || ov_names_shared(scenes, others) > 0)
        return TRUE;
    return ov_fail(error, "%s: none of its scenes, such as %s, is in %s%s%s", path, scenes->name[0],
                   other_path, others->n ? ", whose names are like " : "", others->n ? others->name[0] : "");
}

gboolean ov_name_matches(const char *name, char *const *patterns)
{
    for (char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, name))
            return TRUE;
    return !patterns;
}
