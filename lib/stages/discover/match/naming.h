/* SigLIP's opinion of the proposals, as evidence for pseudo-labels. Lists are GArrays of OvLabel. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/vocab.h"

/* One scene's rows of a file of named proposals. */
typedef struct {
    const OvBoxes *named;
    const int *class_map; /* from its classes to the vocabulary's */
    const OvVocab *vocab;
    const char *scene;
} OvNaming;

/* Whether `ov2d-detect --name` gave the file SigLIP's probabilities. */
bool ov_has_name_scores(const OvBoxes *proposals);

/* Scales the odds of each paired label by the probability of its class for its proposal. */
void ov_weigh_by_names(GArray *labels, const OvNaming *naming);

/* Appends a label for each likely class of a proposal that no label of that class has paired with. */
void ov_label_named_proposals(GArray *labels, const GArray *proposals, const OvNaming *naming);
