/* Where to cut a cluster of touching things in two. */
#pragma once

#include <stddef.h>

typedef struct {
    int axis;
    float place;
    float share; /* of the cluster's bounding volume that the two halves' still fill; at most 1 */
} OvCut;

/* The cut of xyz (count, 3) across an axis that leaves least volume, with min_points or more on each side.
 * Where none saves any, it halves the longer level side. */
OvCut ov_best_cut(const float *xyz, size_t count, size_t min_points);

/* Moves the points before the cut to the front, and returns how many there are. */
size_t ov_cut_points(float *xyz, size_t count, OvCut cut);
