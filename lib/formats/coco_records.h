/* The records of a COCO or LVIS file, streamed: memory does not depend on the file's size. */
#pragma once

#include "base/error.h"

/* The array that a record is in. A file that is one array, as results are, holds annotations. */
typedef enum { OV_COCO_IMAGES, OV_COCO_CATEGORIES, OV_COCO_ANNOTATIONS } OvCocoSection;

/* Text is empty and numbers are NaN where a record lacks them. Ids are text, since some writers make them so.
 */
typedef struct {
    GString *id, *image_id, *category_id;
    GString *name; /* name, file_name or coco_url */
    GPtrArray *synonyms;
    double width, height, score;
    GArray *bbox, *mask_size, *polygons; /* of double */
    GArray *polygon_ends;                /* of guint: where each polygon ends in `polygons` */
    GArray *counts;                      /* of double: uncompressed RLE */
    GString *rle;
} OvCocoRecord;

typedef gboolean (*OvCocoVisitor)(OvCocoSection section, const OvCocoRecord *record, void *context,
                                  GError **error);

/* Visits the annotations, or else the images and categories. Errors name the file and the record. */
OV_CHECKED gboolean ov_coco_visit(const char *path, gboolean annotations, OvCocoVisitor visitor,
                                  void *context, GError **error);
