/* mmdetection3d's indoor layout, from its version 1.1. Scenes whose boxes are axis-aligned follow its ScanNet
 * files, and the others its SUN RGB-D files. */
#include "geom/box_tree.h"
#include "stages/export/formats.h"

enum { POINT_WIDTH = 6, SUN_POINTS = 50000 };

/* A box that is fitted to points has some on its faces. */
static const float MASK_MARGIN_M = 1e-3F;

static json_t *describe_dataset(const OvExport *export)
{
    json_t *categories = json_object(), *classes = json_array();

    for (size_t c = 0; export->boxes && c < export->boxes->classes->n; c++) {
        json_object_set_new(categories, export->boxes->classes->name[c], json_integer((json_int_t)c));
        json_array_append_new(classes, json_string(export->boxes->classes->name[c]));
    }
    return json_pack("{so so ss ss}", "categories", categories, "classes", classes, "dataset",
                     export->protocol->axis_aligned ? "scannet" : "sunrgbd", "info_version", "1.1");
}

static GBytes *pack_points(const OvPoints *points, float color_scale)
{
    float(*rows)[POINT_WIDTH] = g_malloc_n(points->n, sizeof *rows);

    for (size_t i = 0; i < points->n; i++) {
        for (int k = 0; k < 3; k++) {
            rows[i][k] = points->xyz[i][k];
            rows[i][3 + k] = (float)points->rgb[i][k] * color_scale;
        }
    }
    return g_bytes_new_take(rows, points->n * sizeof *rows);
}

/* The rows that are exported, as one scene. */
static OvBoxes *choose_boxes(const OvExport *export, size_t first, size_t end)
{
    const OvBoxes *all = export->boxes;
    OvBoxes *chosen = ov_boxes_new(NULL, all ? all->classes : NULL);

    ov_boxes_add_scene(chosen, "scene");
    for (size_t i = first; all && i < end; i++)
        if (all->label[i] >= 0 && all->score[i] >= export->options->min_score)
            ov_boxes_add(chosen, export->protocol->axis_aligned ? ov_box_aligned(&all->box[i]) : all->box[i],
                         all->label[i], all->score[i]);
    return chosen;
}

/* Its files hold the geometric centre and counter-clockwise yaw, as ours do. */
static json_t *list_instances(const OvBoxes *boxes, gboolean with_yaw)
{
    json_t *instances = json_array();

    for (size_t i = 0; i < boxes->n; i++) {
        const OvBox box = boxes->box[i];
        json_t *numbers = json_pack("[ffffff]", box.x, box.y, box.z, box.l, box.w, box.h);

        if (with_yaw)
            json_array_append_new(numbers, json_real(box.yaw));
        json_array_append_new(instances, json_pack("{so si sf}", "bbox_3d", numbers, "bbox_label_3d",
                                                   boxes->label[i], "score", boxes->score[i]));
    }
    return instances;
}

/* The row of the smallest box that holds the point, or -1. `near` is room for all rows. */
static int32_t smallest_box_at(const float xyz[3], const OvBoxes *boxes, const OvBoxTree *tree, int32_t *near)
{
    const OvPrism point = {.x = xyz[0], .y = xyz[1], .z = xyz[2]};
    int32_t best = -1;

    for (size_t k = ov_box_tree_near(near, tree, &point, MASK_MARGIN_M); k-- > 0;)
        if (ov_box_contains(&boxes->box[near[k]], xyz, MASK_MARGIN_M) &&
            (best < 0 || ov_box_volume(&boxes->box[near[k]]) < ov_box_volume(&boxes->box[best])))
            best = near[k];
    return best;
}

static gboolean write_file(const OvExport *export, const char *folder, const char *file, GBytes *bytes,
                           GError **error)
{
    g_autofree char *path = g_strjoin("/", folder, file, NULL);

    return ov_folder_write(export->folder, path, bytes, error);
}

/* ScanNetDataset always wants per-point masks, and VoteNet's targets come from them. They are int64: 1 + the
 * instance's position or label, and 0 outside every box. */
static gboolean add_masks(json_t *entry, const OvExport *export, const char *file, const OvPoints *points,
                          const OvBoxes *boxes, GError **error)
{
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes->box, boxes->n);
    g_autofree int32_t *near = g_new(int32_t, boxes->n + 1);
    int64_t *instance = g_new(int64_t, points->n), *semantic = g_new(int64_t, points->n);
    g_autoptr(GBytes) instance_bytes = g_bytes_new_take(instance, points->n * sizeof *instance);
    g_autoptr(GBytes) semantic_bytes = g_bytes_new_take(semantic, points->n * sizeof *semantic);

    for (size_t i = 0; i < points->n; i++) {
        const int32_t row = smallest_box_at(points->xyz[i], boxes, tree, near);

        instance[i] = row + 1;
        semantic[i] = row < 0 ? 0 : boxes->label[row] + 1;
    }
    json_object_set_new(entry, "pts_instance_mask_path", json_string(file));
    json_object_set_new(entry, "pts_semantic_mask_path", json_string(file));
    return write_file(export, "instance_mask", file, instance_bytes, error) &&
           write_file(export, "semantic_mask", file, semantic_bytes, error);
}

