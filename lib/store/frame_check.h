/* Detecting boxes that are in another coordinate system than their scenes. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* Fails, naming `path`, if most boxes hold no point of their scene. It tests the highest-scoring boxes of a
 * fixed-size sample of the shared scenes, so its time does not grow with their number. */
OV_CHECKED gboolean ov_boxes_check_frame(const OvBoxes *boxes, const char *path, OvScenes *scenes,
                                         GError **error);
