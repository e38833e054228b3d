/* cagnostic3d: 3D boxes without classes, from 2D regions, geometry, a trained model or a file. */
#pragma once

#include "models/detector/detect.h"
#include "stages/discover/common/shape.h"

typedef struct {
    char *regions, *model, *import; /* at most one; with none, geometry */
    char *frame; /* of imported boxes: world or source; NULL is what the file says, or else world */
    OvShapeOptions shape;
    OvDeviceOptions device;
    double min_score;
    int max_boxes; /* a scene; 0 is no limit but the model's own */
    OvShard shard;
} OvProposeOptions;

OV_CHECKED gboolean ov_propose_files(const char *output, const char *scenes_path,
                                     const OvProposeOptions *options, GError **error);
