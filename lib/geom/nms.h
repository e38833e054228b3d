/* Ranking by score, and greedy non-maximum suppression. */
#pragma once

#include "geom/box.h"

#include <stdint.h>

/* Fills order (count) with the rows by falling score; equal scores keep their order. */
void ov_rank_scores(const float *scores, size_t count, int32_t *order);

/* Going down the scores, keeps each box whose IoU with every kept box of its label is at most max_iou.
 * With labels NULL all boxes compete. Writes the kept rows to kept (count), best first; returns how many. */
size_t ov_nms(const OvBox *boxes, const float *scores, const int32_t *labels, size_t count, double max_iou,
              int32_t *kept);
