/* Finds the frames that a tracker's jump has displaced. They still agree with each other and, along the floor
 * or a wall, partly with the rest, so no single one of them need look wrong. */
#pragma once

#include <glib.h>

/* Two frames that overlap, by their places in the recording; a < b. */
typedef struct {
    guint a, b;
    gboolean disagree;
} OvOverlap;

/* Clears `keep` (n) over each stretch of the recording that disagrees with the other frames far more often
 * than frames do otherwise. `overlaps` is a GArray of OvOverlap. Takes time linear in them. */
void ov_drop_displaced(gboolean *keep, guint n, const GArray *overlaps);
