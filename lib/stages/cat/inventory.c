#include "stages/cat/inventory.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CLASSES = 60, LINE_WIDTH = 100 };

typedef struct {
    const char *name;
    size_t count;
} Entry;

/* Plurals by the end of a word; the first that matches is used. "^" stands for the word's start. */
static const char *const ENDINGS[][2] = {{"shelf", "shelves"},
                                         {"knife", "knives"},
                                         {"leaf", "leaves"},
                                         {"loaf", "loaves"},
                                         {"scarf", "scarves"},
                                         {"mouse", "mice"},
                                         {"^person", "people"},
                                         {"child", "children"},
                                         {"^man", "men"},
                                         {"woman", "women"},
                                         {"foot", "feet"},
                                         {"tooth", "teeth"},
                                         {"goose", "geese"},
                                         {"cactus", "cacti"},
                                         {"tomato", "tomatoes"},
                                         {"potato", "potatoes"},
                                         {"fish", "fish"},
                                         {"sheep", "sheep"},
                                         {"^deer", "deer"},
                                         {"luggage", "luggage"},
                                         {"ware", "ware"},
                                         {"clothing", "clothing"},
                                         {"furniture", "furniture"},
                                         {"equipment", "equipment"},
                                         {"people", "people"},
                                         {"lens", "lenses"},
                                         {"canvas", "canvases"},
                                         {"thermos", "thermoses"},
                                         {"ss", "sses"},
                                         {"us", "uses"},
                                         {"s", "s"},
                                         {"x", "xes"},
                                         {"z", "zes"},
                                         {"ch", "ches"},
                                         {"sh", "shes"},
                                         {"ay", "ays"},
                                         {"ey", "eys"},
                                         {"oy", "oys"},
                                         {"uy", "uys"},
                                         {"y", "ies"},
                                         {"", "s"}};

/* Changes the word that ends at `end`. One that is not plain English letters stays as it is. */
static void pluralise(GString *text, size_t end)
{
    size_t start = end;

    while (start > 0 && g_ascii_isalpha(text->str[start - 1]))
        start--;
    if (end - start < 2 || !g_str_is_ascii(text->str))
        return;
    g_autofree char *word = g_ascii_strdown(text->str + start, (gssize)(end - start));
    g_autofree char *marked = g_strconcat("^", word, NULL);

    for (size_t i = 0;; i++) {
        if (!g_str_has_suffix(marked, ENDINGS[i][0]))
            continue;
        const char *singular = ENDINGS[i][0] + (*ENDINGS[i][0] == '^'), *plural = ENDINGS[i][1];

        for (; *singular && *singular == *plural; singular++) /* what stays keeps its letter case */
            plural++;
        g_string_erase(text, (gssize)(end - strlen(singular)), (gssize)strlen(singular));
        g_string_insert(text, (gssize)(end - strlen(singular)), plural);
        return;
    }
}

/* "2 chests of drawers", "2 bats (animal)". Control characters, which a terminal would obey, become spaces.
 */
static char *describe(Entry entry)
{
    static const char *const after_noun[] = {" of ", " with ", " for ", " on ", " in ", " ("};
    g_autofree char *name = g_utf8_make_valid(entry.name, -1);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%zu ", entry.count);
    for (const char *c = name; *c; c = g_utf8_next_char(c))
        g_string_append_unichar(
            text, *c == '_' || g_unichar_iscntrl(g_utf8_get_char(c)) ? ' ' : g_utf8_get_char(c));
    size_t noun_end = text->len;

    for (size_t i = 0; i < G_N_ELEMENTS(after_noun); i++) {
        const char *found = strstr(text->str, after_noun[i]);

        noun_end = found ? MIN(noun_end, (size_t)(found - text->str)) : noun_end;
    }
    if (entry.count != 1)
        pluralise(text, noun_end);
    return g_string_free(text, FALSE);
}

static int commonest_first(const void *left, const void *right)
{
    const Entry *a = left, *b = right;

    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : strcmp(a->name, b->name);
}

/* Starts a new line where the item would not fit on the last. */
static void append_item(GString *text, const char *item, bool first)
{
    const char *newline = strrchr(text->str, '\n');
    const glong width = g_utf8_strlen(newline ? newline + 1 : text->str, -1) + g_utf8_strlen(item, -1);

    g_string_append_printf(text, "%s%s", first ? "" : width + 3 > LINE_WIDTH ? ",\n" : ", ", item);
}

char *ov_inventory(const OvBoxes *boxes)
{
    const size_t classes = boxes->classes->n;
    const int named_object = ov_names_find(boxes->classes, OV_UNNAMED);
    const size_t unnamed = named_object < 0 ? classes : (size_t)named_object;
    g_autofree Entry *entries = g_new0(Entry, classes + 1);
    GString *text = g_string_new(NULL);
    size_t others = boxes->n;

    for (size_t c = 0; c <= classes; c++)
        entries[c].name = c == unnamed || c == classes ? "unnamed object" : boxes->classes->name[c];
    for (size_t row = 0; row < boxes->n; row++)
        entries[boxes->label[row] < 0 ? unnamed : (size_t)boxes->label[row]].count++;
    qsort(entries, classes + 1, sizeof *entries, commonest_first);
    if (boxes->scenes->n > 1)
        g_string_printf(text, "In %zu scenes: ", boxes->scenes->n);
    for (size_t i = 0; i < MAX_CLASSES && others > 0; i++) {
        g_autofree char *item = describe(entries[i]);

        append_item(text, item, i == 0);
        others -= entries[i].count;
    }
    if (others > 0) {
        g_autofree char *item = g_strdup_printf("and %zu more", others);

        append_item(text, item, false);
    }
    return g_string_free(g_string_append(text, boxes->n > 0 ? "\n" : "no objects\n"), FALSE);
}
