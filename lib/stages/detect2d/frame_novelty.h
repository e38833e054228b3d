/* How much each frame of a long scan adds. The cache keeps it, since ranking the frames decodes all their
 * depth. */
#pragma once

#include "stages/detect2d/cache.h"
#include "store/scenes.h"

enum { OV_FEWEST_FRAMES = 32 };

OV_CHECKED gboolean ov_novelty_cache_open(OvCache *cache, const char *root, GError **error);

/* (scene->n_frames), as ov_rank_frames() gives it, but 1 for the OV_FEWEST_FRAMES most novel frames and for
 * those without colour. */
OV_CHECKED float *ov_frame_novelty(OvCache *cache, const OvScene *scene, GError **error);
