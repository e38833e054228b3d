/* The paper's matching of lifted boxes with proposals. Lists are GArrays of OvLabel; a lifted box's
 * confidence is its score2d, and a proposal's its score. */
#pragma once

#include "stages/discover/common/label.h"

typedef struct {
    double min_iou;      /* a pair that overlaps less is forbidden */
    double score_weight; /* of the two confidences */
} OvPairRule;

/* Eq. 1 within each class, so that no class's pairs depend on another's: the pairs of least total cost,
 * -IoU - score_weight * (s2D + s3D). The IoU is that of the boxes, or of the seen boxes. Sets the proposal,
 * iou and score3d of each label that gets a partner. Labels of one class must come together. */
OV_CHECKED gboolean ov_pair_by_class(GArray *labels, const GArray *proposals, bool by_seen,
                                     const OvPairRule *rule, GError **error);

/* Eq. 1 across all classes, then Eq. 2: leaves one label for each pair, with the proposal's box and the
 * lifted box's class. */
OV_CHECKED gboolean ov_pair_literally(GArray *lifted, const GArray *proposals, const OvPairRule *rule,
                                      GError **error);

/* For rooms: suppresses duplicate proposals, pairs each frame's boxes on their own, and leaves one label for
 * each paired proposal, in the class with the highest summed score. */
OV_CHECKED gboolean ov_pair_by_frame(GArray *lifted, const GArray *proposals, const OvPairRule *rule,
                                     GError **error);
