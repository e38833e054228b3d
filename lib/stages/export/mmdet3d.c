/* mmdetection3d's indoor layout, from its version 1.1. Scenes whose boxes are axis-aligned follow its ScanNet
 * files, and the others its SUN RGB-D files. */
#include "stages/export/formats.h"

enum { POINT_WIDTH = 6, SUN_POINTS = 50000 };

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

/* Its files hold the geometric centre and counter-clockwise yaw, as ours do. */
static json_t *list_instances(const OvExport *export, size_t first, size_t end)
{
    json_t *instances = json_array();

    for (size_t i = first; i < end; i++) {
        const OvBoxes *boxes = export->boxes;
        OvBox box = export->protocol->axis_aligned ? ov_box_aligned(&boxes->box[i]) : boxes->box[i];

        if (boxes->label[i] < 0 || boxes->score[i] < export->options->min_score)
            continue;

        json_t *numbers = json_pack("[ffffff]", box.x, box.y, box.z, box.l, box.w, box.h);

        if (!export->protocol->axis_aligned)
            json_array_append_new(numbers, json_real(box.yaw));
        json_array_append_new(instances, json_pack("{so si sf}", "bbox_3d", numbers, "bbox_label_3d",
                                                   boxes->label[i], "score", boxes->score[i]));
    }
    return instances;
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

    g_autoptr(OvPoints) points = ov_scene_points(scene, (size_t)(given < 0 ? usual : given), TRUE, error);
    g_autoptr(GBytes) rows = points ? pack_points(points, like_scannet ? 1 : 1.0F / UINT8_MAX) : NULL;
    g_autofree char *file = g_strdelimit(g_strconcat(scene->name, ".bin", NULL), "/", '_');
    g_autofree char *path = g_strconcat("points/", file, NULL);

    if (!rows || !ov_folder_write(export->folder, path, rows, error))
        return FALSE;
    ov_rigid_to_rows(identity, &OV_RIGID_IDENTITY); /* the points are aligned already */
    return json_array_append_new(entries,
                                 json_pack("{ss s{si ss} so so}", "scene", scene->name, "lidar_points",
                                           "num_pts_feats", POINT_WIDTH, "lidar_path", file,
                                           "axis_align_matrix", ov_json_matrix(identity, 4, 4), "instances",
                                           list_instances(export, first, end))) == 0 ||
           ov_fail(error, "scene %s: its name is not UTF-8", scene->name);
}

const OvFormat ov_format_mmdet3d = {.file = "infos.json",
                                    .head_key = "metainfo",
                                    .list_key = "data_list",
                                    .number_key = "sample_idx",
                                    .entries = "scenes",
                                    .lacking = "that the boxes do not list",
                                    .head = describe_dataset,
                                    .write = write_scene};
