/* Boxes in cameras' frames, as JSON: CuTR's predictions, with the keys of its dataset, CA-1M. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* Whether the file's first character, after any space, opens JSON. */
gboolean ov_cutr_is_json(const char *path);

/* The boxes in the world, without classes, with a `frame` column. The file is read an image at a time. */
OV_CHECKED OvBoxes *ov_cutr_read(const char *path, OvScenes *scenes, GError **error);
