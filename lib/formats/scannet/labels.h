/* ScanNet's label images, and the table that names their values. */
#pragma once

#include "base/names.h"

typedef struct {
    OvNames *classes;  /* the NYU40 classes, each at its id; then the raw categories */
    GArray *of_raw_id; /* of int32_t: a position in `classes`, or -1 */
} OvLabelTable;

/* Reads scannetv2-labels.combined.tsv. */
OV_CHECKED OvLabelTable *ov_label_table_read(const char *path, GError **error);
void ov_label_table_free(OvLabelTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvLabelTable, ov_label_table_free)

/* (size[1], size[0]): each pixel's position in table->classes, or -1. The 16-bit label/N.png of
 * ID_2d-label.zip hold raw ids. 8-bit images, and scannet_frames_25k's label/NNNNNN.png, hold NYU40 ids. */
OV_CHECKED int32_t *ov_label_image_read(int size[2], const char *path, const OvLabelTable *table,
                                        GError **error);
