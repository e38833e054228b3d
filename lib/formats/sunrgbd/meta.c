#include "formats/sunrgbd/meta.h"

#include "base/input.h"
#include "base/tree.h"

#include <math.h>
#include <matio.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(mat_t, Mat_Close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(matvar_t, Mat_VarFree)

struct OvSunMeta {
    GHashTable *records;
    GStringChunk *text;
};

/* ---- MAT files ---- */

static void ignore_message(int level G_GNUC_UNUSED, char *message G_GNUC_UNUSED)
{
}

/* libmatio reads a cut or damaged variable as zeros, so check that the file's elements end where it does. */
static gboolean check_elements(const char *path, GError **error)
{
    enum { HEADER = 128, MAT_MAX_MB = 256 };
    g_autoptr(GBytes) bytes = ov_input_bytes(path, MAT_MAX_MB, error);
    size_t size, at = HEADER;

    if (!bytes)
        return FALSE;

    const uint8_t *data = g_bytes_get_data(bytes, &size);

    if (size < HEADER || memcmp(data + HEADER - 4, "\0\1IM", 4) != 0)
        return ov_fail(error, "%s: expected a Level 5 MAT file", path);
    for (uint32_t tag[2]; at + sizeof tag <= size; at += sizeof tag + tag[1])
        memcpy(tag, data + at, sizeof tag);
    return at == size || ov_fail(error, "%s: the MAT file is cut short at byte %zu", path, size);
}

static matvar_t *read_variable(const char *path, const char *name, enum matio_classes kind, GError **error)
{
    if (!check_elements(path, error))
        return NULL;
    Mat_LogInitFunc("", ignore_message);

    g_autoptr(mat_t) file = Mat_Open(path, MAT_ACC_RDONLY);
    g_autoptr(matvar_t) variable = file ? Mat_VarRead(file, name) : NULL;

    if (!variable || variable->class_type != kind || !variable->data) {
        ov_fail(error, "%s: expected a %s array named %s", path, kind == MAT_C_CELL ? "cell" : "struct",
                name);
        return NULL;
    }
    return g_steal_pointer(&variable);
}

static size_t count_of(const matvar_t *variable)
{
    size_t count = variable && variable->data && variable->dims;

    for (int i = 0; count && i < variable->rank; i++)
        count *= variable->dims[i];
    return count;
}

/* Characters are stored in 8 or 16 bits. NULL if the variable is not text. */
static char *text_of(const matvar_t *variable)
{
    if (!count_of(variable) || variable->class_type != MAT_C_CHAR)
        return NULL;
    if (variable->data_size == sizeof(gunichar2))
        return g_utf16_to_utf8(variable->data, (glong)(variable->nbytes / sizeof(gunichar2)), NULL, NULL,
                               NULL);

    g_autofree char *bytes = g_strndup(variable->data, variable->nbytes);

    return g_utf8_make_valid(bytes, -1);
}

static const char *text_field(GStringChunk *text, matvar_t *records, size_t index, const char *name)
{
    g_autofree char *value = text_of(Mat_VarGetStructFieldByName(records, name, index));

    return value ? g_string_chunk_insert_const(text, value) : NULL;
}

/* The first n numbers of a field, in the order stored. */
static gboolean number_field(double *values, size_t n, matvar_t *records, size_t index, const char *name,
                             GError **error)
{
    const matvar_t *field = Mat_VarGetStructFieldByName(records, name, index);

    if (count_of(field) < n || field->isComplex ||
        (field->class_type != MAT_C_DOUBLE && field->class_type != MAT_C_SINGLE))
        return ov_fail(error, "expected %zu numbers in the field %s", n, name);
    for (size_t i = 0; i < n; i++)
        values[i] =
            field->class_type == MAT_C_DOUBLE ? ((double *)field->data)[i] : ((float *)field->data)[i];
    return TRUE;
}

static gboolean matrix_field(double by_rows[9], matvar_t *records, size_t index, const char *name,
                             GError **error)
{
    double by_columns[9] = {0};

    if (!number_field(by_columns, 9, records, index, name, error))
        return FALSE;
    for (int i = 0; i < 9; i++)
        by_rows[i] = by_columns[i % 3 * 3 + i / 3];
    return TRUE;
}

/* "/n/fs/sun3d/data/SUNRGBD/kv1//NYUdata/NYU0001/" is kv1/NYUdata/NYU0001. */
static char *frame_name(const char *stored)
{
    static const char TOP[] = "/SUNRGBD/";
    g_autofree char *path = g_canonicalize_filename(stored, "/");
    const char *top = g_strrstr(path, TOP);

    return g_strdup(top ? top + strlen(TOP) : path + 1);
}

static gboolean read_objects(OvSunRecord *record, GStringChunk *text, matvar_t *boxes, GError **error)
{
    record->n_objects = count_of(boxes) && boxes->class_type == MAT_C_STRUCT ? count_of(boxes) : 0;
    if (record->n_objects && !Mat_VarGetNumberOfFields(boxes))
        return ov_fail(error, "expected boxes with fields");
    record->objects = g_new0(OvSunObject, record->n_objects);
    for (size_t i = 0; i < record->n_objects; i++) {
        double half[3] = {0}, centre[3] = {0}, heading[2] = {0};

        if (!number_field(half, 3, boxes, i, "coeffs", error) ||
            !number_field(centre, 3, boxes, i, "centroid", error) ||
            !number_field(heading, 2, boxes, i, "orientation", error))
            return ov_fail_in(error, "box %zu", i + 1);
        record->objects[i].label = text_field(text, boxes, i, "classname");
        record->objects[i].box = (OvBox){(float)centre[0],
                                         (float)centre[1],
                                         (float)centre[2],
                                         (float)fabs(2 * half[1]),
                                         (float)fabs(2 * half[0]),
                                         (float)fabs(2 * half[2]),
                                         (float)atan2(heading[1], heading[0])};
    }
    return TRUE;
}

