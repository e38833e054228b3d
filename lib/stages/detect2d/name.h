/* Naming 3D proposals from the images that show them. */
#pragma once

#include "stages/detect2d/options.h"

/* Writes boxes: each proposal that some frame shows, with its class by OWL or CLIP. Embedded proposals go
 * to ov_classify_proposals() instead. */
OV_CHECKED gboolean ov_name_proposals(const char *out, const char *scenes_path, const char *proposals_path,
                                      const OvDetect2dOptions *options, GError **error);
