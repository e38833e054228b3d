/* A depth image as another camera would have seen it. */
#pragma once

#include "geom/camera.h"

/* Takes over `depth`, (from->height, from->width) in metres with 0 for no reading, and returns the same for
 * `to`: `depth` itself where the two cameras see alike. Free with g_free(). */
float *ov_warp_depth(float *depth, const OvCamera *from, const OvRigid *target_from_source,
                     const OvCamera *to);
