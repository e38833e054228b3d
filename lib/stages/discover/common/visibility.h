/* A place that many frames show collects votes, and a high best score, whatever is there. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/scenes.h"

/* Multiplies each fused label's odds by ((1 + n) / 2)^-visibility_power, where n of the frames that the 2D
 * detector looked at show its place. */
OV_CHECKED gboolean ov_discount_by_visibility(GArray *labels, const OvScene *scene, GError **error);
