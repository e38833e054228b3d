/* Non-maximum suppression with box voting, over the views of test-time augmentation. */
#pragma once

#include "models/detector/preset.h"

typedef struct {
    double nms_iou;  /* a box that overlaps a better one of its class by more is suppressed */
    double vote_iou; /* a kept box is the mean of those that it suppresses by this much; 0 for none */
    int max_boxes;
} OvVoteOptions;

/* `views` holds a GArray of OvFound for each view, all in one frame. Returns OvFound, best first; a box's
 * score is the mean over the views of their best score for it. */
GArray *ov_vote(const GPtrArray *views, const OvVoteOptions *options);
