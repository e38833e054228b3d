/* The second round: a detector that never saw a scene re-scores its labels, moves them, and adds its own. */
#pragma once

#include "stages/discover/common/label.h"

/* How far the detector usually agrees with each class's labels. Agreement counts against this, so a class
 * that it failed to learn keeps its scores. */
typedef struct OvAgreement OvAgreement;

OvAgreement *ov_agreement_new(size_t classes);
void ov_agreement_free(OvAgreement *agreement);

/* Pairs labels with predictions of their class, one to one, and sets each pair's proposal, iou and score3d.
 * The predictions that found a partner are removed. */
OV_CHECKED gboolean ov_pair_predictions(GArray *labels, GArray *predictions, double min_iou, GError **error);

/* Counts one scene's paired labels. */
void ov_agreement_add(OvAgreement *agreement, const GArray *labels);

/* Revises the paired labels, and appends the confident ones of the unpaired predictions. A label that scores
 * 1 is sure, and stays as it is. */
void ov_revise_labels(GArray *labels, const GArray *unpaired, const OvAgreement *agreement);
