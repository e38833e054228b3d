/* The records of a COCO or LVIS file, streamed: memory does not depend on the file's size. */
#pragma once

#include "base/error.h"

/* The array that a record is in. A file that is one array, as results are, holds annotations. */
typedef enum { OV_COCO_IMAGES, OV_COCO_CATEGORIES, OV_COCO_ANNOTATIONS } OvCocoSection;

typedef struct {
    const double *value;
    size_t n;
} OvCocoNumbers;

/* Text and lists are empty, and numbers NaN, where a record lacks them. Ids are text, since some writers make
 * them so. */
typedef struct {
    const char *id, *image_id, *category_id;
    const char *name;     /* name, file_name or coco_url */
    const char *synonyms; /* n_synonyms strings, end to end */
    size_t n_synonyms;
    double width, height, score;
    OvCocoNumbers bbox, mask_size, counts; /* counts are uncompressed RLE */
    const char *rle;
    size_t rle_length;
    const double *polygons;
    const guint *polygon_ends; /* (n_polygons): where each ends in `polygons` */
    size_t n_polygons;
} OvCocoRecord;

/* Called in the file's order, from one thread at a time. */
typedef gboolean (*OvCocoVisitor)(OvCocoSection section, const OvCocoRecord *record, void *context,
                                  GError **error);

/* Visits the annotations, or else the images and categories. Errors name the file and the record. */
OV_CHECKED gboolean ov_coco_visit(const char *path, gboolean annotations, OvCocoVisitor visitor,
                                  void *context, GError **error);
