/* Masks as detectors write them, into runs (uint32). */
#pragma once

#include "base/error.h"
#include "store/mask.h"

/* Both make `mask` point into `runs`, which they overwrite. */

/* From a compressed string, or else from `counts`. `size` is height, width. */
OV_CHECKED gboolean ov_mask_from_rle(OvMask *mask, GArray *runs, const double size[2], const char *text,
                                     size_t length, const double *counts, size_t n_counts, GError **error);

/* The pixels whose centres lie in any polygon. `xy` holds x, y pairs in pixels, and polygon p ends before
 * value ends[p]. */
OV_CHECKED gboolean ov_mask_from_polygons(OvMask *mask, GArray *runs, double width, double height,
                                          const double *xy, const guint *ends, size_t n_polygons,
                                          GError **error);

/* The foreground's x0, y0, x1, y1 in the mask's pixels; all 0 if there is none. */
void ov_mask_bounds(double box[4], const OvMask *mask);
