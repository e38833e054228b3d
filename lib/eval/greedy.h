/* Which found box takes each truth of one scene. */
#pragma once

#include "eval/match.h"

/* Sets the scene's part of `finder` and `taken`, from that of `truth_class` and `found_class`. */
void ov_claim_truth(OvMatching *matching, const OvScoredScene *scene);
