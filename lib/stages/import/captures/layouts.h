/* The ways in which people lay out a capture's files. */
#pragma once

#include "formats/scan.h"
#include "stages/import/captures/settings.h"
#include "stages/import/inputs.h"

typedef struct {
    const char *name;
    gboolean (*matches)(const char *folder);
    gboolean (*has_poses)(const char *folder);
    /* Adds the shots, with their files and, if `posed`, their poses as the capture gives them. It
     * adds none only where it has skipped the capture. */
    gboolean (*read)(OvScan *scan, const char *folder, gboolean posed, GError **error);
    /* Adds every file that `read` and `annotate` use. */
    gboolean (*inputs)(OvInputs *files, const char *folder, GError **error);
    /* Reads the layout's own boxes, once the scan is placed in the world. May be NULL. */
    gboolean (*annotate)(OvScan *scan, const char *folder, GError **error);
    OvConvention usual; /* what the layout prescribes; it settles only what the data leaves open */
    double usual_up[3];
} OvCaptureLayout;

extern const OvCaptureLayout ov_layout_arkit, ov_layout_tum, ov_layout_numbered, ov_layout_plain;

/* Adds a shot named after its colour image, or after its depth if `color` is NULL. Both are below `folder`.
 */
OvShot *ov_capture_add_shot(OvScan *scan, const char *folder, const char *color, const char *depth);
