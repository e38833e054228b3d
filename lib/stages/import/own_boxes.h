/* Boxes that users bring with their scans. */
#pragma once

#include "formats/scan.h"
#include "store/frame_check.h"

/* Makes the scan's ground truth from scene `scene` of `boxes`. With `in_source`, they are in the scan's own
 * coordinates: a box with a rotation turns with them, and any other has h and yaw along and about up. */
void ov_own_boxes_take(OvScan *scan, const OvBoxes *boxes, size_t scene, gboolean in_source);

/* These count the votes of the boxes in `unheld` (OvBox), unless `votes` is NULL, and remove those that hold
 * any of the points, or of a loaded shot's. */
void ov_own_boxes_test(GArray *unheld, OvBoxVotes *votes, const OvPoints *points);
OV_CHECKED gboolean ov_own_boxes_test_shot(GArray *unheld, OvBoxVotes *votes, const OvShot *shot,
                                           GError **error);
