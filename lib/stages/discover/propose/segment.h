/* Proposals from geometry alone: the connected parts of a scene without its floor, walls and ceiling. */
#pragma once

#include "stages/discover/propose/proposal.h"
#include "store/survey.h"

/* A GArray of OvProposal, best first. Points next to any of `covered`,
 * which may be NULL, belong to objects that are known already, and are left out. */
GArray *ov_segment(const OvPoints *points, const OvFloors *floors, const OvPoints *covered,
                   const OvProtocol *shape);
