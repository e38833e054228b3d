#include "formats/cutr.h"

#include "base/input.h"
#include "base/log.h"
#include "base/tree.h"
#include "formats/image_names.h"
#include "geom/place.h"

#include <math.h>
#include <string.h>

/* A box's own y must be within 30 degrees of the vertical. */
static const double LEAST_UPRIGHT = 0.866;

typedef struct {
    int32_t scene, frame;
    OvRigid world_from_cam;
} Camera;

typedef struct {
    int32_t scene, frame;
    OvBox box; /* zeros for an image that is only listed */
    float score;
} Row;

typedef struct {
    OvImageNames *names;
    GArray *cameras, *rows;
    size_t foreign, boxes, leaning;
} Reader;

/* The next character that is not one of `skipped`, left unread. */
static int peek_past(FILE *file, const char *skipped)
{
    int c = getc(file);

    while (c > 0 && strchr(skipped, c))
        c = getc(file);
    return ungetc(c, file);
}

/* Space, and the bytes of a UTF-8 byte-order mark. */
#define SPACE " \t\r\n\xef\xbb\xbf"

gboolean ov_cutr_is_json(const char *path)
{
    g_autoptr(FILE) file = ov_input_open(path, NULL);
    const int first = file ? peek_past(file, SPACE) : EOF;

    return first == '[' || first == '{';
}

static gboolean list_cameras(Reader *reader, OvScenes *scenes, GError **error)
{
    for (size_t s = 0; s < ov_scenes_names(scenes)->n; s++) {
        g_autoptr(OvScene) scene = ov_scenes_get(scenes, s, error);

        if (!scene)
            return FALSE;
        for (size_t f = 0; f < scene->n_frames; f++) {
            const OvRigid color_from_world = ov_frame_color_from_world(&scene->frames[f]);
            const Camera camera = {(int32_t)s, (int32_t)f, ov_rigid_inverse(&color_from_world)};

            ov_image_names_add_frame(reader->names, ov_scenes_protocol(scenes), scene, &scene->frames[f],
                                     (int)reader->cameras->len);
            g_array_append_val(reader->cameras, camera);
        }
    }
    return TRUE;
}

static gboolean add_box(Reader *reader, const Camera *camera, const json_t *node, GError **error)
{
    const json_t *given_score = json_object_get(node, "score");
    double position[3], scale[3], rotation[3][3], score = 1;
    OvRigid cam_from_box;

    if (!ov_tree_numbers(position, 3, json_object_get(node, "position")) ||
        !ov_tree_numbers(scale, 3, json_object_get(node, "scale")) ||
        !ov_tree_numbers((double *)rotation, 9, json_object_get(node, "R")) ||
        (given_score && !ov_tree_numbers(&score, 1, given_score)))
        return ov_fail(error,
                       "expected a box with position (3 numbers), scale (3), R (3 x 3) and perhaps a score");
    for (int i = 0; i < 3; i++) {
        memcpy(cam_from_box.m[i], rotation[i], sizeof rotation[i]);
        cam_from_box.m[i][3] = position[i];
    }
    if (!ov_rigid_is_valid(&cam_from_box))
        return ov_fail(error, "expected R to be a rotation");

    const OvRigid world_from_box = ov_rigid_compose(&camera->world_from_cam, &cam_from_box);
    const float size[3] = {(float)scale[0], (float)scale[1], (float)scale[2]};
    const Row row = {camera->scene, camera->frame, ov_box_upright(size, &world_from_box), (float)score};

    if (!ov_box_is_valid(&row.box) || !isfinite(row.score))
        return ov_fail(error, "expected finite values and a positive scale");
    reader->boxes++;
    if (fabs(world_from_box.m[2][1]) < LEAST_UPRIGHT)
        reader->leaning++;
    else
        g_array_append_val(reader->rows, row);
    return TRUE;
}

static const json_t *either(const json_t *node, const char *key, const char *other)
{
    return json_object_get(node, key) ? json_object_get(node, key) : json_object_get(node, other);
}

