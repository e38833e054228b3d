/* One file of boxes from some stage of the pipeline, evaluated against ground truth. */
#pragma once

#include "eval/mistakes.h"

typedef struct {
    char *path;
    char *name; /* the file's name without its ending: "labels" */
    OvBoxes *boxes;
    /* NULL until evaluated */
    OvMatching *matching;
    OvMistakes *mistakes;
    OvTruth truth; /* a view of the caller's, class-agnostic if the boxes have no classes */
} OvStage;

/* An OvStage for each of the NULL-terminated paths. Names that would be alike are the whole paths. */
OV_CHECKED GPtrArray *ov_stages_read(char *const *paths, GError **error);

/* `truth` must outlive the stage. Without both `scenes` and `detections`, no miss is traced to the 2D
 * detector. */
OV_CHECKED gboolean ov_stage_evaluate(OvStage *stage, const OvTruth *truth, OvScenes *scenes,
                                      OvDetections *detections, GError **error);

/* Opens detections, and refuses them if they were not made from these scenes. */
OV_CHECKED OvDetections *ov_detections_open_for(const char *path, const OvScenes *scenes, GError **error);

/* Refuses a file, with this protocol and these scene names, that has nothing to do with `scenes`. */
OV_CHECKED gboolean ov_check_same_scenes(const OvScenes *scenes, const char *path, const OvProtocol *protocol,
                                         const OvNames *names, GError **error);
