/* The settings of 2D detection, and of naming 3D proposals from the images. */
#pragma once

#include "base/tool.h"
#include "nn/open.h"

/* Both stand for the model's whole square. */
enum { OV_PATCHES_DEFAULT = -1, OV_PATCHES_STANDARD = 0 };

typedef struct {
    char *vocab;
    char *model;      /* a hub name or a folder; NULL is the default */
    char *template;   /* NULL is the default */
    char *regions;    /* a second output, for the regions that look like objects; or NULL */
    char *mask_model; /* NULL is the default */
    gboolean unnamed; /* the output is the regions, and there is no vocabulary */
    gboolean masks;
    char *cache;          /* a folder, or NULL */
    char *siglip;         /* as `model` */
    int crops, crop_size; /* the most that SigLIP sees for each frame of a scene, and their side in pixels */
    OvDeviceOptions device;
    int patches;    /* the most an image, or one of the two above */
    gboolean exact; /* float32, unless a precision is given */
    OvShard shard;
    double min_score, nms_iou;
    /* With masks, in a long scene: frames that are less novel are skipped, and regions that score less are
     * left out of those that mostly repeat others. */
    double min_novelty, min_repeat_score;
    int max_detections; /* a frame */
    int class_scores;   /* how many of its best a detection keeps */
    gboolean vectors;
    gboolean partial; /* the scenes are part of a larger set, so they may all lack colour or proposals */
} OvDetect2dOptions;
