/* Farthest-point sampling, which places two of Uni3DETR's query groups. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Fills chosen[0..count) with indices into xyz (n, 3; finite; n > 0). The first is 0, and each later one is
 * the point farthest from all before it, the lowest index winning a tie. Past n distinct points, 0 repeats.
 */
void ov_farthest_points(int32_t *chosen, size_t count, const float *xyz, size_t n);
