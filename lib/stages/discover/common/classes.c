#include "stages/discover/common/classes.h"

#include <string.h>

static OvVocab *vocab_of_names(const OvNames *names, const char *path, GError **error)
{
    /* A file without boxes may have no classes, but a vocabulary needs one. */
    static const char *const placeholder[] = {"object", NULL};
    g_autoptr(OvVocab) vocab =
        ov_vocab_from_names(names->n > 0 ? (const char *const *)names->name : placeholder, error);

    if (!vocab)
        ov_fail_in(error, "%s", path);

    return vocab && ov_vocab_complete(vocab, error) ? g_steal_pointer(&vocab) : NULL;
}

OvVocab *ov_discover_classes_read(const char *path, const OvNames *found, const char *found_path,
                                  gboolean no_sizes, GError **error)
{
    OvVocab *vocab = path ? ov_vocab_read(path, error) : vocab_of_names(found, found_path, error);

    for (int c = 0; vocab && no_sizes && c < vocab->n; c++)
        memset(vocab->classes[c].size, 0, sizeof vocab->classes[c].size);
    return vocab;
}

int *ov_discover_classes_map(const OvVocab *vocab, const OvNames *found)
{
    int *map = g_new(int, found->n + 1);

    for (size_t c = 0; c < found->n; c++)
        map[c] = ov_vocab_find(vocab, found->name[c]);
    return map;
}

OvBoxes *ov_discover_classes_new_boxes(const OvVocab *vocab, const OvProtocol *protocol)
{
    OvBoxes *boxes = ov_boxes_new(protocol, NULL);

    for (int c = 0; c < vocab->n; c++)
        ov_names_add(boxes->classes, vocab->classes[c].name);
    return boxes;
}
