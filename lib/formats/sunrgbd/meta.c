#include "formats/sunrgbd/meta.h"

#include "base/tree.h"
#include "formats/sunrgbd/mat.h"

#include <math.h>
#include <string.h>

struct OvSunMeta {
    GHashTable *records;
    GStringChunk *text;
};

/* ---- MAT files ---- */

static const char *keep_text(GStringChunk *text, OvMat array)
{
    g_autofree char *value = ov_mat_text(array);

    return value ? g_string_chunk_insert_const(text, value) : NULL;
}

static gboolean read_matrix(double by_rows[9], OvMat array)
{
    double by_columns[9];

    if (!ov_mat_numbers(by_columns, 9, array))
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

static gboolean read_objects(GArray *objects, GStringChunk *text, OvMat boxes, GError **error)
{
    enum { HALF_SIZES, CENTRE, HEADING, CLASS, N_FIELDS };
    static const char *const NAMES[] = {"coeffs", "centroid", "orientation", "classname", NULL};

    for (size_t i = 0; boxes.kind == OV_MAT_STRUCT && i < boxes.count; i++) {
        OvMat fields[N_FIELDS];
        double half[3], centre[3], heading[2];

        if (!ov_mat_next_record(fields, NAMES, &boxes))
            return ov_fail(error, "box %zu is damaged", i + 1);

        OvSunObject object = {.label = keep_text(text, fields[CLASS])};

        /* A box that lacks its numbers stays zero, and is skipped as one without a size. */
        if (ov_mat_numbers(half, 3, fields[HALF_SIZES]) && ov_mat_numbers(centre, 3, fields[CENTRE]) &&
            ov_mat_numbers(heading, 2, fields[HEADING]))
            object.box = (OvBox){(float)centre[0],
                                 (float)centre[1],
                                 (float)centre[2],
                                 (float)fabs(2 * half[1]),
                                 (float)fabs(2 * half[0]),
                                 (float)fabs(2 * half[2]),
                                 (float)atan2(heading[1], heading[0])};
        g_array_append_val(objects, object);
    }
    return TRUE;
}

static gboolean read_record(OvSunMeta *meta, OvMat *records, const OvNames *wanted, GError **error)
{
    enum { SEQUENCE, BOXES, TILT, INTRINSICS, COLOR_NAME, DEPTH_NAME, N_FIELDS };
    static const char *const NAMES[] = {"sequenceName", "groundtruth3DBB", "Rtilt", "K",
                                        "rgbname",      "depthname",       NULL};
    OvMat fields[N_FIELDS];
    OvSunRecord record;

    if (!ov_mat_next_record(fields, NAMES, records))
        return ov_fail(error, "it is damaged");

    g_autofree char *sequence = ov_mat_text(fields[SEQUENCE]);

    if (!sequence || !fields[BOXES].kind || !read_matrix(record.tilt, fields[TILT]) ||
        !read_matrix(record.intrinsics, fields[INTRINSICS]))
        return ov_fail(error, "expected the fields sequenceName, groundtruth3DBB, Rtilt and K");

    g_autofree char *frame = frame_name(sequence);

    if (wanted && ov_names_find(wanted, frame) < 0)
        return TRUE;
    record.color_name = keep_text(meta->text, fields[COLOR_NAME]);
    record.depth_name = keep_text(meta->text, fields[DEPTH_NAME]);
    record.objects = g_array_new(FALSE, FALSE, sizeof(OvSunObject));
    g_hash_table_insert(meta->records, g_steal_pointer(&frame), g_memdup2(&record, sizeof record));
    return read_objects(record.objects, meta->text, fields[BOXES], error);
}

static void free_record(void *record)
{
    g_array_unref(((OvSunRecord *)record)->objects);
    g_free(record);
}

OvSunMeta *ov_sun_meta_read(const char *path, const OvNames *wanted, GError **error)
{
    OvMat records;
    g_autoptr(GBytes) bytes = ov_mat_read(&records, path, "SUNRGBDMeta", OV_MAT_STRUCT, error);
    g_autoptr(OvSunMeta) meta = g_new(OvSunMeta, 1);

    *meta = (OvSunMeta){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_record),
                        g_string_chunk_new(4096)};
    if (!bytes)
        return NULL;
    for (size_t i = 0; i < records.count; i++) {
        if (!read_record(meta, &records, wanted, error)) {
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
    OvMat cells, cell;
    g_autoptr(GBytes) bytes = ov_mat_read(&cells, path, variable, OV_MAT_CELL, error);
    g_autoptr(GStrvBuilder) frames = g_strv_builder_new();

    if (!bytes)
        return NULL;
    for (size_t i = 0; i < cells.count; i++) {
        g_autofree char *stored = ov_mat_next_cell(&cell, &cells) ? ov_mat_text(cell) : NULL;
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
