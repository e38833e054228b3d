/* Lifting the detections of a list of scenes. */
#pragma once

#include "store/detections.h"
#include "store/priors.h"
#include "store/scenes.h"

#include <stdatomic.h>

typedef enum { OV_LIFT_COMPLETE, OV_LIFT_LITERAL, OV_LIFT_CLUSTER } OvLiftMethod;

typedef struct {
    OvLiftMethod method;
    OvScenes *scenes;
    OvDetections *detections;
    const char *detections_path;
    const OvVocab *vocab;
    const int *class_map; /* from the detections' classes to the vocabulary's */
    OvProtocol shape;
    OvCalibration calibration;
    float min_score; /* of a detection */
    /* To lift only a sample; each may be NULL. */
    const float *least_score; /* (vocab->n) of a name */
    const OvNames *only_scenes;
} OvLift;

typedef struct {
    atomic_size_t frames, unnamed, without_depth;
} OvLiftCounts;

/* The scenes from first to end - 1, in steps of `stride`, but for those that the 2D detector never looked at:
 * they are left out, so that they are not taken for empty ones. `counts` must start at zero. */
OV_CHECKED OvBoxes *ov_lift_scenes(OvLiftCounts *counts, const OvLift *lift, size_t first, size_t end,
                                   size_t stride, GError **error);

/* Visits, in order, each detection of the file whose class is in the vocabulary; `label` is that class, and
 * `scene` a position in the file. */
typedef void (*OvVisitDetection)(const OvDetection *detection, int label, size_t scene, void *context);
OV_CHECKED gboolean ov_lift_each_detection(const OvLift *lift, OvVisitDetection visit, void *context,
                                           GError **error);
