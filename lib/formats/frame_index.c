#include "formats/frame_index.h"

#include "base/tree.h"
#include "formats/files.h"

#include <string.h>

struct OvFrameIndex {
    GHashTable *whole; /* each image's key */
    GHashTable *tails; /* and each end of one that starts at a slash; these point into `whole` */
};

/* "a\b/000120.jpg" is "/a/b/120": exporters differ in padding and in the image's format. */
static char *key_of(const char *path)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(path), "\\", '/');
    g_autofree char *absolute = g_canonicalize_filename(slashed, "/");
    g_autofree char *folder = g_path_get_dirname(absolute), *stem = ov_path_stem(absolute);

    return g_build_filename(folder, ov_without_padding(stem), NULL);
}

OvFrameIndex *ov_frame_index_read(const char *path, GError **error)
{
    g_autoptr(json_t) tree = ov_json_read(path, error);
    const json_t *images = json_object_get(tree, "images");
    g_autoptr(OvFrameIndex) index = g_new(OvFrameIndex, 1);

    *index = (OvFrameIndex){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            g_hash_table_new(g_str_hash, g_str_equal)};
    if (tree && !json_array_size(images))
        ov_fail(error, "%s: expected a COCO index with a list of images, found none", path);
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i), *file_name = json_object_get(image, "file_name");
        const char *name = json_string_value(file_name ? file_name : json_object_get(image, "coco_url"));
        g_autofree char *key = name ? key_of(name) : NULL;

        if (!key) {
            ov_fail(error, "%s: image %zu has no file_name", path, i + 1);
            return NULL;
        }
        if (g_hash_table_contains(index->whole, key))
            continue;
        for (char *tail = key; tail; tail = strchr(tail + 1, '/'))
            g_hash_table_add(index->tails, tail);
        g_hash_table_add(index->whole, g_steal_pointer(&key));
    }
    return json_array_size(images) ? g_steal_pointer(&index) : NULL;
}

void ov_frame_index_free(OvFrameIndex *index)
{
    if (!index)
        return;
    g_hash_table_unref(index->tails);
    g_hash_table_unref(index->whole);
    g_free(index);
}

gboolean ov_frame_index_has(const OvFrameIndex *index, const char *frame_path)
{
    g_autofree char *key = key_of(frame_path);

    for (const char *tail = key; tail; tail = strchr(tail + 1, '/'))
        if (g_hash_table_contains(index->whole, tail))
            return TRUE;
    return g_hash_table_contains(index->tails, key);
}
