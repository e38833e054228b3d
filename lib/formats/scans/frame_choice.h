/* Which of a long scan's frames to keep. */
#pragma once

#include "formats/scans/scan.h"

/* In metres, counting a turn by how far it moves things a metre away, and a jump as one metre. */
double ov_motion_between(const OvRigid *a, const OvRigid *b);

/* Keeps the `budget` shots that between them show the most surface, in their order. Poses must be valid. */
OV_CHECKED gboolean ov_choose_frames(OvScan *scan, size_t budget, GError **error);
