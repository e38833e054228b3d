/* Looking up the pixels of a view in a detection's mask. */
#pragma once

#include "stages/discover/common/view.h"
#include "store/detections.h"

typedef struct {
    uint32_t *run_ends;    /* NULL without a mask */
    uint32_t *column_runs; /* (width + 1): the run that has each column's first pixel, then the last run */
    int width, height;
    OvPixelRect extent; /* of the whole mask image, in the view */
} OvMaskIndex;

OvMaskIndex ov_mask_index(const OvMask *mask, const OvView *view);
void ov_mask_index_clear(OvMaskIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvMaskIndex, ov_mask_index_clear)

/* Whether the mask covers this place of the view. Without a mask, every place is covered. */
bool ov_mask_covers(const OvMaskIndex *index, float x, float y);
