/* Scenes and their objects as other programs read them. */
#pragma once

#include "base/error.h"

/* Those from OV_EXPORT_POINTS on are of objects. */
typedef enum {
    OV_EXPORT_FRAMES,
    OV_EXPORT_MMDET3D,
    OV_EXPORT_POINTS,
    OV_EXPORT_CLOUD,
    OV_EXPORT_COCO
} OvExportFormat;

typedef struct {
    OvExportFormat format;
    const char *boxes, *objects, *vocab; /* or NULL */
    gboolean in_source;                  /* points and boxes are written in the capture's own coordinates */
    double min_score;
    int max_points; /* of a scene; 0 for all, negative for the layout's usual number */
} OvExportOptions;

OV_CHECKED gboolean ov_export(const char *folder_path, const char *scenes_path,
                              const OvExportOptions *options, GError **error);
