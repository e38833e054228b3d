#include "stages/import/skips.h"

#include "base/names.h"

struct OvSkips {
    OvNames *kinds;
    GPtrArray *first_places; /* by kind */
    GArray *counts;          /* of size_t, by kind */
};

OvSkips *ov_skips_new(void)
{
    OvSkips skips = {ov_names_new(), g_ptr_array_new_with_free_func(g_free),
                     g_array_new(FALSE, TRUE, sizeof(size_t))};

    return g_memdup2(&skips, sizeof skips);
}

void ov_skips_free(OvSkips *skips)
{
    ov_names_free(skips->kinds);
    g_ptr_array_unref(skips->first_places);
    g_array_unref(skips->counts);
    g_free(skips);
}

void ov_skips_add(OvSkips *skips, const char *what, const char *place)
{
    guint kind = (guint)ov_names_add(skips->kinds, what);

    if (kind == skips->counts->len) {
        g_ptr_array_add(skips->first_places, g_strdup(place));
        g_array_set_size(skips->counts, kind + 1);
    }
    g_array_index(skips->counts, size_t, kind)++;
}

GStrv ov_skips_describe(const OvSkips *skips)
{
    GStrv lines = g_new0(char *, skips->kinds->n + 1);

    for (size_t kind = 0; kind < skips->kinds->n; kind++) {
        size_t count = g_array_index(skips->counts, size_t, kind);

        lines[kind] =
            g_strdup_printf("skipped %s: %zu (%s%s)", skips->kinds->name[kind], count,
                            (const char *)skips->first_places->pdata[kind], count > 1 ? ", ..." : "");
    }
    return lines;
}
