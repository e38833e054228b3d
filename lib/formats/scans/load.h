/* Reading a described scan's images, and making from them what its scenes need. */
#pragma once

#include "formats/scans/scan.h"

typedef struct {
    gboolean by_frames;
    gboolean with_truth;
    float voxel_m;                /* of fused depth */
    const OvNames *image_classes; /* as for ov_frame_truth_new() */
} OvLoadOptions;

/* Loads and checks every shot, and skips those without a reading. A room without points gets its fused
 * depth. By frames, scan->truth becomes that of the frames. */
OV_CHECKED gboolean ov_scan_load(OvScan *scan, const OvLoadOptions *options, GError **error);
