#include "store/boxes_json.h"

#include "base/input.h"
#include "base/output.h"
#include "base/path.h"
#include "geom/camera.h"
#include "store/float_text.h"

#include <math.h>

/* On the first entry, so that every entry is a box and no scene is lost. */
#define EMPTY_SCENES "empty_scenes"

/* A rotation is about z if its quaternion's x and y are no larger. */
static const double UPRIGHT = 1e-4;

typedef struct {
    int scene, id;
    int32_t label;
    double centre[3], size[3], rotation[4], yaw, score;
} Entry;

/* ---- Writing ---- */

/* As a double that prints with the fewest digits that give the float back. */
static json_t *short_real(float value)
{
    char text[OV_FLOAT_TEXT];

    return json_real(strtod(ov_float_text(text, value), NULL));
}

static json_t *short_reals(const float *values, size_t n)
{
    json_t *list = json_array();

    for (size_t i = 0; i < n; i++)
        json_array_append_new(list, short_real(values[i]));
    return list;
}

static json_t *valid_string(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string(valid);
}

static json_t *centre_json(const OvBoxes *boxes, size_t row)
{
    json_t *list = json_array();
    double centre[3];

    ov_boxes_centre(centre, boxes, row);
    for (int k = 0; k < 3; k++) /* where a float is not enough, to a micrometre */
        json_array_append_new(list, fabs(centre[k]) < 16 ? short_real((float)centre[k])
                                                         : json_real(rint(centre[k] * 1e6) / 1e6));
    return list;
}

static json_t *rotation_json(const OvBoxes *boxes, size_t row)
{
    const float *rotations = ov_boxes_column(boxes, OV_ROTATION, 4);
    const double half = boxes->box[row].yaw / 2.0;

    return rotations ? short_reals(rotations + 4 * row, 4)
                     : json_pack("[ffff]", 0.0, 0.0, sin(half) + 0.0, cos(half));
}

json_t *ov_boxes_row_json(const OvBoxes *boxes, size_t scene, size_t row)
{
    const OvBox *box = &boxes->box[row];
    const int32_t label = boxes->label[row];
    json_t *entry = json_pack(
        "{so si so? so so so so}", "scene", valid_string(boxes->scenes->name[scene]), "id",
        ov_boxes_id(boxes, scene, row), "class", label < 0 ? NULL : valid_string(boxes->classes->name[label]),
        "score", short_real(boxes->score[row]), "center", centre_json(boxes, row), "size",
        short_reals((float[]){box->l, box->w, box->h}, 3), "rotation", rotation_json(boxes, row));

    if (ov_boxes_column(boxes, OV_ROTATION, 4)) {
        json_object_set_new(entry, "yaw", short_real(box->yaw));
        json_object_set_new(
            entry, "coordinates",
            json_string(*boxes->protocol.coordinates ? boxes->protocol.coordinates : "source"));
    }
    return entry;
}

gboolean ov_boxes_write_json(const OvBoxes *boxes, const char *path, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);
    g_autoptr(json_t) empty = json_array();

    if (!output)
        return FALSE;

    FILE *stream = ov_output_stream(output);

    for (size_t s = 0; s < boxes->scenes->n; s++)
        if (boxes->offsets[s] == boxes->offsets[s + 1])
            json_array_append_new(empty, valid_string(boxes->scenes->name[s]));
    fputc('[', stream);
    for (size_t s = 0; s < boxes->scenes->n; s++)
        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++) {
            g_autoptr(json_t) entry = ov_boxes_row_json(boxes, s, row);

            if (row == 0 && json_array_size(empty) > 0)
                json_object_set(entry, EMPTY_SCENES, empty);
            fputs(row ? ",\n" : "\n", stream);
            json_dumpf(entry, stream, JSON_REAL_PRECISION(OV_JSON_DIGITS));
        }
    fputs("\n]\n", stream);
    return ov_output_commit(output, error);
}

/* ---- Reading ---- */

gboolean ov_boxes_are_json(const char *path)
{
    g_autoptr(FILE) file = ov_input_open(path, NULL);
    char start[256] = "";

    if (file)
        start[fread(start, 1, sizeof start - 1, file)] = '\0';
    return ov_path_has_ending(path, ".json") ||
           g_regex_match_simple("^(\\xEF\\xBB\\xBF)?\\s*\\[\\s*[{\\]]", start, G_REGEX_RAW, 0);
}

/* NULL for a key that is absent or null. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static gboolean read_numbers(double *values, size_t n, const json_t *object, const char *key, GError **error)
{
    const json_t *node = member(object, key);
    gboolean ok = n == 1 ? ov_tree_number(values, node) : ov_tree_numbers(values, n, node);

    for (size_t i = 0; ok && i < n; i++)
        ok = isfinite((float)values[i]);
    return ok || (n == 1 ? ov_fail(error, "%s: expected a number", key)
                         : ov_fail(error, "%s: expected a list of %zu numbers", key, n));
}

static gboolean read_rotation(Entry *entry, const json_t *object, GError **error)
{
    double *q = entry->rotation;

    if (!member(object, "rotation")) {
        if (member(object, "yaw") && !read_numbers(&entry->yaw, 1, object, "yaw", error))
            return FALSE;
        q[2] = sin(entry->yaw / 2);
        q[3] = cos(entry->yaw / 2);
        return TRUE;
    }

    const gboolean is_read = read_numbers(q, 4, object, "rotation", NULL);
    const OvRigid pose = ov_pose_from_quaternion(q, (double[]){0, 0, 0});

    if (!is_read || !ov_rigid_is_valid(&pose))
        return ov_fail(error, "rotation: expected a unit quaternion [x, y, z, w]");
    entry->yaw = hypot(q[0], q[1]) <= UPRIGHT ? 2 * atan2(q[2], q[3]) : atan2(pose.m[1][0], pose.m[0][0]);
    /* Yaw is about up, which a quaternion in other coordinates does not show. */
    return !member(object, "coordinates") || !member(object, "yaw") ||
           read_numbers(&entry->yaw, 1, object, "yaw", error);
}

