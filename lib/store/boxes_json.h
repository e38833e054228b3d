/* Boxes as JSON: an array of {scene, id, class, score, center, size, rotation}. */
#pragma once

#include "base/tree.h"
#include "store/boxes.h"

/* The significant digits to print them with: a micrometre in UTM, and no more than a double holds. */
enum { OV_JSON_DIGITS = 15 };

/* One entry of the array. */
json_t *ov_boxes_row_json(const OvBoxes *boxes, size_t scene, size_t row);
OV_CHECKED gboolean ov_boxes_write_json(const OvBoxes *boxes, const char *path, GError **error);

/* By the file's ending, or by how it begins. */
gboolean ov_boxes_are_json(const char *path);
OV_CHECKED OvBoxes *ov_boxes_read_json(const char *path, GError **error);
