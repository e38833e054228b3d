/* Proposals from geometry alone: the connected parts of a scene without its floor, walls and ceiling. */
#pragma once

#include "stages/discover/propose/proposal.h"
#include "store/scenes.h"

/* A GArray of OvProposal, best first. It reorders and thins the points. Points next to any of `covered`,
 * which may be NULL, belong to objects that are known already, and are left out. */
GArray *ov_segment(OvPoints *points, const OvPoints *covered, const OvProtocol *shape);
