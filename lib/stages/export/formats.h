/* What the formats of an export share. Each writes its bulk as files, and one JSON file whose long list
 * has entries from each scene. */
#pragma once

#include "base/folder.h"
#include "base/tree.h"
#include "stages/export/export.h"
#include "stages/export/instances.h"
#include "store/boxes_json.h"
#include "store/scenes.h"
#include "store/vocab.h"

#define OV_ANNOTATIONS "annotations"

typedef struct {
    const OvExportOptions *options;
    const OvFolder *folder;
    const OvProtocol *protocol;
    const OvVocab *vocab; /* or NULL */
    const OvBoxes *boxes; /* or NULL. Objects have ids that are unique in their scene */
} OvExport;

typedef struct {
    const char *file;
    const char *head_key, *list_key, *number_key; /* all NULL for a file that is only the list */
    gboolean annotated; /* each entry has a list OV_ANNOTATIONS, and those are joined into a second list */
    int first_number;
    const char *entries, *lacking; /* for messages: what the list holds, and what a scene without any lacks */
    json_t *(*head)(const OvExport *export);
    /* Writes the scene's files, and adds its entries, without their numbers. Any thread. */
    gboolean (*write)(json_t *entries, const OvExport *export, const OvScene *scene, GError **error);
} OvFormat;

extern const OvFormat ov_format_frames, ov_format_mmdet3d, ov_format_points, ov_format_cloud, ov_format_coco;

/* ".png" or ".jpg" for a frame's colour bytes; NULL if they are neither. */
const char *ov_export_color_ending(GBytes *color, const OvScene *scene, size_t frame, GError **error);

/* A list of `rows` lists. */
json_t *ov_json_matrix(const double *values, size_t rows, size_t columns);
