/* Points for the objects that have no proposal from masks. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* `objects` holds one scene. Each row without points takes the scene's that lie in its box, but for those of
 * its support and of other objects. */
OV_CHECKED gboolean ov_crop_object_points(OvBoxes *objects, OvScenes *scenes, GError **error);
