/* Moves a detection from an image as it was recorded into the undistorted one that a scenes file holds. */
#pragma once

#include "geom/distortion.h"
#include "store/mask.h"

/* x0 y0 x1 y1, as shares of the image. Each side moves as its middle does. */
void ov_undistort_box(double corners[4], const OvDistortion *lens, const OvCamera *camera);

/* The mask must have its runs. Its new ones lie in `runs`, a GArray of uint32_t. */
void ov_undistort_mask(OvMask *mask, GArray *runs, const OvDistortion *lens, const OvCamera *camera);
