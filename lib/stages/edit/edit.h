/* Applying a person's corrections to objects or pseudo-labels. */
#pragma once

#include "store/boxes.h"

/* Lists, on stderr, the corrections that fit nothing. */
OV_CHECKED OvBoxes *ov_box_edit(const char *scenes_path, const char *boxes_path, const char *edits_path,
                                GError **error);
