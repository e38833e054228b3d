/* The probability that an instance is one whole object. */
#pragma once

#include "stages/discover/propose/consensus.h"
#include "stages/discover/propose/proposal.h"

/* Sets the score of each proposal, from the instance at the same position and from its seen box. */
void ov_score_instances(GArray *proposals, const GArray *instances, const OvFragments *fragments);
