/* Vocabularies as people write them: YAML, or a list of names. */
#include "store/vocab.h"

#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "base/tree.h"
#include "store/classes.h"
#include "store/h5.h"

#include <string.h>

#define SIZE_VARIES "varies"
#define LIST_SEPARATORS ",;\t"

/* ---- YAML ---- */

static gboolean read_word(char **word, const json_t *node, GError **error)
{
    if (!json_is_string(node))
        return ov_fail(error, "expected a name");
    *word = g_strstrip(g_strdup(json_string_value(node)));
    return ov_name_check(*word, error);
}

/* A list of names, or one name. */
static gboolean read_words(char ***words, const json_t *node, GError **error)
{
    size_t n = json_is_array(node) ? json_array_size(node) : 1;

    *words = g_new0(char *, n + 1);
    for (size_t i = 0; i < n; i++)
        if (!read_word(&(*words)[i], json_is_array(node) ? json_array_get(node, i) : node, error))
            return FALSE;
    return TRUE;
}

static gboolean read_size(OvClass *entry, const json_t *node, GError **error)
{
    double size[3];

    if (json_is_string(node) && g_ascii_strcasecmp(json_string_value(node), SIZE_VARIES) == 0)
        return entry->size_varies = TRUE;
    if (!ov_tree_numbers(size, 3, node))
        return ov_fail(error, "expected [width, depth, height] in metres, or '" SIZE_VARIES "'");
    for (int i = 0; i < 3; i++) {
        if (!ov_class_side_is_valid(size[i]))
            return ov_fail(error, "expected metres, from %g to %g, found %g", OV_CLASS_MIN_SIDE_M,
                           OV_CLASS_MAX_SIDE_M, size[i]);
        entry->size[i] = (float)size[i];
    }
    return TRUE;
}

static gboolean read_field(OvClass *entry, const char *key, const json_t *value, GError **error)
{
    if (json_is_null(value) || g_str_equal(key, "name"))
        return TRUE;
    if (g_str_equal(key, "truth"))
        return read_words(&entry->truth, value, error);
    if (g_str_equal(key, "aliases"))
        return read_words(&entry->aliases, value, error);
    if (g_str_equal(key, "prompt"))
        return read_word(&entry->prompt, value, error);
    if (g_str_equal(key, "mid"))
        return read_word(&entry->mid, value, error);
    if (g_str_equal(key, "top"))
        return read_word(&entry->top, value, error);
    if (g_str_equal(key, "size"))
        return read_size(entry, value, error);
    if (g_str_equal(key, "rests"))
        return (json_is_string(value) && ov_rests_parse(&entry->rests, json_string_value(value))) ||
               ov_fail(error, "expected floor, furniture, wall, ceiling or any");
    return ov_fail(error, "expected name, truth, aliases, prompt, mid, top, size or rests as the key");
}

static gboolean read_entry(OvClass *entry, json_t *node, GError **error)
{
    const char *key;
    json_t *value;

    if (!json_is_object(node))
        return read_word(&entry->name, node, error);
    if (!json_object_get(node, "name"))
        return ov_fail(error, "expected a name, or a map with the key 'name'");
    if (!read_word(&entry->name, json_object_get(node, "name"), error))
        return FALSE;
    json_object_foreach (node, key, value)
        if (!read_field(entry, key, value, error))
            return ov_fail_in(error, "%s: %s", entry->name, key);
    return TRUE;
}

/* Appends the entries of one list; an empty item is passed over. */
static gboolean read_group(OvVocab *vocab, const char *group, json_t *list, GError **error)
{
    gboolean base = g_ascii_strcasecmp(group, "base") == 0;
    json_t *node;
    size_t i;

    if (!base && g_ascii_strcasecmp(group, "novel") != 0)
        return ov_fail(error, "expected the keys 'base' and 'novel', found '%.40s'", group);
    if (!json_is_array(list) && !json_is_null(list))
        return ov_fail(error, "%s: expected a list, such as [chair, table]", group);
    vocab->classes = g_renew(OvClass, vocab->classes, (size_t)vocab->n + json_array_size(list) + 1);
    json_array_foreach (list, i, node) {
        if (json_is_null(node))
            continue;
        vocab->classes[vocab->n] = (OvClass){.base = base};
        if (!read_entry(&vocab->classes[vocab->n++], node, error))
            return ov_fail_in(error, "%s, entry %zu", group, i + 1);
    }
    return TRUE;
}

static OvVocab *from_tree(json_t *tree, GError **error)
{
    g_autoptr(OvVocab) vocab = ov_vocab_new(0);
    const char *group;
    json_t *list;

    if (!json_is_object(tree) && !read_group(vocab, "novel", tree, error))
        return NULL;
    json_object_foreach (tree, group, list)
        if (!read_group(vocab, group, list, error))
            return NULL;
    return ov_vocab_index(vocab, error) ? g_steal_pointer(&vocab) : NULL;
}

/* ---- A list of names ---- */

