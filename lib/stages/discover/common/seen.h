/* What was seen of an object: its mask's points, and the tight box around points. */
#pragma once

#include "stages/discover/common/view.h"
#include "store/detections.h"

/* Points (count, 3), from the camera, of about `samples` pixels spread evenly over the detection's 2D box:
 * those on its mask, but for the mask's rim and what lies far before or behind the rest. Free with g_free().
 */
float *ov_mask_points(size_t *count, const OvView *view, const OvDetection *detection, size_t samples);

/* The upright box of least footprint around the points, but for the outermost few along each axis. No side is
 * under min_size. count > 0. */
OvBox ov_tight_box(const float *xyz, size_t count, bool axis_aligned, float min_size);

/* The least side worth giving a box at this depth: a thinner one would mostly miss its object. */
float ov_min_side(float depth);
