/* The one box convention: metres, z up, geometric centre, full sizes, l along (cos yaw, sin yaw). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Laid out as one row of a boxes file's /box. */
typedef struct {
    float x, y, z, l, w, h, yaw;
} OvBox;

/* Every value is finite and every size positive. */
bool ov_box_is_valid(const OvBox *box);

double ov_box_volume(const OvBox *box);

/* Corners 0 to 3 are the bottom face, counter-clockwise from (+l, +w); corner k + 4 is above corner k. */
void ov_box_corners(const OvBox *box, float corners[8][3]);

/* Whether the point lies in the box grown by margin on every side. Faces count as inside. */
bool ov_box_contains(const OvBox *box, const float point[3], float margin);

/* How many of xyz (count, 3) ov_box_contains() accepts. */
size_t ov_box_count_points(const OvBox *box, const float *xyz, size_t count, float margin);

/* Copies those points to `inside`, which may be xyz, and returns how many. */
size_t ov_box_select_points(float *inside, const OvBox *box, const float *xyz, size_t count, float margin);

/* How many of the boxes hold one of the points or more. Few do when they are in another frame. */
size_t ov_boxes_with_points(const OvBox *boxes, size_t box_count, const float *xyz, size_t count);

/* The smallest box with yaw 0 around this one. */
OvBox ov_box_aligned(const OvBox *box);
