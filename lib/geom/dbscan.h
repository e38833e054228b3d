/* Exact DBSCAN (Ester et al. 1996), on a grid. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { OV_NOISE = -1 };

/* A core point has at least min_points of xyz (count, 3), itself included, within `radius`. cluster (count)
 * gets each point's cluster or OV_NOISE; returns how many clusters there are. */
size_t ov_dbscan(const float *xyz, size_t count, float radius, size_t min_points, int32_t *cluster);
