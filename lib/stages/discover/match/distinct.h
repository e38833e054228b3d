/* Which candidates are distinct objects: neither duplicates, nor parts of others, nor groups of others. */
#pragma once

#include "stages/discover/match/candidates.h"

/* Leaves only those in `candidates`, a GArray of OvCandidate that is sorted best first. They gain the names
 * of their duplicates. */
void ov_keep_distinct(GArray *candidates, const OvObjectSources *sources);
