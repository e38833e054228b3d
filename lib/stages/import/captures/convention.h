/* Finds a capture's units and the meaning of its poses from its depth. */
#pragma once

#include "stages/import/captures/settings.h"

/* Each fills in what *convention leaves unknown, or fails with what the user must give. `usual` settles only
 * what the data cannot. The views' poses are as the capture gives them. */

/* By how well the views agree. What is known is refused if the data clearly shows otherwise. Where nothing
 * fits, the result is the least bad, for ov_check_capture() to judge. */
OV_CHECKED gboolean ov_find_convention(OvConvention *convention, const OvConvention *usual,
                                       const GArray *views, GError **error);
/* Without poses: the depth scale alone, by the readings' size. */
OV_CHECKED gboolean ov_find_depth_scale(OvConvention *convention, const OvConvention *usual,
                                        const GArray *views, GError **error);

/* Shrunk copies, with camera-to-world poses in metres. */
GArray *ov_views_in_convention(const GArray *views, const OvConvention *convention, int side);
