/* What a 2D detector's scores mean, so that a label's score is its chance of being right. */
#pragma once

#include "stages/discover/lift/lift.h"

/* For a detector of which nothing is known. */
#define OV_USUAL_CALIBRATION ((OvCalibration){.even_score = 0.4f, .slope = 2})

/* From the scale of the scores, and then, unless `base_path` is NULL, from how often detections of base
 * classes are right in annotated scenes. The built-in detector's scale is known, and the same for any input.
 */
OV_CHECKED gboolean ov_calibrate(OvCalibration *calibration, const OvLift *lift, const char *base_path,
                                 GError **error);
