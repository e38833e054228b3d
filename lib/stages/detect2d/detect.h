/* Open-vocabulary 2D detection on a scenes file. */
#pragma once

#include "stages/detect2d/options.h"

OV_CHECKED gboolean ov_detect2d(const char *out, const char *scenes_path, const OvDetect2dOptions *options,
                                GError **error);
