/* Non-maximum suppression with box voting, over the views of test-time augmentation. */
#pragma once

#include "models/detector/preset.h"

typedef struct {
    double nms_iou;  /* a box that overlaps a better one of its class by more is suppressed */
    double vote_iou; /* a kept box is the mean of those that it suppresses by this much; 0 for none */
    int max_boxes;   /* only so many times this number of each view's boxes are looked at */
} OvVoteOptions;

/* `views` holds a GArray of OvFound for each view, all in one frame. Returns OvFound, best first; a box's
 * score is the mean over the views of their best score for it. */
GArray *ov_vote(const GPtrArray *views, const OvVoteOptions *options);

/* `tiles` holds a GArray of OvFound for each tile. Returns them best first, without those that overlap a
 * better box of their class from another tile by more than nms_iou. */
GArray *ov_join_tiles(const GPtrArray *tiles, double nms_iou);
