/* A 3D box without a class, with its points and its best views. Lists are GArrays of OvProposal. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

typedef struct {
    OvBox box;
    OvBox seen; /* around its points, where `box` may be amodal */
    float score;
    int32_t views;                      /* how many frames found it */
    int32_t view_frames[OV_BEST_VIEWS]; /* positions in the scene; as many as `views` are set */
    float view_boxes[OV_BEST_VIEWS][4];
    float *xyz; /* (n_points, 3) in the world; the list owns them */
    size_t n_points;
} OvProposal;

/* All of a scene's stored points, or else enough of its frames' for one in each few centimetres. */
OV_CHECKED OvPoints *ov_surface_points(const OvScene *scene, GError **error);

GArray *ov_proposals_new(void);

static inline OvProposal *ov_proposal_at(const GArray *proposals, size_t index)
{
    return &g_array_index(proposals, OvProposal, index);
}

/* Thins its points evenly to between 64 and `most`, in proportion to its score, which keeps files small. */
void ov_proposal_thin(OvProposal *proposal, size_t most);

/* Non-maximum suppression. It leaves the list sorted by falling score. */
void ov_proposals_suppress(GArray *proposals, double max_iou);

/* Adds a row to the last scene of `boxes`, with the points and, if asked, the columns on views. */
void ov_proposal_append(OvBoxes *boxes, const OvProposal *proposal, bool with_views);
