/* Completing a vocabulary from the shipped table of indoor classes. */
#include "store/class_table.h"

#include <string.h>

/* The row's name and aliases, except those that already mean a class: the user's names take priority. */
static char **free_aliases(const OvVocab *vocab, const OvClass *row)
{
    g_autoptr(GStrvBuilder) aliases = g_strv_builder_new();

    if (ov_vocab_find(vocab, row->name) < 0)
        g_strv_builder_add(aliases, row->name);
    for (char **alias = row->aliases; alias && *alias; alias++)
        if (ov_vocab_find(vocab, *alias) < 0)
            g_strv_builder_add(aliases, *alias);

    g_auto(GStrv) list = g_strv_builder_end(aliases);

    return *list ? g_steal_pointer(&list) : NULL;
}

/* The table's prompt is used only to correct a spelling. A class named by a synonym keeps that word. */
static char *better_prompt(const OvClass *entry, const OvClass *row)
{
    g_autofree char *own_key = ov_joined_key(entry->name), *row_key = ov_joined_key(row->name);
    g_autofree char *own_words = ov_name_key(entry->name), *row_words = ov_class_words(row);

    return g_str_equal(own_key, row_key) && !g_str_equal(own_words, row_words) ? g_strdup(row_words) : NULL;
}

/* `top_of_mid` has the vocabulary's own pairs, or else the table's. */
static void complete_class(OvClass *entry, const OvVocab *vocab, const OvClassTable *table,
                           GHashTable *top_of_mid)
{
    const int index = ov_class_table_find(table, entry);
    const OvClass *row = index < 0 ? NULL : &table->rows->classes[index];

    if (!entry->mid && row)
        entry->mid = g_strdup(row->mid);
    if (!entry->top && entry->mid) {
        g_autofree char *key = ov_name_key(entry->mid);

        entry->top = g_strdup(g_hash_table_lookup(top_of_mid, key));
    }
    if (!row)
        return;
    if (!entry->top)
        entry->top = g_strdup(row->top);
    if (!entry->aliases)
        entry->aliases = free_aliases(vocab, row);
    if (!entry->prompt)
        entry->prompt = better_prompt(entry, row);
    if (entry->rests == OV_RESTS_UNKNOWN)
        entry->rests = row->rests;
    if (!ov_class_has_size(entry) && !entry->size_varies) {
        memcpy(entry->size, row->size, sizeof entry->size);
        entry->size_varies = row->size_varies;
    }
}

static void add_parents(GHashTable *top_of_mid, const OvVocab *vocab)
{
    for (const OvClass *entry = vocab->classes; entry < vocab->classes + vocab->n; entry++)
        if (entry->mid && entry->top)
            g_hash_table_insert(top_of_mid, ov_name_key(entry->mid), entry->top);
}

gboolean ov_vocab_complete(OvVocab *vocab, GError **error)
{
    g_autoptr(OvClassTable) table = ov_class_table_read(error);
    g_autoptr(GHashTable) top_of_mid = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (!table)
        return FALSE;
    add_parents(top_of_mid, table->rows);
    add_parents(top_of_mid, vocab);
    for (int i = 0; i < vocab->n; i++)
        complete_class(&vocab->classes[i], vocab, table, top_of_mid);
    return ov_vocab_index(vocab, error);
}
