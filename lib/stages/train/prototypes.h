/* The prototypes of a set of things (models/detector/things.h): k-means on the directions of their vectors.
 */
#pragma once

#include "models/pretrained/regions.h"

/* `weights` (things->n) are positive, and there is at least one thing. The result depends on nothing else. */
OvRegions *ov_prototypes_fit(const OvRegions *things, const float *weights);

/* (things->n) each thing's nearest prototype. */
int *ov_prototypes_nearest(const OvRegions *prototypes, const OvRegions *things);