/* An entry is an image with a list of boxes, or one box that names its image. */
static gboolean add_entry(Reader *reader, const json_t *entry, GError **error)
{
    const char *image = json_string_value(either(entry, "image", "file_name"));
    const json_t *boxes = either(entry, "boxes", "instances");

    if (!image)
        return ov_fail(error, "expected an object with \"image\", the image's path, and \"boxes\"");
    const int id = ov_image_names_find(reader->names, image);

    if (id == OV_IMAGE_AMBIGUOUS)
        return ov_fail(error, "%s could be any of several frames; give its folders too", image);
    if (id == OV_IMAGE_UNKNOWN) {
        reader->foreign++;
        return TRUE;
    }
    const Camera *camera = &g_array_index(reader->cameras, Camera, id);
    const Row listed = {.scene = camera->scene};

    g_array_append_val(reader->rows, listed);
    if (!json_is_array(boxes))
        return add_box(reader, camera, entry, error) || ov_fail_in(error, "%s", image);
    for (size_t i = 0; i < json_array_size(boxes); i++)
        if (!add_box(reader, camera, json_array_get(boxes, i), error))
            return ov_fail_in(error, "%s: box %zu", image, i + 1);
    return TRUE;
}

/* The entries are one JSON array, or follow one another as in JSON Lines. */
static gboolean read_entries(Reader *reader, FILE *file, GError **error)
{
    const bool listed = peek_past(file, SPACE) == '[' && getc(file) == '[';

    for (size_t number = 1;; number++) {
        const int next = peek_past(file, SPACE ",");
        json_error_t fault;

        if (next == EOF)
            return !listed || ov_fail(error, "it ends before its list does; is it truncated?");
        if (listed && next == ']')
            return (getc(file) == ']' && peek_past(file, SPACE) == EOF) ||
                   ov_fail(error, "expected nothing after the list");
        g_autoptr(json_t) entry = json_loadf(file, JSON_DISABLE_EOF_CHECK, &fault);

        if (!entry)
            return ov_fail(error, "entry %zu: %s", number, fault.text);
        if (!add_entry(reader, entry, error))
            return ov_fail_in(error, "entry %zu", number);
    }
}

static int by_scene(const void *left, const void *right)
{
    return ((const Row *)left)->scene - ((const Row *)right)->scene;
}

static OvBoxes *collect(GArray *rows, const OvScenes *scenes)
{
    OvBoxes *boxes = ov_boxes_new(ov_scenes_protocol(scenes), NULL);

    g_array_sort(rows, by_scene);
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);

        if (i == 0 || row[-1].scene != row->scene)
            ov_boxes_add_scene(boxes, ov_scenes_names(scenes)->name[row->scene]);
        if (ov_box_is_valid(&row->box)) {
            const size_t added = ov_boxes_add(boxes, row->box, -1, row->score);

            ov_boxes_add_column(boxes, "frame", 1, TRUE)[added] = (float)row->frame;
        }
    }
    return boxes;
}

OvBoxes *ov_cutr_read(const char *path, OvScenes *scenes, GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    g_autoptr(OvImageNames) names = ov_image_names_new();
    g_autoptr(GArray) cameras = g_array_new(FALSE, FALSE, sizeof(Camera));
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    Reader reader = {.names = names, .cameras = cameras, .rows = rows};

    if (!file || !list_cameras(&reader, scenes, error))
        return NULL;
    if (!read_entries(&reader, file, error)) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }
    if (2 * reader.leaning > reader.boxes) {
        ov_fail(error,
                "%s: %zu of %zu boxes are not upright; expected R to take a box whose y is vertical to the "
                "camera's frame",
                path, reader.leaning, reader.boxes);
        return NULL;
    }
    if (reader.foreign > 0 && rows->len > 0)
        ov_note("skipped %zu entries whose image is not in %s", reader.foreign, ov_scenes_path(scenes));
    if (reader.leaning > 0)
        ov_note("skipped %zu boxes that are not upright", reader.leaning);
    return collect(rows, scenes);
}
