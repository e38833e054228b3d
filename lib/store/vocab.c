/* A vocabulary in memory, and its lookups. */
#include "store/vocab.h"

#include <string.h>

static const char *const RESTS_NAMES[] = {"", "floor", "furniture", "wall", "ceiling", "any"};

const char *ov_rests_name(OvRests rests)
{
    return RESTS_NAMES[rests];
}

gboolean ov_rests_parse(OvRests *rests, const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(RESTS_NAMES); i++) {
        if (g_ascii_strcasecmp(word, RESTS_NAMES[i]) == 0) {
            *rests = (OvRests)i;
            return TRUE;
        }
    }
    return FALSE;
}

/* One space for each run of spaces and underscores, and none at the ends. Returns `text`. */
static char *tidy_spaces(char *text)
{
    char *to = text;

    for (const char *from = text; *from; from++) {
        if (*from != '_' && !g_ascii_isspace(*from))
            *to++ = *from;
        else if (to > text && to[-1] != ' ')
            *to++ = ' ';
    }
    *to = '\0';
    return g_strchomp(text);
}

char *ov_name_key(const char *name)
{
    if (g_str_is_ascii(name))
        return tidy_spaces(g_ascii_strdown(name, -1));

    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *composed = g_utf8_normalize(valid, -1, G_NORMALIZE_NFKC);

    return tidy_spaces(g_utf8_casefold(composed, -1));
}

gboolean ov_name_check(const char *name, GError **error)
{
    if (!g_utf8_validate(name, -1, NULL))
        return ov_fail(error, "expected a name in UTF-8, found another encoding");
    if (strlen(name) > OV_VOCAB_MAX_NAME_BYTES)
        return ov_fail(error, "expected a name of at most %d bytes, found %zu", OV_VOCAB_MAX_NAME_BYTES,
                       strlen(name));
    for (const char *c = name; *c; c++)
        if (g_ascii_iscntrl(*c))
            return ov_fail(error, "expected a name on one line, found a control character after '%.*s'",
                           (int)(c - name), name);

    g_autofree char *key = ov_name_key(name);

    return *key || ov_fail(error, "expected a name, found a blank");
}

char *ov_class_words(const OvClass *entry)
{
    return entry->prompt ? g_strdup(entry->prompt) : tidy_spaces(g_strdup(entry->name));
}

OvVocab *ov_vocab_new(int n)
{
    OvVocab *vocab = g_new0(OvVocab, 1);

    vocab->classes = g_new0(OvClass, (size_t)n + 1); /* never NULL */
    vocab->n = n;
    vocab->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    vocab->by_truth = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return vocab;
}

void ov_vocab_free(OvVocab *vocab)
{
    if (!vocab)
        return;
    for (OvClass *entry = vocab->classes; entry < vocab->classes + vocab->n; entry++) {
        g_free(entry->name);
        g_strfreev(entry->truth);
        g_strfreev(entry->aliases);
        g_free(entry->prompt);
        g_free(entry->mid);
        g_free(entry->top);
    }
    g_hash_table_unref(vocab->by_name);
    g_hash_table_unref(vocab->by_truth);
    g_free(vocab->classes);
    g_free(vocab);
}

OvVocab *ov_vocab_copy(const OvVocab *vocab)
{
    OvVocab *copy = ov_vocab_new(vocab->n);

    for (int i = 0; i < vocab->n; i++) {
        OvClass *entry = &copy->classes[i];

        *entry = vocab->classes[i];
        entry->name = g_strdup(entry->name);
        entry->truth = g_strdupv(entry->truth);
        entry->aliases = g_strdupv(entry->aliases);
        entry->prompt = g_strdup(entry->prompt);
        entry->mid = g_strdup(entry->mid);
        entry->top = g_strdup(entry->top);
    }
    if (!ov_vocab_index(copy, NULL))
        g_assert_not_reached();
    return copy;
}

/* The lookups map a key to its class plus 1, and to 0 where classes share it. */
static int look_up(GHashTable *table, const char *name)
{
    g_autofree char *key = ov_name_key(name);

    return GPOINTER_TO_INT(g_hash_table_lookup(table, key)) - 1;
}

