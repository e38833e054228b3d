/* Telling boxes that are in another frame than their scenes. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* Fails, naming `path`, if most boxes hold no point of their scene. It looks at the best boxes of a spread of
 * the scenes that both have, so its time does not grow with their number. */
OV_CHECKED gboolean ov_boxes_check_frame(const OvBoxes *boxes, const char *path, OvScenes *scenes,
                                         GError **error);
