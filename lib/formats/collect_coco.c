#include "formats/coco_records.h"
#include "formats/collector.h"
#include "formats/masks.h"

#include <math.h>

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
    int label = ov_collector_label(coco->collector, record->name->str);

    for (guint i = 0; label < 0 && i < record->synonyms->len; i++)
        label = ov_collector_label(coco->collector, record->synonyms->pdata[i]);
    g_array_append_val(coco->labels, label);
    ov_names_add(coco->category_ids, coco->numbers == OV_CATEGORY_ID ? record->id->str : position);
    return coco->category_ids->n == coco->labels->len ||
           ov_fail(error, "id %s is given twice", record->id->str);
}

static gboolean add_to_index(OvCocoSection section, const OvCocoRecord *record, void *context, GError **error)
{
    Coco *coco = context;
    OvSeenImage image;

    if (!record->id->len || !record->name->len)
        return ov_fail(error, "expected an id and a %s", section == OV_COCO_IMAGES ? "file_name" : "name");
    if (section == OV_COCO_CATEGORIES)
        return add_category(coco, record, error);
    if (!ov_collector_see(&image, coco->collector, record->name->str, record->width, record->height, error))
        return FALSE;
    g_array_append_val(coco->images, image);
    ov_names_add(coco->image_ids, record->id->str);
    return coco->image_ids->n == coco->images->len || ov_fail(error, "id %s is given twice", record->id->str);
}

static gboolean decode_mask(OvMask *mask, GArray *runs, const OvCocoRecord *record, const OvSeenImage *image,
                            GError **error)
{
    const double *size = (const double *)record->mask_size->data;

    if (record->rle->len || record->counts->len) {
        if (record->mask_size->len != 2)
            return ov_fail(error, "expected the mask's size as [height, width]");
        return ov_mask_from_rle(mask, runs, size, record->rle->str, record->rle->len,
                                (const double *)record->counts->data, record->counts->len, error);
    }
    return !record->polygons->len ||
           ov_mask_from_polygons(mask, runs, image->width, image->height,
                                 (const double *)record->polygons->data,
                                 (const guint *)record->polygon_ends->data, record->polygon_ends->len, error);
}

static gboolean add_result(OvCocoSection section, const OvCocoRecord *record, void *context, GError **error)
{
    Coco *coco = context;
    int image_index = ov_names_find(coco->image_ids, record->image_id->str);
    int category = ov_names_find(coco->category_ids, record->category_id->str);
    const double *xywh = (const double *)record->bbox->data;

    (void)section;
    if (image_index < 0)
        return ov_fail(error, "expected an image_id that %s lists, found '%s'", coco->index,
                       record->image_id->str);
    if (category < 0)
        return ov_fail(error,
                       "expected a category_id that %s lists, found '%s'; if it is a position in that list, "
                       "see --categories",
                       coco->index, record->category_id->str);
    if (isnan(record->score))
        return ov_fail(error, "expected a score, found none");
    if (record->bbox->len && (record->bbox->len != 4 || xywh[2] < 0 || xywh[3] < 0))
        return ov_fail(error, "expected a bbox of x, y, width, height");

    const OvSeenImage *image = &g_array_index(coco->images, OvSeenImage, image_index);
    OvDetection detection = {.label = g_array_index(coco->labels, int, category),
                             .score = (float)record->score};

    if (!ov_collector_wants(coco->collector, image, detection.label, record->score))
        return TRUE;
    return decode_mask(&detection.mask, coco->runs, record, image, error) &&
           ov_collector_add(
               coco->collector, image,
               record->bbox->len ? (double[]){xywh[0], xywh[1], xywh[0] + xywh[2], xywh[1] + xywh[3]} : NULL,
               detection, error);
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
    return ov_coco_visit(path, TRUE, add_result, &coco, error);
}