static OvBox box_of(const Entry *entry)
{
    const double *centre = entry->centre, *size = entry->size;

    return (OvBox){(float)centre[0], (float)centre[1], (float)centre[2], (float)size[0],
                   (float)size[1],   (float)size[2],   (float)entry->yaw};
}

static gboolean read_entry(Entry *entry, OvNames *scenes, OvNames *classes, const json_t *object,
                           GError **error)
{
    const char *scene = json_string_value(member(object, "scene"));
    const char *name = member(object, "class") ? json_string_value(member(object, "class")) : "";
    double id = -1;

    if (!scene || !*scene)
        return ov_fail(error, "expected an object with the name of its scene");
    if (!name)
        return ov_fail(error, "class: expected text");
    if (member(object, "id") &&
        !(ov_tree_number(&id, member(object, "id")) && id >= 0 && id <= OV_MAX_ID && id == floor(id)))
        return ov_fail(error, "id: expected a whole number from 0 to %d", OV_MAX_ID);
    *entry =
        (Entry){ov_names_add(scenes, scene), (int)id, *name ? ov_names_add(classes, name) : -1, .score = 1};
    if (!read_numbers(entry->centre, 3, object, "center", error) ||
        !read_numbers(entry->size, 3, object, "size", error) || !read_rotation(entry, object, error) ||
        (member(object, "score") && !read_numbers(&entry->score, 1, object, "score", error)))
        return FALSE;

    const OvBox box = box_of(entry);

    return ov_box_is_valid(&box) ||
           ov_fail(error, "expected positive sizes, found %g x %g x %g", box.l, box.w, box.h);
}

static const char *coordinates_of(const json_t *object)
{
    const char *word = json_string_value(member(object, "coordinates"));

    return word ? word : "world";
}

static gboolean read_entries(GArray *entries, OvNames *scenes, OvNames *classes, const json_t *list,
                             GError **error)
{
    static const char *const known[] = {"world", "source", "camera", NULL};
    const char *first = coordinates_of(json_array_get(list, 0));
    size_t i, k;
    json_t *object, *scene;

    if (!json_is_array(list))
        return ov_fail(error, "expected an array of boxes");
    if (!g_strv_contains(known, first))
        return ov_fail(error, "coordinates: expected world, source or camera, found '%.40s'", first);
    g_array_set_size(entries, (guint)json_array_size(list));
    json_array_foreach (list, i, object) {
        if (!read_entry(&g_array_index(entries, Entry, i), scenes, classes, object, error))
            return ov_fail_in(error, "entry %zu", i + 1);
        if (!g_str_equal(coordinates_of(object), first))
            return ov_fail(error, "entry %zu: expected coordinates '%s' as in entry 1, found '%.40s'", i + 1,
                           first, coordinates_of(object));
    }
    json_array_foreach (list, i, object)
        json_array_foreach (member(object, EMPTY_SCENES), k, scene)
            if (json_string_length(scene) > 0)
                ov_names_add(scenes, json_string_value(scene));
    return TRUE;
}

static int by_scene(const void *a, const void *b)
{
    return ((const Entry *)a)->scene - ((const Entry *)b)->scene;
}

static void add_entry(OvBoxes *boxes, const Entry *entry, gboolean rotated)
{
    const size_t row = ov_boxes_add(boxes, box_of(entry), entry->label, (float)entry->score);

    ov_boxes_set_centre(boxes, row, entry->centre);
    if (entry->id >= 0)
        *ov_boxes_cells(boxes, row, OV_ID, 1, TRUE) = (float)entry->id;
    for (int k = 0; rotated && k < 4; k++)
        ov_boxes_cells(boxes, row, OV_ROTATION, 4, FALSE)[k] = (float)entry->rotation[k];
}

OvBoxes *ov_boxes_read_json(const char *path, GError **error)
{
    g_autoptr(json_t) list = ov_json_read(path, error);
    g_autoptr(GArray) entries = g_array_new(FALSE, TRUE, sizeof(Entry));
    g_autoptr(OvNames) scenes = ov_names_new();
    g_autoptr(OvBoxes) boxes = ov_boxes_new(NULL, NULL);

    if (!list ||
        !(read_entries(entries, scenes, boxes->classes, list, error) || ov_fail_in(error, "%s", path)))
        return NULL;
    g_array_sort(entries, by_scene); /* stable */

    const char *coordinates = coordinates_of(json_array_get(list, 0));

    for (guint i = 0; i < entries->len && g_str_equal(coordinates, "world"); i++) {
        const double *q = g_array_index(entries, Entry, i).rotation;

        if (hypot(q[0], q[1]) > UPRIGHT)
            coordinates = "source";
    }

    const gboolean rotated = !g_str_equal(coordinates, "world");

    if (rotated)
        g_strlcpy(boxes->protocol.coordinates, coordinates, OV_PROTOCOL_WORD);
    for (guint s = 0, i = 0; s < scenes->n; s++) {
        ov_boxes_add_scene(boxes, scenes->name[s]);
        for (; i < entries->len && g_array_index(entries, Entry, i).scene == (int)s; i++)
            add_entry(boxes, &g_array_index(entries, Entry, i), rotated);
    }
    return g_steal_pointer(&boxes);
}
