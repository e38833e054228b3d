/* Vocabularies as people write them: YAML, or a list of names. */
#include "store/vocab.h"

#include "base/output.h"
#include "store/class_list.h"
#include "store/classes.h"
#include "store/h5.h"

#include <string.h>

#define SIZE_VARIES "varies"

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

static OvVocab *read_text(const char *path, GError **error)
{
    g_autoptr(OvClassList) list = NULL;
    g_autoptr(json_t) tree = NULL;

    if (!ov_class_list_read(&list, &tree, path, error))
        return NULL;
    if (list)
        g_ptr_array_add(list->names, NULL);

    OvVocab *vocab =
        list ? ov_vocab_from_names((const char *const *)list->names->pdata, error) : from_tree(tree, error);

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
