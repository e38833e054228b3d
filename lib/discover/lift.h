/* backproject: a 3D box for each 2D detection. */
#pragma once

#include "base/tool.h"
#include "discover/shape.h"

typedef struct {
    char *method; /* default, paper or cluster; NULL is default */
    char *vocab;  /* NULL: the detections' own classes */
    OvShapeOptions shape;
    gboolean no_sizes;
    double min_score;  /* of a detection */
    double even_score; /* the 2D score at which a detection of ordinary fit is right half the time */
    gboolean partial;  /* the scenes are part of a larger set, so an input may lack them all */
    OvShard shard;
} OvLiftOptions;

#define OV_LIFT_DEFAULTS ((OvLiftOptions){.even_score = 0.3})

OV_CHECKED gboolean ov_lift_files(const char *output, const char *scenes_path, const char *detections_path,
                                  const OvLiftOptions *options, GError **error);
