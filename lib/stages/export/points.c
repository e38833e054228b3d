/* Objects' points as PLY: a file for each object, or a scene's whole cloud with ids. */
#include "formats/ply.h"
#include "stages/export/formats.h"
#include "store/boxes_place.h"

enum { MAX_POINTS = 8000000, MAX_NAME_BYTES = 64 };

/* A scene's points, and its objects. */
typedef struct {
    const OvExport *export;
    const OvScene *scene;
    size_t position, first, end; /* of the scene in the objects, and its rows */
    OvPoints *points;
    int32_t *labels; /* (points) as ov_instances_label() gives them */
    OvRigid target_from_world;
} Labelled;

static void labelled_clear(Labelled *labelled)
{
    ov_points_free(labelled->points);
    g_free(labelled->labels);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Labelled, labelled_clear)

/* Leaves labelled->points NULL for a scene that the objects do not list. */
static gboolean label_scene(Labelled *labelled, const OvExport *export, const OvScene *scene, GError **error)
{
    const int position = ov_names_find(export->boxes->scenes, scene->name);

    *labelled = (Labelled){export, scene, (size_t)position, .target_from_world = OV_RIGID_IDENTITY};
    if (!ov_boxes_find_scene(&labelled->first, &labelled->end, export->boxes, scene->name))
        return TRUE;
    if (export->options->in_source && !ov_rigid_is_valid(&scene->world_from_source))
        return ov_fail(error, "scene %s: /world_from_source: expected a rigid transform", scene->name);
    if (export->options->in_source)
        labelled->target_from_world = ov_rigid_inverse(&scene->world_from_source);

    const int asked = export->options->max_points;

    if (!(labelled->points = ov_scene_points(scene, asked < 0 ? MAX_POINTS : (size_t)asked, TRUE, error)))
        return FALSE;

    g_autoptr(OvInstances) instances = ov_instances_new(export->boxes, labelled->first, labelled->end);

    labelled->labels =
        ov_instances_label(instances, (const float(*)[3])labelled->points->xyz, labelled->points->n);
    return TRUE;
}

/* As box-cat writes it, with its file and its number of points there. */
static json_t *describe(const Labelled *labelled, size_t row, const char *file, size_t n_points)
{
    const OvBoxes *objects = labelled->export->boxes;
    g_autoptr(OvBoxes) moved = labelled->export->options->in_source ? ov_boxes_new(NULL, NULL) : NULL;
    g_autofree char *valid = g_utf8_make_valid(file, -1);

    if (moved) {
        ov_boxes_add_scene(moved, labelled->scene->name);
        ov_boxes_add_column(moved, OV_ROTATION, 4, FALSE);
        ov_boxes_add_moved(moved, objects, row, &labelled->scene->world_from_source, FALSE);
    }

    json_t *entry =
        moved ? ov_boxes_row_json(moved, 0, 0) : ov_boxes_row_json(objects, labelled->position, row);

    json_object_update_new(entry, json_pack("{si ss sI}", "class_id", objects->label[row], "file", valid,
                                            "points", (json_int_t)n_points));
    return entry;
}

static gboolean write_ply(const Labelled *labelled, const char *name, OvPlyCloud cloud, GError **error)
{
    FILE *file = ov_folder_create(labelled->export->folder, name, error);

    cloud.file_from_points = &labelled->target_from_world;
    if (file)
        ov_ply_put(file, &cloud);
    return file && ov_folder_close(labelled->export->folder, file, error);
}

/* SCENE/ID-CLASS.ply. Of the class's name only letters and digits are kept, with _ between their runs. */
static char *object_file(const Labelled *labelled, size_t row)
{
    const OvBoxes *objects = labelled->export->boxes;
    g_autofree char *words =
        g_utf8_make_valid(objects->label[row] < 0 ? "" : objects->classes->name[objects->label[row]], -1);
    g_autoptr(GString) name = g_string_new(NULL);
    gboolean apart = FALSE;

    for (const char *at = words; *at && name->len < MAX_NAME_BYTES; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        const gboolean kept = g_unichar_isalnum(c) || g_unichar_ismark(c);

        if (kept)
            g_string_append_unichar(g_string_append(name, apart ? "_" : ""), c);
        apart = !kept && name->len > 0;
    }
    return g_strdup_printf("%s/%03d-%s.ply", labelled->scene->name,
                           ov_boxes_id(objects, labelled->position, row), name->len ? name->str : OV_UNNAMED);
}

