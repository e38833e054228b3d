/* Which object each point of a scene belongs to. An object's own points are a thin sample without colour, so
 * they only mark out the scene's. */
#pragma once

#include "store/boxes.h"

enum { OV_NO_INSTANCE = -1 };

typedef struct OvInstances OvInstances;

/* Of the rows first to end - 1. `objects` must outlive it. */
OvInstances *ov_instances_new(const OvBoxes *objects, size_t first, size_t end);
void ov_instances_free(OvInstances *instances);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvInstances, ov_instances_free)

/* (n) each point's object, counted from `first`, or OV_NO_INSTANCE. Of the objects whose boxes hold the
 * point, it is the one with the nearest point of its own, within reach; or else the smallest that has no
 * points. Any thread. */
int32_t *ov_instances_label(const OvInstances *instances, const float (*xyz)[3], size_t n);
