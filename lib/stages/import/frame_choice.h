/* Which of a long scan's frames to keep. */
#pragma once

#include "formats/image_names.h"
#include "formats/scan.h"

/* In metres, counting a turn by how far it moves things a metre away, and a jump as one metre. */
double ov_motion_between(const OvRigid *a, const OvRigid *b);

enum { OV_ALL_FRAMES = 0, OV_FRAMES_BY_SIZE = -1 };

/* Keeps the `max_frames` shots that between them show the most surface, in their order, and counts the others
 * as skipped. Where scan->check_frames, first skips those that contradict the rest. Poses must be valid. */
OV_CHECKED gboolean ov_choose_frames(OvScan *scan, int max_frames, GError **error);

/* Keeps the frames whose images the index lists. If there are none, it keeps all and returns FALSE. */
gboolean ov_keep_indexed_frames(OvScan *scan, const OvImageNames *index);
void ov_keep_every_nth_frame(OvScan *scan, size_t stride);
