/* Boxes that users bring with their scans. */
#pragma once

#include "formats/scans/scan.h"

/* A box of these sizes along its own axes. The axis nearest to upright gives h, and the first other one l. */
OvBox ov_box_upright(const float size[3], const OvRigid *world_from_box);

/* A box of the scan's own coordinates in the world. `rotation` is its OV_ROTATION, or NULL. */
OvBox ov_own_box_place(OvBox box, const float *rotation, const OvRigid *world_from_source);

/* Makes the scan's truth from scene `scene` of `boxes`. With `in_source`, they are in the scan's own
 * coordinates: a box with a rotation turns with them, and any other has h and yaw along and about up. */
void ov_own_boxes_take(OvScan *scan, const OvBoxes *boxes, size_t scene, gboolean in_source);

/* How many of the scan's boxes hold any of its points. Its shots must be loaded. */
OV_CHECKED gboolean ov_own_boxes_count_held(size_t *held, const OvScan *scan, const OvBoxes *boxes,
                                            GError **error);
