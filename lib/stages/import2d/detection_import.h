/* Imports 2D detections, telling each input's format from the input itself. */
#pragma once

#include "stages/import2d/collector.h"

typedef struct {
    char *index, *vocab, *names; /* paths; each may be NULL */
    OvCategoryNumbers numbers;
    OvBboxReading bbox;
    double min_score;
} OvDetectionImport;

/* `inputs` is NULL-terminated: COCO results, Grounded-SAM JSON, YOLO text, folders of the last two, or
 * detections files, which are joined. */
OV_CHECKED gboolean ov_import_detections(const char *output, const char *scenes, char *const *inputs,
                                         const OvDetectionImport *options, GError **error);