/* (objects) of OvPoints: the scene's points, by object. */
static GPtrArray *split(const Labelled *labelled)
{
    const OvPoints *all = labelled->points;
    const size_t n = labelled->end - labelled->first;
    g_autofree size_t *counts = g_new0(size_t, n + 1);
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)ov_points_free);

    for (size_t i = 0; i < all->n; i++)
        counts[labelled->labels[i] + 1]++;
    for (size_t k = 0; k < n; k++) {
        OvPoints *part = ov_points_new(counts[k + 1], all->rgb != NULL);

        part->n = 0;
        g_ptr_array_add(parts, part);
    }
    for (size_t i = 0; i < all->n; i++) {
        OvPoints *part = labelled->labels[i] == OV_NO_INSTANCE ? NULL : parts->pdata[labelled->labels[i]];

        if (part && all->rgb)
            memcpy(part->rgb[part->n], all->rgb[i], sizeof *all->rgb);
        if (part)
            memcpy(part->xyz[part->n++], all->xyz[i], sizeof *all->xyz);
    }
    return parts;
}

static gboolean write_objects(json_t *entries, const OvExport *export, const OvScene *scene, GError **error)
{
    g_auto(Labelled) labelled = {0};

    if (!label_scene(&labelled, export, scene, error))
        return FALSE;

    g_autoptr(GPtrArray) parts = labelled.points ? split(&labelled) : NULL;

    for (size_t row = labelled.first; parts && row < labelled.end; row++) {
        OvPoints points = *(OvPoints *)parts->pdata[row - labelled.first];
        g_autofree char *file = object_file(&labelled, row);

        if (points.n == 0) { /* a mesh may lack a thing that the frames show */
            points.xyz = (float(*)[3])ov_boxes_points(&points.n, export->boxes, row);
            points.rgb = NULL;
        }
        if (!write_ply(&labelled, file, (OvPlyCloud){.points = &points}, error))
            return FALSE;
        json_array_append_new(entries, describe(&labelled, row, file, points.n));
    }
    return TRUE;
}

static gboolean write_cloud(json_t *entries, const OvExport *export, const OvScene *scene, GError **error)
{
    static const char *const properties[] = {"instance_id", "class_id", NULL};
    g_auto(Labelled) labelled = {0};

    if (!label_scene(&labelled, export, scene, error))
        return FALSE;
    if (!labelled.points)
        return TRUE;

    g_autofree char *file = g_strconcat(scene->name, ".ply", NULL);
    g_autofree int32_t *ids = g_new(int32_t, 2 * labelled.points->n);
    g_autofree size_t *counts = g_new0(size_t, labelled.end - labelled.first + 1);

    for (size_t i = 0; i < labelled.points->n; i++) {
        const int32_t label = labelled.labels[i];
        const size_t row = labelled.first + (size_t)label;

        ids[2 * i] = label == OV_NO_INSTANCE ? -1 : ov_boxes_id(export->boxes, labelled.position, row);
        ids[2 * i + 1] = label == OV_NO_INSTANCE ? -1 : export->boxes->label[row];
        counts[label + 1]++;
    }
    for (size_t row = labelled.first; row < labelled.end; row++)
        json_array_append_new(entries, describe(&labelled, row, file, counts[row - labelled.first + 1]));
    return write_ply(&labelled, file,
                     (OvPlyCloud){.points = labelled.points, .properties = properties, .values = ids}, error);
}

const OvFormat ov_format_points = {
    .file = "objects.json", .entries = "objects", .lacking = "without objects", .write = write_objects};
const OvFormat ov_format_cloud = {
    .file = "objects.json", .entries = "objects", .lacking = "without objects", .write = write_cloud};
