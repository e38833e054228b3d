#include "store/class_table.h"

#include "base/identity.h"
#include "base/tree.h"

#include <string.h>

char *ov_joined_key(const char *name)
{
    char *key = ov_name_key(name), *to = key;

    for (const char *from = key; *from; from++)
        if (*from != ' ' && *from != '-')
            *to++ = *from;
    *to = '\0';
    return key;
}

/* ---- Reading ---- */

void ov_class_table_free(OvClassTable *table)
{
    if (!table)
        return;
    ov_vocab_free(table->rows);
    g_hash_table_unref(table->by_joined_name);
    g_hash_table_unref(table->kinds);
    g_hash_table_unref(table->parents);
    g_free(table);
}

static gboolean append_rows(OvVocab *rows, const char *file, GError **error)
{
    g_autofree char *path = ov_data_path(file);
    g_autoptr(OvVocab) more = ov_vocab_read_bare(path, error);

    if (!more)
        return FALSE;
    rows->classes = g_renew(OvClass, rows->classes, (size_t)(rows->n + more->n));
    memcpy(rows->classes + rows->n, more->classes, (size_t)more->n * sizeof(OvClass));
    rows->n += more->n;
    more->n = 0;
    return TRUE;
}

/* From a name's key to a list of keys. */
static GHashTable *new_links(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
}

