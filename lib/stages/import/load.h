/* Reading a described scan's images, and making from them what its scenes need. */
#pragma once

#include "formats/scan.h"
#include "formats/scannet/labels.h"

/* Gets each usable shot, loaded, in order. */
typedef gboolean (*OvShotTaker)(size_t shot, void *context, GError **error);

typedef struct {
    gboolean by_frames;
    gboolean with_truth;
    float voxel_m;                   /* of fused depth */
    const OvLabelTable *label_table; /* as for ov_frame_truth_new() */
    OvShotTaker take;                /* after which a shot is unloaded; NULL leaves all loaded */
    void *context;
} OvLoadOptions;

/* Loads and checks every shot, and skips those without a reading. A room without points gets its fused
 * depth. By frames, scan->truth becomes that of the frames. */
OV_CHECKED gboolean ov_scan_load(OvScan *scan, const OvLoadOptions *options, GError **error);
