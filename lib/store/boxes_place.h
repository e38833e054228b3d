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

/* Adds a row of `boxes`, in the target's coordinates, to `moved`, which has the column OV_ROTATION. Points
 * are floats, and so are left out where the box is far from the origin. */
void ov_boxes_add_moved(OvBoxes *moved, const OvBoxes *boxes, size_t row, const OvRigid *world_from_target,
                        bool with_points);

/* Brings the boxes of the file `path` into the scenes' world, and checks those that ov3d did not make. With
 * `from_source`, boxes that do not say where they are, are in the source's coordinates. */
OV_CHECKED gboolean ov_boxes_place(OvBoxes *boxes, const char *path, OvScenes *scenes, gboolean from_source,
                                   GError **error);
