/* backproject: a 3D box for each 2D detection. */
#pragma once

#include "base/tool.h"
#include "stages/discover/common/shape.h"

typedef struct {
    char *method; /* default, paper or cluster; NULL is default */
    char *vocab;  /* NULL: the detections' own classes */
    char *base;   /* annotated boxes, to calibrate the scores; may be NULL */
    char *priors; /* NULL: learn them from the inputs */
    OvShapeOptions shape;
    gboolean learn_priors; /* write the priors, and no boxes */
    gboolean no_sizes;
    double min_score;  /* of a detection */
    double even_score; /* see OvCalibration */
    gboolean partial;  /* the scenes are part of a larger set, so an input may lack them all */
    OvShard shard;
} OvBackprojectOptions;

#define OV_LEARN_EVEN_SCORE (-G_MAXDOUBLE)
#define OV_BACKPROJECT_DEFAULTS ((OvBackprojectOptions){.even_score = OV_LEARN_EVEN_SCORE})

OV_CHECKED gboolean ov_backproject(const char *output, const char *scenes_path, const char *detections_path,
                                   const OvBackprojectOptions *options, GError **error);