int ov_vocab_find(const OvVocab *vocab, const char *name)
{
    return look_up(vocab->by_name, name);
}

int ov_vocab_find_truth(const OvVocab *vocab, const char *label)
{
    return look_up(vocab->by_truth, label);
}

/* Gives `name` to class `index`. Returns another class that has it already, or -1. */
static int register_name(GHashTable *table, const char *name, int index)
{
    int holder = look_up(table, name);

    if (holder < 0)
        g_hash_table_insert(table, ov_name_key(name), GINT_TO_POINTER(index + 1));
    return holder == index ? -1 : holder;
}

static gboolean index_class(OvVocab *vocab, int index, GError **error)
{
    const OvClass *entry = &vocab->classes[index];
    char *own_name[] = {entry->name, NULL};

    if (!ov_name_check(entry->name, error))
        return ov_fail_in(error, "class %d", index + 1);

    int other = register_name(vocab->by_name, entry->name, index);

    if (other >= 0)
        return ov_fail(error, "expected each class once, found '%s' and '%s'", vocab->classes[other].name,
                       entry->name);
    for (char **label = entry->truth ? entry->truth : own_name; *label; label++)
        if ((other = register_name(vocab->by_truth, *label, index)) >= 0)
            return ov_fail(error, "the label '%s' counts as ground truth for both '%s' and '%s'", *label,
                           vocab->classes[other].name, entry->name);
    return TRUE;
}

static void offer_alias(GHashTable *aliases, const char *alias, int index)
{
    char *key = ov_name_key(alias);
    gpointer holder;
    gboolean shared =
        g_hash_table_lookup_extended(aliases, key, NULL, &holder) && GPOINTER_TO_INT(holder) != index + 1;

    g_hash_table_insert(aliases, key, GINT_TO_POINTER(shared ? 0 : index + 1));
}

static void index_aliases(OvVocab *vocab)
{
    g_autoptr(GHashTable) aliases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter next;
    gpointer key, holder;

    for (int i = 0; i < vocab->n; i++) {
        if (vocab->classes[i].prompt)
            offer_alias(aliases, vocab->classes[i].prompt, i);
        for (char **alias = vocab->classes[i].aliases; alias && *alias; alias++)
            offer_alias(aliases, *alias, i);
    }
    for (g_hash_table_iter_init(&next, aliases); g_hash_table_iter_next(&next, &key, &holder);)
        if (!g_hash_table_contains(vocab->by_name, key))
            g_hash_table_insert(vocab->by_name, g_strdup(key), holder);
}

gboolean ov_vocab_index(OvVocab *vocab, GError **error)
{
    if (vocab->n < 1 || vocab->n > OV_VOCAB_MAX_CLASSES)
        return ov_fail(error, "expected 1 to %d classes, found %d", OV_VOCAB_MAX_CLASSES, vocab->n);
    g_hash_table_remove_all(vocab->by_name);
    g_hash_table_remove_all(vocab->by_truth);
    for (int i = 0; i < vocab->n; i++)
        if (!index_class(vocab, i, error))
            return FALSE;
    index_aliases(vocab);
    return TRUE;
}

OvVocab *ov_vocab_from_names(const char *const *names, GError **error)
{
    g_autoptr(OvVocab) vocab = ov_vocab_new((int)g_strv_length((char **)names));

    for (int i = 0; i < vocab->n; i++)
        vocab->classes[i].name = g_strdup(names[i]);
    return ov_vocab_index(vocab, error) ? g_steal_pointer(&vocab) : NULL;
}

char **ov_vocab_names(const OvVocab *vocab)
{
    char **names = g_new0(char *, (size_t)vocab->n + 1);

    for (int i = 0; i < vocab->n; i++)
        names[i] = g_strdup(vocab->classes[i].name);
    return names;
}

char **ov_vocab_words(const OvVocab *vocab)
{
    char **words = g_new0(char *, (size_t)vocab->n + 1);

    for (int i = 0; i < vocab->n; i++)
        words[i] = ov_class_words(&vocab->classes[i]);
    return words;
}
