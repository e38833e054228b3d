/* The images that a COCO index lists, for choosing a scan's frames. */
#pragma once

#include "base/error.h"

typedef struct OvFrameIndex OvFrameIndex;

OV_CHECKED OvFrameIndex *ov_frame_index_read(const char *path, GError **error);
void ov_frame_index_free(OvFrameIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFrameIndex, ov_frame_index_free)

/* Whether it lists the frame with this path: one of the two paths must end in the other. */
gboolean ov_frame_index_has(const OvFrameIndex *index, const char *frame_path);