static void add_link(GHashTable *links, const char *from, const char *to)
{
    g_autofree char *key = ov_name_key(from);

    if (!g_hash_table_contains(links, key))
        g_hash_table_insert(links, g_strdup(key), g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(g_hash_table_lookup(links, key), ov_name_key(to));
}

static gboolean read_kinds(OvClassTable *table, GError **error)
{
    g_autofree char *path = ov_data_path("indoor-kinds.yaml");
    g_autoptr(json_t) tree = ov_yaml_read(path, error);
    const char *parent;
    json_t *kinds, *kind;
    size_t i;

    json_object_foreach (tree, parent, kinds) {
        json_array_foreach (kinds, i, kind) {
            if (!json_is_string(kind) || ov_vocab_find(table->rows, json_string_value(kind)) < 0)
                return ov_fail(error, "%s: %s, entry %zu: expected a class of the table", path, parent,
                               i + 1);
            add_link(table->kinds, parent, json_string_value(kind));
            add_link(table->parents, json_string_value(kind), parent);
        }
    }
    return tree != NULL;
}

OvClassTable *ov_class_table_read(GError **error)
{
    g_autoptr(OvClassTable) table = g_new0(OvClassTable, 1);
    OvVocab *rows = table->rows = ov_vocab_new(0);

    table->by_joined_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    table->kinds = new_links();
    table->parents = new_links();
    if (!append_rows(rows, "indoor-classes.yaml", error))
        return NULL;
    table->things = rows->n;
    if (!append_rows(rows, "indoor-background.yaml", error) || !ov_vocab_index(rows, error) ||
        !read_kinds(table, error))
        return NULL;
    for (OvClass *row = rows->classes; row < rows->classes + rows->n; row++)
        g_hash_table_insert(table->by_joined_name, ov_joined_key(row->name), row);
    return g_steal_pointer(&table);
}

/* ---- Finding ---- */

static int find_spelling(const OvClassTable *table, const char *name)
{
    g_autofree char *key = ov_joined_key(name);
    const OvClass *row = g_hash_table_lookup(table->by_joined_name, key);

    return row ? (int)(row - table->rows->classes) : ov_vocab_find(table->rows, name);
}

/* Drops a last "s" and then a last "e", until `known` accepts the name. Returns its key, or NULL. */
static char *singular(const OvClassTable *table, const char *name,
                      gboolean (*known)(const OvClassTable *, const char *))
{
    g_autofree char *key = ov_name_key(name);

    for (const char *ending = "se"; !known(table, key); ending++) {
        if (!*ending || !*key || key[strlen(key) - 1] != *ending)
            return NULL;
        key[strlen(key) - 1] = '\0';
    }
    return g_steal_pointer(&key);
}

static gboolean is_row(const OvClassTable *table, const char *name)
{
    return find_spelling(table, name) >= 0;
}

static int find_name(const OvClassTable *table, const char *name)
{
    g_autofree char *key = singular(table, name, is_row);

    return key ? find_spelling(table, key) : -1;
}

int ov_class_table_find(const OvClassTable *table, const OvClass *entry)
{
    const gboolean by_prompt = entry->prompt && !is_row(table, entry->name) && is_row(table, entry->prompt);

    return find_name(table, by_prompt ? entry->prompt : entry->name);
}

bool ov_class_table_is_kind(const OvClassTable *table, const char *name, const char *parent)
{
    const GPtrArray *above = g_hash_table_lookup(table->parents, name);

    for (guint i = 0; above && i < above->len; i++)
        if (g_str_equal(above->pdata[i], parent) || ov_class_table_is_kind(table, above->pdata[i], parent))
            return true;
    return false;
}

/* ---- Distractors ---- */

/* Takes from the distractors the row of `name`, if it has one, and the rows that `links` lead to. */
static void exempt(bool *distractors, const OvClassTable *table, const char *name, GHashTable *links)
{
    const int row = find_name(table, name);
    g_autofree char *key = ov_name_key(row >= 0 ? table->rows->classes[row].name : name);
    const GPtrArray *next = g_hash_table_lookup(links, key);

    if (row >= 0)
        distractors[row] = false;
    for (guint i = 0; next && i < next->len; i++) {
        const int linked = find_name(table, next->pdata[i]);

        if (linked >= 0 && distractors[linked])
            exempt(distractors, table, next->pdata[i], links);
    }
}

static gboolean is_group_of(const OvClass *row, const char *key)
{
    return g_strcmp0(row->mid, key) == 0 || g_strcmp0(row->top, key) == 0;
}

/* Whether it names several rows, as "furniture" and "seat" do. */
static gboolean is_group(const OvClassTable *table, const char *key)
{
    for (int i = 0; i < table->rows->n; i++)
        if (is_group_of(&table->rows->classes[i], key))
            return TRUE;
    return g_hash_table_contains(table->kinds, key);
}

/* A name that has a row, or stands for a single one as "outlet" does. Returns that row's name, or NULL. */
static const char *meaning(const OvClassTable *table, const char *key)
{
    const GPtrArray *kinds = g_hash_table_lookup(table->kinds, key);

    return find_name(table, key) >= 0 ? key : kinds && kinds->len == 1 ? kinds->pdata[0] : NULL;
}

/* An English noun phrase ends in its most general word: a washing machine is a machine, and a red office
 * chair is an office chair. */
static void exempt_by_words(bool *distractors, const OvClassTable *table, const char *words)
{
    g_autofree char *key = ov_name_key(words), *ending = g_strconcat(" ", key, NULL);
    g_autofree char *group = singular(table, key, is_group);
    const char *parent = NULL;

    if (group)
        exempt(distractors, table, group, table->kinds);
    for (int i = 0; i < table->things; i++) {
        const OvClass *row = &table->rows->classes[i];

        if (g_str_has_suffix(row->name, ending) || (group && is_group_of(row, group)))
            exempt(distractors, table, row->name, table->kinds);
    }
    for (const char *tail = key; !parent && (tail = strchr(tail, ' '));)
        parent = meaning(table, ++tail);
    if (parent)
        exempt(distractors, table, parent, table->parents);
}

void ov_class_table_distractors(bool *distractors, const OvClassTable *table, const OvClass *entry)
{
    const OvClass *rows = table->rows->classes;
    const int own = ov_class_table_find(table, entry), catch_all = table->rows->n - 1;

    for (int i = 0; i < table->rows->n; i++)
        distractors[i] = i != catch_all && (own != catch_all || i >= table->things);
    if (own >= 0) {
        exempt(distractors, table, rows[own].name, table->kinds);
        exempt(distractors, table, rows[own].name, table->parents);
    } else {
        exempt_by_words(distractors, table, entry->prompt ? entry->prompt : entry->name);
    }
    for (char **alias = entry->aliases; alias && *alias; alias++)
        exempt(distractors, table, *alias, table->kinds);
    for (char **label = entry->truth; label && *label; label++)
        exempt(distractors, table, *label, table->kinds);
}
