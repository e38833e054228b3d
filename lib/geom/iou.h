/* Overlap of upright boxes, in double precision. Matching, NMS and scoring all use these. */
#pragma once

#include "geom/box.h"

#include <glib.h>
#include <stdint.h>

/* A box prepared for many comparisons: make one per box, outside the loop over pairs. */
typedef struct {
    double x, y, z;
    double half_l, half_w, half_h;
    double cos_yaw, sin_yaw;
    double reach_x, reach_y; /* half sizes of the enclosing axis-aligned box */
} OvPrism;

OvPrism ov_prism(const OvBox *box);

/* The shared volume, in cubic metres. */
double ov_prism_intersection(const OvPrism *a, const OvPrism *b);

/* From 0 to 1: exactly 1 for identical boxes, and 0 for boxes that only touch or have no volume. */
double ov_prism_iou(const OvPrism *a, const OvPrism *b);

/* The same two for a single pair. */
double ov_box_intersection(const OvBox *a, const OvBox *b);
double ov_box_iou(const OvBox *a, const OvBox *b);

typedef struct {
    int32_t a, b; /* rows of the two lists */
    double iou;
} OvOverlap;

enum { OV_MAX_OVERLAPS = 10000000, OV_OVERLAPS_A_BOX = 50 };

/* Every pair whose IoU is positive and at least min_iou, as a GArray of OvOverlap in rising order of a.
 * NULL if there are more than OV_MAX_OVERLAPS, and more than OV_OVERLAPS_A_BOX for each box. */
GArray *ov_box_overlaps(const OvBox *a, size_t a_count, const OvBox *b, size_t b_count, double min_iou);
