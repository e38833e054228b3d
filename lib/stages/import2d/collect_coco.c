#include "formats/coco_records.h"
#include "formats/masks.h"
#include "stages/import2d/collector.h"

#include <math.h>
#include <string.h>

typedef struct {
    OvCollector *collector;
    const char *index;
    OvCategoryNumbers numbers;
    OvNames *image_ids, *category_ids;
    GArray *images, *labels, *runs;
} Coco;

static gboolean add_category(Coco *coco, const OvCocoRecord *record, GError **error)
{
    g_autofree char *position =
        g_strdup_printf("%u", coco->labels->len + (coco->numbers == OV_CATEGORY_FROM_1));
    int label = ov_collector_label(coco->collector, record->name);
    const char *synonym = record->synonyms;

    for (size_t i = 0; label < 0 && i < record->n_synonyms; i++, synonym += strlen(synonym) + 1)
        label = ov_collector_label(coco->collector, synonym);
    g_array_append_val(coco->labels, label);
    ov_names_add(coco->category_ids, coco->numbers == OV_CATEGORY_ID ? record->id : position);
    return coco->category_ids->n == coco->labels->len || ov_fail(error, "id %s is given twice", record->id);
}

static gboolean add_to_index(OvCocoSection section, const OvCocoRecord *record, void *context, GError **error)
{
    Coco *coco = context;
    OvSeenImage image;

    if (!*record->id || !*record->name)
        return ov_fail(error, "expected an id and a %s", section == OV_COCO_IMAGES ? "file_name" : "name");
    if (section == OV_COCO_CATEGORIES)
        return add_category(coco, record, error);
    if (!ov_collector_see(&image, coco->collector, record->name, record->width, record->height, error))
        return FALSE;
    g_array_append_val(coco->images, image);
    ov_names_add(coco->image_ids, record->id);
    return coco->image_ids->n == coco->images->len || ov_fail(error, "id %s is given twice", record->id);
}

static gboolean decode_mask(OvMask *mask, GArray *runs, const OvCocoRecord *record, const OvSeenImage *image,
                            GError **error)
{
    if (record->rle_length || record->counts.n) {
        if (record->mask_size.n != 2)
            return ov_fail(error, "expected the mask's size as [height, width]");
        return ov_mask_from_rle(mask, runs, record->mask_size.value, record->rle, record->rle_length,
                                record->counts.value, record->counts.n, error);
    }
    return !record->n_polygons ||
           ov_mask_from_polygons(mask, runs, image->width, image->height, record->polygons,
                                 record->polygon_ends, record->n_polygons, error);
}

static gboolean add_result(OvCocoSection section G_GNUC_UNUSED, const OvCocoRecord *record, void *context,
                           GError **error)
{
    Coco *coco = context;
    int image_index = ov_names_find(coco->image_ids, record->image_id);
    int category = ov_names_find(coco->category_ids, record->category_id);
    const double *box = record->bbox.n ? record->bbox.value : NULL;

    if (image_index < 0)
        return ov_fail(error, "expected an image_id that %s lists, found '%s'", coco->index,
                       record->image_id);
    if (category < 0)
        return ov_fail(error,
                       "expected a category_id that %s lists, found '%s'; if it is a position in that list, "
                       "see --categories",
                       coco->index, record->category_id);
    if (isnan(record->score))
        return ov_fail(error, "expected a score, found none");
    if (box && record->bbox.n != 4)
        return ov_fail(error, "expected a bbox of 4 numbers, found %zu", record->bbox.n);

    const OvSeenImage *image = &g_array_index(coco->images, OvSeenImage, image_index);
    OvDetection detection = {.label = g_array_index(coco->labels, int, category),
                             .score = (float)record->score};

    if (!ov_collector_wants(coco->collector, image, box, detection.label, record->score))
        return TRUE;
    return decode_mask(&detection.mask, coco->runs, record, image, error) &&
           ov_collector_add(coco->collector, image, box, detection, error);
}

gboolean ov_collect_coco(OvCollector *collector, const char *path, const char *index,
                         OvCategoryNumbers numbers, GError **error)
{
    g_autoptr(OvNames) image_ids = ov_names_new();
    g_autoptr(OvNames) category_ids = ov_names_new();
    g_autoptr(GArray) images = g_array_new(FALSE, FALSE, sizeof(OvSeenImage));
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Coco coco = {collector, index ? index : path, numbers, image_ids, category_ids, images, labels, runs};

    if (!ov_coco_visit(coco.index, FALSE, add_to_index, &coco, error))
        return FALSE;
    if (!images->len || !labels->len)
        return ov_fail(error, "%s: expected lists of images and categories, found no %s%s", coco.index,
                       images->len ? "categories" : "images",
                       index ? "" : ": name the COCO file that has them with --index");
    ov_collector_expect(collector, OV_BBOX_XYWH, OV_BBOX_PIXELS);
    return ov_coco_visit(path, TRUE, add_result, &coco, error);
}
