/* Proposals from class-agnostic 2D regions, lifted and merged across views. */
#pragma once

#include "stages/discover/propose/proposal.h"
#include "store/detections.h"
#include "store/scenes.h"

/* A GArray of OvProposal, in no order. `regions_path` is for messages. */
OV_CHECKED GArray *ov_instances_propose(const OvScene *scene, OvDetections *regions, const char *regions_path,
                                        const OvProtocol *shape, GError **error);