static gboolean read_record(OvSunMeta *meta, matvar_t *records, size_t index, GError **error)
{
    const char *sequence = text_field(meta->text, records, index, "sequenceName");
    matvar_t *boxes = Mat_VarGetStructFieldByName(records, "groundtruth3DBB", index);

    if (!sequence || !boxes)
        return ov_fail(error, "expected the fields sequenceName and groundtruth3DBB");

    OvSunRecord *record = g_new0(OvSunRecord, 1);

    g_hash_table_insert(meta->records, frame_name(sequence), record);
    record->color_name = text_field(meta->text, records, index, "rgbname");
    record->depth_name = text_field(meta->text, records, index, "depthname");
    return matrix_field(record->tilt, records, index, "Rtilt", error) &&
           matrix_field(record->intrinsics, records, index, "K", error) &&
           read_objects(record, meta->text, boxes, error);
}

static void free_record(void *record)
{
    g_free(((OvSunRecord *)record)->objects);
    g_free(record);
}

OvSunMeta *ov_sun_meta_read(const char *path, GError **error)
{
    g_autoptr(matvar_t) records = read_variable(path, "SUNRGBDMeta", MAT_C_STRUCT, error);
    g_autoptr(OvSunMeta) meta = g_new(OvSunMeta, 1);

    *meta = (OvSunMeta){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_record),
                        g_string_chunk_new(4096)};
    if (!records)
        return NULL;
    for (size_t i = 0; i < count_of(records); i++) {
        if (!read_record(meta, records, i, error)) {
            ov_fail_in(error, "%s: record %zu", path, i + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&meta);
}

void ov_sun_meta_free(OvSunMeta *meta)
{
    if (!meta)
        return;
    g_hash_table_unref(meta->records);
    g_string_chunk_free(meta->text);
    g_free(meta);
}

const OvSunRecord *ov_sun_meta_find(const OvSunMeta *meta, const char *frame)
{
    return g_hash_table_lookup(meta->records, frame);
}

GStrv ov_sun_split_read(const char *path, const char *variable, GError **error)
{
    g_autoptr(matvar_t) cells = read_variable(path, variable, MAT_C_CELL, error);
    g_autoptr(GStrvBuilder) frames = g_strv_builder_new();

    if (!cells)
        return NULL;
    for (size_t i = 0; i < count_of(cells); i++) {
        g_autofree char *stored = text_of(Mat_VarGetCell(cells, (int)i));
        g_autofree char *frame = stored ? frame_name(stored) : NULL;

        if (!frame) {
            ov_fail(error, "%s: %s: expected a path in cell %zu", path, variable, i + 1);
            return NULL;
        }
        g_strv_builder_add(frames, frame);
    }
    return g_strv_builder_end(frames);
}

/* ---- index.json: footprints in X and Z, with Y pointing down ---- */

static gboolean box_from_polygon(OvBox *box, const json_t *polygon)
{
    double x[3], y[3], top, bottom;

    for (size_t i = 0; i < 3; i++)
        if (!ov_tree_number(&x[i], json_array_get(json_object_get(polygon, "X"), i)) ||
            !ov_tree_number(&y[i], json_array_get(json_object_get(polygon, "Z"), i)))
            return FALSE;
    if (!ov_tree_number(&top, json_object_get(polygon, "Ymin")) ||
        !ov_tree_number(&bottom, json_object_get(polygon, "Ymax")))
        return FALSE;
    *box = (OvBox){.x = (float)((x[0] + x[2]) / 2),
                   .y = (float)((y[0] + y[2]) / 2),
                   .z = (float)(-(top + bottom) / 2),
                   .l = (float)hypot(x[2] - x[1], y[2] - y[1]),
                   .w = (float)hypot(x[1] - x[0], y[1] - y[0]),
                   .h = (float)fabs(bottom - top),
                   .yaw = (float)atan2(y[1] - y[2], x[1] - x[2])};
    return TRUE;
}

/* "chair_:occluded" is chair. */
static char *class_of(const char *name)
{
    size_t length = strcspn(name, ":");

    return g_strndup(name, length - (length && name[length] && strchr("_ ", name[length - 1])));
}

gboolean ov_sun_json_read(OvScan *scan, const char *path, GError **error)
{
    static const char *const STRUCTURE[] = {"wall", "floor", "ceiling", NULL};
    g_autoptr(json_t) tree = ov_json_read(path, error);
    const json_t *objects = json_object_get(tree, "objects");

    if (!tree)
        return FALSE;
    if (!json_is_array(objects))
        return ov_fail(error, "%s: expected a list named objects", path);
    ov_scan_annotate(scan);
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        const json_t *polygon = json_array_get(json_object_get(object, "polygon"), 0);
        const char *name = json_string_value(json_object_get(object, "name"));
        g_autofree char *label = name && polygon ? class_of(name) : NULL;
        OvBox box;

        if (label && !g_strv_contains(STRUCTURE, label))
            ov_scan_add_box(scan, box_from_polygon(&box, polygon) ? box : (OvBox){0}, label);
    }
    return TRUE;
}
