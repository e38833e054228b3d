/* Muon's steps (Jordan et al. 2024): a hidden layer moves along its momentum, with all singular values made
 * about equal. */
#pragma once

#include "nn/params.h"

typedef struct OvMuon OvMuon;

OvMuon *ov_muon_new(OvParams *params, float beta);
void ov_muon_free(OvMuon *muon);

/* Queues the steps, for a learning rate of 1, from the gradients and the first moments before this update.
 * They take the place of those layers' second moments. */
void ov_muon_steps(OvMuon *muon);