/* From a point to homogeneous pixels: 3x3 for a camera at the origin, as SUN RGB-D's is, and otherwise 3x4.
 */
static json_t *projection(const OvFrame *frame)
{
    const OvRigid pose = ov_frame_color_from_world(frame);
    const OvCamera *camera = &frame->color;
    const size_t columns = pose.m[0][3] == 0 && pose.m[1][3] == 0 && pose.m[2][3] == 0 ? 3 : 4;
    double matrix[12];

    for (size_t j = 0; j < columns; j++) {
        matrix[j] = camera->fx * pose.m[0][j] + camera->cx * pose.m[2][j];
        matrix[columns + j] = camera->fy * pose.m[1][j] + camera->cy * pose.m[2][j];
        matrix[2 * columns + j] = pose.m[2][j];
    }
    return ov_json_matrix(matrix, 3, columns);
}

/* SUNRGBDDataset wants a CAM0 unless its modality is changed. A scene that is not one image gets an empty
 * path, which a pipeline of points never opens. */
static gboolean add_image(json_t *entry, const OvExport *export, const char *stem, const OvScene *scene,
                          GError **error)
{
    if (scene->n_frames != 1 || !ov_scene_has_color(scene, 0)) {
        json_object_set_new(entry, "images",
                            json_pack("{s{ss so}}", "CAM0", "img_path", "", "depth2img",
                                      ov_json_matrix((double[]){1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3)));
        return TRUE;
    }

    const OvFrame *frame = &scene->frames[0];
    g_autoptr(GBytes) color = ov_scene_color_bytes(scene, 0, error);
    const char *ending = color ? ov_export_color_ending(color, scene, 0, error) : NULL;
    g_autofree char *file = g_strconcat(stem, ending, NULL);

    json_object_set_new(entry, "images",
                        json_pack("{s{ss si si so}}", "CAM0", "img_path", file, "height", frame->color.height,
                                  "width", frame->color.width, "depth2img", projection(frame)));
    return ending && write_file(export, "sunrgbd_trainval/image", file, color, error);
}

static gboolean write_scene(json_t *entries, const OvExport *export, const OvScene *scene, GError **error)
{
    gboolean like_scannet = export->protocol->axis_aligned;
    int given = export->options->max_points, usual = scene->n_stored_points ? 0 : SUN_POINTS;
    size_t first = 0, end = 0;
    double identity[16];

    /* mmdetection3d would take a scene that is not annotated for an empty one. */
    if (export->boxes && !ov_boxes_find_scene(&first, &end, export->boxes, scene->name))
        return TRUE;

    g_autoptr(OvBoxes) boxes = choose_boxes(export, first, end);
    g_autoptr(OvPoints) points = ov_scene_points(scene, (size_t)(given < 0 ? usual : given), TRUE, error);
    g_autoptr(GBytes) rows = points ? pack_points(points, like_scannet ? 1 : 1.0F / UINT8_MAX) : NULL;
    g_autofree char *stem = g_strdelimit(g_strdup(scene->name), "/", '_'),
                    *file = g_strconcat(stem, ".bin", NULL);

    if (!rows || !write_file(export, "points", file, rows, error))
        return FALSE;
    ov_rigid_to_rows(identity, &OV_RIGID_IDENTITY); /* the points are aligned already */

    json_t *entry =
        json_pack("{ss s{si ss} so so}", "scene", scene->name, "lidar_points", "num_pts_feats", POINT_WIDTH,
                  "lidar_path", file, "axis_align_matrix", ov_json_matrix(identity, 4, 4), "instances",
                  list_instances(boxes, !like_scannet));

    if (json_array_append_new(entries, entry) != 0)
        return ov_fail(error, "scene %s: its name is not UTF-8", scene->name);
    return like_scannet ? add_masks(entry, export, file, points, boxes, error)
                        : add_image(entry, export, stem, scene, error);
}

const OvFormat ov_format_mmdet3d = {.file = "infos.json",
                                    .head_key = "metainfo",
                                    .list_key = "data_list",
                                    .number_key = "sample_idx",
                                    .entries = "scenes",
                                    .lacking = "that the boxes do not list",
                                    .head = describe_dataset,
                                    .write = write_scene};
