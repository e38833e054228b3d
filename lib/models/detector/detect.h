/* A trained detector on scenes, or on one cloud at a time. */
#pragma once

#include "base/tool.h"
#include "models/detector/tiling.h"
#include "nn/open.h"
#include "store/boxes.h"
#include "store/classes.h"
#include "store/scenes.h"

typedef struct {
    OvDeviceOptions device;
    const OvClasses *classes; /* the names to look for; NULL for those of training */
    const char *classes_path;
    char *siglip;              /* for a zero-shot head that SigLIP supervised; NULL is the default model */
    gboolean agnostic;         /* boxes get no class, and suppress one another whatever they were taken for */
    double min_score, nms_iou; /* nms_iou: OV_UNSET for the preset's */
    int views;                 /* likewise */
    int max_boxes;             /* of a scene; OV_UNSET for OV_DETECT_MAX_BOXES in each of its tiles */
    OvShard fold;              /* only its scenes are done */
    OvShard shard;
} OvDetectOptions;

#define OV_DETECT_MIN_SCORE 0.01
#define OV_DETECT_MAX_BOXES 300
#define OV_DETECT_DEFAULTS                                                                                   \
    {                                                                                                        \
        .min_score = OV_DETECT_MIN_SCORE, .nms_iou = OV_UNSET, .max_boxes = OV_UNSET, .views = OV_UNSET      \
    }

/* The boxes in the shard's scenes, best first in each. Those of a class-agnostic model have no class. */
OV_CHECKED OvBoxes *ov_detect_boxes(const char *model_path, OvScenes *scenes, const OvDetectOptions *options,
                                    GError **error);

/* A loaded detector. It takes no notice of the options' fold and shard. */
typedef struct OvInference OvInference;

OV_CHECKED OvInference *ov_inference_new(const char *model_path, const OvDetectOptions *options,
                                         GError **error);
void ov_inference_free(OvInference *inference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvInference, ov_inference_free)

/* What the boxes' labels index. */
const OvNames *ov_inference_classes(const OvInference *inference);
const OvNetSettings *ov_inference_settings(const OvInference *inference);
/* A GArray of OvFound, best first. `key` is the examples'. Any thread. */
OV_CHECKED GArray *ov_inference_find(OvInference *inference, OvTiling *tiling, guint64 key, GError **error);
/* Says what the cap on boxes has dropped so far. */
void ov_inference_note_dropped(const OvInference *inference);
