/* Instance masks in COCO's run-length encoding: alternating runs of background and foreground, in
 * column-major order. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Its image has a size of its own, and covers the whole colour frame. */
typedef struct {
    int width, height;
    size_t n_runs;        /* 0 is no mask */
    const uint32_t *runs; /* they sum to width * height */
    const char *rle;      /* the runs as COCO's compressed string, which is what files hold */
    size_t rle_length;
} OvMask;

gboolean ov_mask_is_valid(const OvMask *mask);
/* Makes the runs from the string, in `room`, which holds rle_length values. */
OV_CHECKED gboolean ov_mask_decode(OvMask *mask, uint32_t *room, GError **error);
/* Makes the string from the runs, in `room`. */
void ov_mask_encode(OvMask *mask, GString *room);
