/* Finds a capture's depth scale and the meaning of its poses from its depth. */
#pragma once

#include "formats/scan.h"
#include "geom/surfaces.h"
#include "stages/import/captures/settings.h"

/* A GArray of OvDepthView: frames from all over the scan, with their neighbours. Poses must be valid. */
OV_CHECKED GArray *ov_sample_views(OvScan *scan, GError **error);

/* Each fills in what *convention leaves unknown, or fails with what the user must give. `usual` settles only
 * what the data cannot. */

/* By how well the views' depth agrees. What is given is refused if the data clearly shows otherwise; where it
 * merely fits badly, *doubtful is set. */
OV_CHECKED gboolean ov_find_convention(OvConvention *convention, gboolean *doubtful,
                                       const OvConvention *usual, const GArray *views, GError **error);
/* Without poses: the scale alone, by the readings' size. */
OV_CHECKED gboolean ov_find_depth_scale(OvConvention *convention, const OvConvention *usual,
                                        const GArray *views, GError **error);
