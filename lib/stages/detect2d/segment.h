/* Masks for the boxes of a detections file, such as imported ones. */
#pragma once

#include "stages/detect2d/options.h"

/* Copies the detections of the shard's scenes. Rows that have a mask keep it, and rows of frames without
 * colour get none. */
OV_CHECKED gboolean ov_segment_file(const char *out, const char *scenes_path, const char *detections_path,
                                    const OvDetect2dOptions *options, GError **error);