/* Appends the line's fields that are not blank, without their quotes, until there are too many. */
static void add_fields(GPtrArray *names, const char *line)
{
    while (names->len <= OV_VOCAB_MAX_CLASSES && *(line += strspn(line, " " LIST_SEPARATORS))) {
        const char *close = *line == '"' || *line == '\'' ? strchr(line + 1, *line) : NULL;
        gboolean quoted = close && strchr(LIST_SEPARATORS, close[1 + strspn(close + 1, " ")]);
        size_t length = quoted ? (size_t)(close - line) + 1 : strcspn(line, LIST_SEPARATORS);
        g_autofree char *field = quoted ? g_strndup(line + 1, length - 2) : g_strndup(line, length);

        if (*g_strstrip(field))
            g_ptr_array_add(names, g_steal_pointer(&field));
        line += length;
    }
}

/* One name a line, or all of them on one line. */
static OvVocab *from_lines(char *text, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const char *crowded = NULL;
    int used_lines = 0, crowded_number = 0, number = 0;

    for (char *line; (line = strsep(&text, "\n"));) {
        const guint before = names->len;

        number++;
        if (*g_strstrip(line) != '#')
            add_fields(names, line);
        if (names->len == before)
            continue;
        if (names->len == 1 && g_regex_match_simple("^(class(es)?|(class[ _])?names?|category|categories)$",
                                                    names->pdata[0], G_REGEX_CASELESS, 0)) {
            ov_note("line %d of the vocabulary, '%s', is taken as a heading", number,
                    (char *)names->pdata[0]);
            g_ptr_array_set_size(names, 0);
            continue;
        }
        if (names->len > OV_VOCAB_MAX_CLASSES) {
            ov_fail(error, "expected at most %d classes, found more", OV_VOCAB_MAX_CLASSES);
            return NULL;
        }
        used_lines++;
        if (names->len > before + 1 && !crowded) {
            crowded = line;
            crowded_number = number;
        }
    }
    if (crowded && used_lines > 1) {
        ov_fail(error, "line %d: expected one name a line, found several columns: '%s'", crowded_number,
                crowded);
        return NULL;
    }
    g_ptr_array_add(names, NULL);
    return ov_vocab_from_names((const char *const *)names->pdata, error);
}

/* Detected from the content, as a pipe has no extension: a line with a key, an item or an opening bracket. */
static gboolean is_yaml(const char *text)
{
    return g_regex_match_simple("^[ \\t]*+([\\[{]|-[ -]|[^#\\n:]*:(\\s|$)|(base|novel):)", text,
                                G_REGEX_MULTILINE, 0);
}

/* Lists are often pasted from a chat: this drops fences, bullets and numbers, and keeps every line's place.
 */
static char *without_markdown(const char *text)
{
    g_autoptr(GRegex) marks =
        g_regex_new("^(```.*|([*]|\u2022|[0-9]++[.)])[ \\t]++)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    char *plain = g_regex_replace_literal(marks, text, -1, 0, "", 0, NULL);

    return plain ? plain : g_strdup(text);
}

static OvVocab *read_text(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read_within(path, OV_VOCAB_MAX_MB, error);

    if (!text)
        return NULL;

    g_autofree char *plain = without_markdown(text);
    g_autoptr(json_t) tree = NULL;

    if (is_yaml(plain) && !(tree = ov_yaml_parse(plain, path, error)))
        return NULL;

    OvVocab *vocab = tree ? from_tree(tree, error) : from_lines(plain, error);

    if (!vocab)
        ov_fail_in(error, "%s", path);
    return vocab;
}

OvVocab *ov_vocab_read_bare(const char *path, GError **error)
{
    if (!ov_h5_is_hdf5(path))
        return read_text(path, error);

    g_autoptr(OvClasses) classes = ov_classes_read(path, error);

    return classes ? g_steal_pointer(&classes->vocab) : NULL;
}

OvVocab *ov_vocab_read(const char *path, GError **error)
{
    g_autoptr(OvVocab) vocab = ov_vocab_read_bare(path, error);

    return vocab && (ov_h5_is_hdf5(path) || ov_vocab_complete(vocab, error)) ? g_steal_pointer(&vocab) : NULL;
}

/* ---- Saving ---- */

static json_t *words_tree(char **words)
{
    json_t *list = words ? json_array() : NULL;

    for (; words && *words; words++)
        json_array_append_new(list, json_string(*words));
    return list;
}

static json_t *entry_tree(const OvClass *entry)
{
    json_t *size = entry->size_varies ? json_string(SIZE_VARIES) : NULL;

    if (ov_class_has_size(entry))
        size = json_pack("[fff]", (double)entry->size[0], (double)entry->size[1], (double)entry->size[2]);
    return json_pack("{ss so* so* ss* ss* ss* so* ss*}", "name", entry->name, "truth",
                     words_tree(entry->truth), "aliases", words_tree(entry->aliases), "prompt", entry->prompt,
                     "mid", entry->mid, "top", entry->top, "size", size, "rests",
                     entry->rests == OV_RESTS_UNKNOWN ? NULL : ov_rests_name(entry->rests));
}

gboolean ov_vocab_save(const OvVocab *vocab, const char *path, GError **error)
{
    g_autoptr(json_t) tree = json_object();

    for (const OvClass *entry = vocab->classes; entry < vocab->classes + vocab->n; entry++) {
        const char *group = entry->base ? "base" : "novel";

        if (!json_object_get(tree, group))
            json_object_set_new(tree, group, json_array());
        json_array_append_new(json_object_get(tree, group), entry_tree(entry));
    }

    g_autofree char *text = ov_yaml_format(tree);

    return ov_output_bytes(path, text, strlen(text), error);
}
