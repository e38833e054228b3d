/* Instances: groups of fragments, at most one from each frame, that agree on which points are one object. */
#pragma once

#include "stages/discover/propose/fragments.h"

typedef struct {
    GArray *members; /* of int32_t: fragments */
    GArray *points;  /* of int32_t: those that most members that see them include */
    float shown;     /* how many frames show it, each counted by the share of its points that it shows */
    float found;     /* the same, over the frames of its members */
    float score;     /* the mean of its members' scores, weighted by those shares */
} OvInstance;

/* A GArray of OvInstance. Every fragment belongs to one, or duplicates a member. Instances may share points,
 * as a part does with its whole. */
GArray *ov_group_fragments(const OvFragments *fragments);
