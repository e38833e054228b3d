/* hungarian-match: labels from lifted boxes and proposals. */
#pragma once

#include "base/tool.h"
#include "stages/discover/common/shape.h"
#include "stages/discover/match/objects.h"
#include "stages/discover/match/pair.h"

typedef struct {
    char *method; /* default, paper, 2d, 3d, second or objects; NULL is default */
    char *scenes, *base, *vocab;
    OvPairRule rule;
    OvObjectOptions objects;
    OvShapeOptions shape;
    double min_score2d, min_score3d;
    double base_iou;    /* a label that overlaps an annotated base box more is dropped */
    int max_per_frame;  /* of the default method's labels under 0.5; 0 is no limit */
    gboolean per_frame; /* the paper's method, a frame at a time */
    gboolean no_sizes;
    gboolean partial; /* the scenes are part of a larger set, so an input may lack them all */
    OvShard shard;
} OvMatchOptions;

#define OV_MATCH_DEFAULTS ((OvMatchOptions){.rule = {.min_iou = 0.1, .score_weight = 0.1}, .base_iou = 0.25})

/* Of each of the two inputs, in any one cube of 10 m of a scene. */
enum { OV_MATCH_MAX_BOXES = 1000000 };

OV_CHECKED gboolean ov_match_files(const char *output, const char *lifted_path, const char *proposals_path,
                                   const OvMatchOptions *options, GError **error);
