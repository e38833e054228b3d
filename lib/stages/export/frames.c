/* Images, depth and cameras, with a COCO index: what a 2D detector or CuTR runs on. With objects, the
 * index also has their masks. */
#include "base/parallel.h"
#include "formats/calibration.h"
#include "geom/warp.h"
#include "stages/export/formats.h"
#include "stages/export/masks.h"

#include <math.h>
#include <string.h>

enum { MILLIMETRES = 1000 };

typedef struct {
    const OvExport *export;
    const OvScene *scene;
    json_t *entries;
    const OvInstances *instances; /* or NULL */
} Job;

static json_t *list_categories(const OvExport *export)
{
    json_t *categories = json_array();

    for (int c = 0; export->vocab && c < export->vocab->n; c++) {
        const OvClass *entry = &export->vocab->classes[c];
        g_autofree char *words = ov_class_words(entry);

        json_array_append_new(categories,
                              json_pack("{sissss}", "id", c + 1, "name", entry->name, "prompt", words));
    }
    return categories;
}

static json_t *list_classes(const OvExport *export)
{
    json_t *categories = json_array();

    for (size_t c = 0; c < export->boxes->classes->n; c++) {
        g_autofree char *name = g_utf8_make_valid(export->boxes->classes->name[c], -1);

        json_array_append_new(categories, json_pack("{siss}", "id", (int)c + 1, "name", name));
    }
    return categories;
}

static uint16_t millimetres(float metres)
{
    return metres * MILLIMETRES < UINT16_MAX ? (uint16_t)lrintf(metres * MILLIMETRES) : 0;
}

static GBytes *encode_depth(const float *depth_m, const OvCamera *view)
{
    size_t n = (size_t)view->width * (size_t)view->height;
    g_autofree uint16_t *units = g_new0(uint16_t, n);

    for (size_t i = 0; i < n; i++)
        units[i] = millimetres(depth_m[i]);
    return ov_depth_encode(units, view->width, view->height, OV_DEPTH_PNG);
}

static json_t *describe(const OvScene *scene, const OvFrame *frame, const char *image, const char *depth)
{
    const OvCamera *camera = &frame->color;
    OvRigid color_from_world = ov_frame_color_from_world(frame),
            world_from_color = ov_rigid_inverse(&color_from_world);
    const double *up = world_from_color.m[2];
    double pose[16];

    ov_rigid_to_rows(pose, &world_from_color);
    return json_pack(
        "{ss si si ss ss ss so s[fff] so}", "file_name", image, "width", camera->width, "height",
        camera->height, "scene", scene->name, "frame", frame->name, "depth_file", depth, "intrinsics",
        ov_json_matrix((double[]){camera->fx, 0, camera->cx, 0, camera->fy, camera->cy, 0, 0, 1}, 3, 3),
        "gravity", -up[0], -up[1], -up[2], "world_from_camera", ov_json_matrix(pose, 4, 4));
}

static void *write_frame(size_t index, void *context, GError **error)
{
    const Job *job = context;
    const OvScene *scene = job->scene;
    const OvFrame *frame = &scene->frames[index];

    if (!ov_scene_has_color(scene, index))
        return json_null();

    g_autoptr(GBytes) color = ov_scene_color_bytes(scene, index, error);
    g_autofree float *depth_m = color ? ov_scene_depth(scene, index, error) : NULL;
    const char *ending = depth_m ? ov_export_color_ending(color, scene, index, error) : NULL;

    if (!ending)
        return NULL;

    /* The depth keeps its own size, but covers exactly the colour image's view. */
    const OvCamera view = ov_camera_resized(&frame->color, frame->depth.width, frame->depth.height);

    depth_m = ov_warp_depth(depth_m, &frame->depth, &frame->color_from_depth, &view);

    g_autoptr(GBytes) depth = encode_depth(depth_m, &view);
    gboolean alone = g_str_equal(job->export->protocol->unit, "frame") && scene->n_frames == 1;
    g_autofree char *name = g_strjoin("/", scene->name, alone ? NULL : frame->name, NULL);
    g_autofree char *color_file = g_strconcat("images/", name, ending, NULL);
    g_autofree char *depth_file = g_strconcat("depth/", name, ".png", NULL);

    if (!ov_folder_write(job->export->folder, color_file, color, error) ||
        !ov_folder_write(job->export->folder, depth_file, depth, error))
        return NULL;

    json_t *entry = describe(scene, frame, color_file, depth_file);

    if (!entry && !ov_fail(error, "its name is not UTF-8"))
        ov_scene_fail_in(error, scene, index);
    if (entry && job->instances) {
        const OvBoxes *objects = job->export->boxes;
        const size_t position = (size_t)ov_names_find(objects->scenes, scene->name);

        json_object_set_new(entry, OV_ANNOTATIONS,
                            ov_frame_annotations(objects, position, job->instances, frame, &view, depth_m));
    }
    return entry;
}

static gboolean list_frame(size_t index G_GNUC_UNUSED, void *entry, void *context,
                           GError **error G_GNUC_UNUSED)
{
    if (!json_is_null((json_t *)entry))
        json_array_append(((Job *)context)->entries, entry);
    return TRUE;
}

static gboolean write_frames(json_t *entries, const OvExport *export, const OvScene *scene, GError **error)
{
    size_t first = 0, end = 0;

    /* In a scene that was not searched, frames without masks would pass for frames without objects. */
    if (export->boxes && !ov_boxes_find_scene(&first, &end, export->boxes, scene->name))
        return TRUE;

    g_autoptr(OvInstances) instances = export->boxes ? ov_instances_new(export->boxes, first, end) : NULL;
    Job job = {export, scene, entries, instances};

    return ov_parallel(&(OvJob){NULL, write_frame, list_frame, ov_json_free, &job}, 0, scene->n_frames,
                       error);
}

const OvFormat ov_format_frames = {.file = "index.json",
                                   .head_key = "categories",
                                   .list_key = "images",
                                   .number_key = "id",
                                   .first_number = 1,
                                   .entries = "frames",
                                   .lacking = "without a colour image",
                                   .head = list_categories,
                                   .write = write_frames};

const OvFormat ov_format_coco = {.file = "annotations.json",
                                 .head_key = "categories",
                                 .list_key = "images",
                                 .number_key = "id",
                                 .annotated = TRUE,
                                 .first_number = 1,
                                 .entries = "frames",
                                 .lacking = "without a colour image, or that the objects do not list",
                                 .head = list_classes,
                                 .write = write_frames};
