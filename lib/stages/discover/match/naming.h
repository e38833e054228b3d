/* SigLIP's opinion of the proposals, as evidence for pseudo-labels. Lists are GArrays of OvLabel. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/vocab.h"

/* Whether `ov2d-detect --name` gave the file SigLIP's probabilities. */
bool ov_has_name_scores(const OvBoxes *proposals);

/* Scales each label's odds by (p / name_even)^name_power, where p is the probability of its class
 * for its proposal in `named`. Without a partner that SigLIP has seen, p is name_unseen. */
void ov_weigh_by_names(GArray *labels, const OvBoxes *named, const char *scene, const OvVocab *vocab);

/* For labels that are the proposals themselves: multiplies each one's score by the probability of its class.
 */
void ov_score_by_own_names(GArray *labels, const OvBoxes *named, const char *scene);
