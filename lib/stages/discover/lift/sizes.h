/* Typical sizes for classes that have none, from their best detections. */
#pragma once

#include "stages/discover/lift/lift.h"

/* `vocab` is the lift's. A class keeps no size if it is known to vary, or has too few good detections. */
OV_CHECKED gboolean ov_learn_sizes(OvVocab *vocab, const OvLift *lift, GError **error);
