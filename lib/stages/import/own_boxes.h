/* Boxes that users bring with their scans. */
#pragma once

#include "formats/scan.h"

/* Makes the scan's ground truth from scene `scene` of `boxes`. With `in_source`, they are in the scan's own
 * coordinates: a box with a rotation turns with them, and any other has h and yaw along and about up. */
void ov_own_boxes_take(OvScan *scan, const OvBoxes *boxes, size_t scene, gboolean in_source);

/* These remove from `boxes` (OvBox) those that hold any of the points, or of a loaded shot's. */
void ov_own_boxes_drop_held(GArray *boxes, const OvPoints *points);
OV_CHECKED gboolean ov_own_boxes_drop_seen(GArray *boxes, const OvShot *shot, GError **error);
