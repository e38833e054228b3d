/* The settings of 2D detection, and of naming 3D proposals from the images. */
#pragma once

#include "base/tool.h"
#include "nn/open.h"

enum { OV_PATCHES_AUTO = -1, OV_PATCHES_STANDARD = 0 };

typedef struct {
    char *vocab;
    char *model;    /* a hub name or a folder; NULL is the default */
    char *template; /* NULL is the default */
    char *cache;    /* a folder, or NULL */
    OvDeviceOptions device;
    int patches;    /* the most an image, or one of the two above */
    gboolean exact; /* standard patches and float32, unless those are given */
    OvShard shard;
    double min_score, nms_iou;
    int max_detections; /* a frame */
    gboolean vectors;
    gboolean partial; /* the scenes are part of a larger set, so they may all lack colour or proposals */
} OvDetect2dOptions;
