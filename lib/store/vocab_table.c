/* Completing a vocabulary from the shipped table of indoor classes. */
#include "store/vocab.h"

#include "base/identity.h"

#include <string.h>

OvVocab *ov_vocab_read_table(GError **error)
{
    g_autofree char *path = ov_data_path("indoor-classes.yaml");

    return ov_vocab_read_bare(path, error);
}

/* A key under which "key_board", "key-board" and "keyboard" meet. */
static char *joined_key(const char *name)
{
    char *key = ov_name_key(name), *to = key;

    for (const char *from = key; *from; from++)
        if (*from != ' ' && *from != '-')
            *to++ = *from;
    *to = '\0';
    return key;
}

typedef struct {
    const OvVocab *rows;
    GHashTable *by_joined_name; /* to rows */
    GHashTable *top_of_mid;     /* the vocabulary's own pairs, or else the table's */
} Table;

static const OvClass *find_row(const Table *table, const char *name)
{
    g_autofree char *key = joined_key(name);
    const OvClass *row = g_hash_table_lookup(table->by_joined_name, key);
    int index = ov_vocab_find(table->rows, name);

    return row || index < 0 ? row : &table->rows->classes[index];
}

/* The row for a class: by its name, its prompt, or its name without a plural's ending. */
static const OvClass *row_for(const Table *table, const OvClass *entry)
{
    const OvClass *row = find_row(table, entry->name);
    g_autofree char *singular = ov_name_key(entry->name);

    if (!row && entry->prompt)
        row = find_row(table, entry->prompt);
    for (const char *ending = "se"; !row && *ending && singular[0]; ending++) {
        char *last = singular + strlen(singular) - 1;

        if (*last != *ending)
            break;
        *last = '\0';
        row = find_row(table, singular);
    }
    return row;
}

/* The row's name and aliases, less those that already mean a class: the user's word goes first. */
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

/* The table's prompt only mends a spelling: a class asked for by another word keeps that word. */
static char *better_prompt(const OvClass *entry, const OvClass *row)
{
    g_autofree char *own_key = joined_key(entry->name), *row_key = joined_key(row->name);
    g_autofree char *own_words = ov_name_key(entry->name), *row_words = ov_class_words(row);

    return g_str_equal(own_key, row_key) && !g_str_equal(own_words, row_words) ? g_strdup(row_words) : NULL;
}

static void complete_class(OvClass *entry, const OvVocab *vocab, const Table *table)
{
    const OvClass *row = row_for(table, entry);

    if (!entry->mid && row)
        entry->mid = g_strdup(row->mid);
    if (!entry->top && entry->mid) {
        g_autofree char *key = ov_name_key(entry->mid);

        entry->top = g_strdup(g_hash_table_lookup(table->top_of_mid, key));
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
    g_autoptr(OvVocab) rows = ov_vocab_read_table(error);
    g_autoptr(GHashTable) by_joined_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) top_of_mid = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (!rows)
        return FALSE;
    for (OvClass *row = rows->classes; row < rows->classes + rows->n; row++)
        g_hash_table_insert(by_joined_name, joined_key(row->name), row);
    add_parents(top_of_mid, rows);
    add_parents(top_of_mid, vocab);
    for (int i = 0; i < vocab->n; i++)
        complete_class(&vocab->classes[i], vocab, &(Table){rows, by_joined_name, top_of_mid});
    return ov_vocab_index(vocab, error);
}
