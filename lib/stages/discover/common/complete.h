/* Completion: the whole box that best explains a detection, of which depth shows only the front. */
#pragma once

#include "stages/discover/common/energy.h"

typedef struct {
    OvBox box;
    float energy; /* see ov_energy_to_score() */
} OvFit;

OvFit ov_complete(const OvEvidence *evidence, const OvClass *kind);

/* The energy of any box in the world, such as a proposal. */
float ov_box_energy(const OvEvidence *evidence, const OvClass *kind, const OvBox *box);
