/* Greedy matching of predictions to ground truth, as in PASCAL VOC and VoteNet. */
#pragma once

#include "eval/match.h"

/* Sets one scene's part of `matched_truth` and `matched_prediction`, from the classes of its rows. In order
 * of falling score, each prediction picks the ground-truth box of its class that it overlaps most. It is a
 * true positive if that IoU is strictly above the threshold and no earlier prediction has matched that box.
 */
void ov_match_greedily(OvMatching *matching, const OvScoredScene *scene);
