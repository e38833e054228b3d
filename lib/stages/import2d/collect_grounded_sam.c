#include "base/tree.h"
#include "formats/masks.h"
#include "stages/import2d/collector.h"

/* Each version's keys. */
typedef struct {
    const char *name, *box, *score;
} Keys;

static const Keys version_1 = {"label", "box", "logit"}, version_2 = {"class_name", "bbox", "score"};

static gboolean add_object(OvCollector *collector, const OvSeenImage *image, const json_t *object,
                           const Keys *keys, GError **error)
{
    const char *name = json_string_value(json_object_get(object, keys->name));
    const json_t *mask = json_object_get(object, "segmentation"), *rle = json_object_get(mask, "counts");
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    double box[4], size[2], score;

    if (g_strcmp0(name, "background") == 0 && !json_object_get(object, keys->box))
        return TRUE;
    if (!name || !ov_tree_numbers(box, 4, json_object_get(object, keys->box)) ||
        !ov_tree_numbers(&score, 1, json_object_get(object, keys->score)))
        return ov_fail(error, "expected Grounded-SAM's %s, %s and %s", keys->name, keys->box, keys->score);

    OvDetection detection = {.label = ov_collector_label(collector, name), .score = (float)score};

    if (!ov_collector_wants(collector, image, box, detection.label, score))
        return TRUE;
    if (json_is_object(mask)) {
        if (!json_is_string(rle) || !ov_tree_numbers(size, 2, json_object_get(mask, "size")))
            return ov_fail(error, "expected a segmentation with size and counts");
        if (!ov_mask_from_rle(&detection.mask, runs, size, json_string_value(rle), json_string_length(rle),
                              NULL, 0, error))
            return FALSE;
    }
    return ov_collector_add(collector, image, box, detection, error);
}

gboolean ov_collect_grounded_sam(OvCollector *collector, const char *path, const char *image_name,
                                 GError **error)
{
    g_autoptr(json_t) tree = ov_json_read(path, error);
    const json_t *objects = json_is_array(tree) ? tree : json_object_get(tree, "annotations");
    const char *image_path = json_string_value(json_object_get(tree, "image_path"));
    const char *box_format = json_string_value(json_object_get(tree, "box_format"));
    OvBboxReading stated;
    OvSeenImage image;

    if (!tree)
        return FALSE;
    if (!json_is_array(objects))
        return ov_fail(error, "%s: expected Grounded-SAM's list of annotations, found none", path);
    if (!ov_bbox_reading_parse(&stated, box_format ? box_format : "xyxy", NULL, NULL))
        return ov_fail(error, "%s: expected box_format xyxy, xywh or cxcywh, found '%s'", path, box_format);
    ov_collector_expect(collector, stated.form, OV_BBOX_PIXELS);
    if (!ov_collector_see(&image, collector, image_path ? image_path : image_name,
                          json_number_value(json_object_get(tree, "img_width")),
                          json_number_value(json_object_get(tree, "img_height")), error))
        return ov_fail_in(error, "%s", path);
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (!add_object(collector, &image, json_array_get(objects, i),
                        objects == tree ? &version_1 : &version_2, error))
            return ov_fail_in(error, "%s: annotation %zu", path, i + 1);
    return TRUE;
}
