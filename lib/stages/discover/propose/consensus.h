/* Instances: groups of fragments, at most one from each frame, that agree on which points are one object. */
#pragma once

#include "stages/discover/propose/fragments.h"

typedef struct {
    GArray *members; /* of int32_t: fragments */
    GArray *points;  /* of int32_t: those that most members that see them include */
    float agreement; /* the members' mean IoU with it */
    float exposure;  /* how many frames could have found it: the sum of the shares of it that they show */
    float support;   /* the sum of its members' scores, each times that share */
    float found;
    float duplicates;
} OvInstance;

/* A GArray of OvInstance. Every fragment belongs to one, or duplicates a member. Instances may share points,
 * as a part does with its whole. `vector_width` is that of the regions' vectors; 0 for none. */
GArray *ov_group_fragments(const OvFragments *fragments, size_t vector_width);
