#include "formats/scannet/labels.h"

#include "base/image.h"
#include "base/input.h"
#include "base/text.h"
#include "formats/files.h"

#include <string.h>

enum { NYU_CLASSES = 41, PADDED_DIGITS = 6, IMAGE_MAX_MB = 64 };

static int find_column(char **header, const char *name)
{
    for (int i = 0; header[i]; i++)
        if (g_str_equal(header[i], name))
            return i;
    return -1;
}

/* By id, up to max_id: the name in the first row that has this id, or NULL. Empty without the two columns. */
static GPtrArray *names_by_id(char **lines, const char *id_heading, const char *name_heading, int max_id)
{
    g_auto(GStrv) header = g_strsplit(lines[0] ? lines[0] : "", "\t", -1);
    const int id_column = find_column(header, id_heading), name_column = find_column(header, name_heading);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    if (id_column < 0 || name_column < 0)
        return names;
    g_ptr_array_set_size(names, max_id + 1);
    for (size_t i = 1; lines[i]; i++) {
        g_auto(GStrv) fields = g_strsplit(lines[i], "\t", -1);
        gint64 id;

        if ((int)g_strv_length(fields) > MAX(id_column, name_column) && *fields[name_column] &&
            ov_text_integer(&id, fields[id_column], 1, max_id) && !names->pdata[id])
            names->pdata[id] = g_strdup(fields[name_column]);
    }
    return names;
}

OvLabelTable *ov_label_table_read(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read(path, error);

    if (!text)
        return NULL;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GPtrArray) nyu = names_by_id(lines, "nyu40id", "nyu40class", NYU_CLASSES - 1);
    g_autoptr(GPtrArray) raw = names_by_id(lines, "id", "raw_category", UINT16_MAX);

    if (nyu->len == 0) {
        ov_fail(error, "%s: expected tab-separated columns nyu40id and nyu40class", path);
        return NULL;
    }

    OvLabelTable *table = g_new(OvLabelTable, 1);

    *table = (OvLabelTable){ov_names_new(), g_array_new(FALSE, FALSE, sizeof(int32_t))};
    for (guint id = 0; id < nyu->len; id++) {
        g_autofree char *number = g_strdup_printf("nyu40 class %u", id);
        const char *name = nyu->pdata[id];

        ov_names_add(table->classes,
                     name && !g_str_has_prefix(name, "nyu40") && ov_names_find(table->classes, name) < 0
                         ? name
                         : number);
    }
    for (guint id = 0; id < raw->len; id++)
        g_array_append_vals(table->of_raw_id,
                            &(int32_t){raw->pdata[id] ? ov_names_add(table->classes, raw->pdata[id]) : -1},
                            1);
    return table;
}

void ov_label_table_free(OvLabelTable *table)
{
    ov_names_free(table->classes);
    g_array_unref(table->of_raw_id);
    g_free(table);
}

static gboolean decode_ids(uint16_t *ids, const OvImageInfo *info, GBytes *bytes, GError **error)
{
    if (info->bits == 16)
        return info->channels == 1
                   ? ov_depth_decode(ids, info->width, info->height, OV_DEPTH_PNG, bytes, error)
                   : ov_fail(error, "expected an image of class ids, found colours");

    g_autoptr(OvImage) image = ov_image_decode(bytes, error);

    for (size_t i = 0; image && i < (size_t)info->width * (size_t)info->height; i++) {
        const uint8_t *rgb = image->rgb + 3 * i;

        if (rgb[1] != rgb[0] || rgb[2] != rgb[0])
            return ov_fail(error, "expected an image of class ids, found colours");
        ids[i] = rgb[0] == UINT8_MAX ? 0 : rgb[0]; /* the usual value for "ignore" */
    }
    return image != NULL;
}

static int32_t *decode_classes(int size[2], GBytes *bytes, gboolean padded_name, const OvLabelTable *table,
                               GError **error)
{
    OvImageInfo info;

    if (!ov_image_info(&info, bytes, error))
        return NULL;

    const size_t n = (size_t)info.width * (size_t)info.height;
    const gboolean raw = info.bits == 16 && !padded_name;
    g_autofree uint16_t *ids = g_new0(uint16_t, n);
    g_autofree int32_t *classes = g_new(int32_t, n);

    if (raw && table->of_raw_id->len == 0) {
        ov_fail(error, "holds raw ids, but the label table lacks the columns id and raw_category");
        return NULL;
    }
    if (!decode_ids(ids, &info, bytes, error))
        return NULL;
    for (size_t i = 0; i < n; i++) {
        if (!raw && ids[i] >= NYU_CLASSES) {
            ov_fail(error,
                    "expected NYU40 ids, up to 40, found %d; raw ids need 16 bits and a name without leading "
                    "zeros, as in ID_2d-label.zip",
                    ids[i]);
            return NULL;
        }
        classes[i] = raw ? g_array_index(table->of_raw_id, int32_t, ids[i]) : ids[i] ? ids[i] : -1;
    }
    size[0] = info.width;
    size[1] = info.height;
    return g_steal_pointer(&classes);
}

int32_t *ov_label_image_read(int size[2], const char *path, const OvLabelTable *table, GError **error)
{
    g_autoptr(GBytes) bytes = ov_input_bytes(path, IMAGE_MAX_MB, error);
    g_autofree char *stem = ov_path_stem(path);
    int32_t *classes =
        bytes ? decode_classes(size, bytes, strlen(stem) >= PADDED_DIGITS, table, error) : NULL;

    if (bytes && !classes)
        ov_fail_in(error, "%s", path);
    return classes;
}
