/* Proposals from geometry alone: what is left of a scene without its floor and walls, in connected parts. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/scenes.h"

/* A GArray of OvLabel without classes, best first. It reorders and thins the points. */
GArray *ov_segment(OvPoints *points, const OvProtocol *shape);
