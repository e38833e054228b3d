/* Boxes in a user's own coordinates, moved into their scenes' world. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* The row as an upright box in the world. One with a rotation turns with the coordinates; any other has h and
 * yaw along and about up. */
OvBox ov_boxes_placed(const OvBoxes *boxes, size_t row, const OvRigid *world_from_source);

/* Moves the boxes and points of the scenes that `scenes` has. */
OV_CHECKED gboolean ov_boxes_move_to_world(OvBoxes *boxes, OvScenes *scenes, GError **error);

/* Moves the row's points. */
void ov_boxes_move_points(OvBoxes *boxes, size_t row, const OvRigid *target_from_source);
