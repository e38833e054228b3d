/* Ranks a scene's frames by the new surface that they show. */
#pragma once

#include "store/scenes.h"

typedef struct {
    size_t frame;
    /* 1 if no frame before it shows its surfaces from a like distance, and 0.3^k if k of them do. */
    float novelty;
} OvRankedFrame;

/* Takes over a frame's depth, on any thread. */
typedef void (*OvTakeDepth)(size_t frame, float *depth_m, void *context);

/* A GArray of OvRankedFrame: the frames with colour, by falling novelty. `take`, unless it is NULL, gets the
 * depth of each, which spares decoding that again. */
OV_CHECKED GArray *ov_rank_frames(const OvScene *scene, OvTakeDepth take, void *context, GError **error);
