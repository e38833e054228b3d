/* Scenes as other people's models read them. */
#pragma once

#include "base/error.h"

typedef enum { OV_EXPORT_FRAMES, OV_EXPORT_MMDET3D } OvExportFormat;

typedef struct {
    OvExportFormat format;
    const char *boxes, *vocab; /* or NULL */
    double min_score;
    int max_points; /* of a scene; 0 for all, negative for the layout's usual number */
} OvExportOptions;

OV_CHECKED gboolean ov_export(const char *folder_path, const char *scenes_path,
                              const OvExportOptions *options, GError **error);
