/* Which of a long scan's frames to keep. */
#pragma once

#include "formats/scan.h"

/* Keeps the `budget` shots that between them show the most surface, in their order. Poses must be valid. */
OV_CHECKED gboolean ov_choose_frames(OvScan *scan, size_t budget, GError **error);
