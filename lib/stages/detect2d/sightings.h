/* Where frames show 3D proposals. */
#pragma once

#include "stages/detect2d/options.h"
#include "store/boxes.h"
#include "store/scenes.h"

/* One proposal in one frame. */
typedef struct {
    size_t row;
    float bounds[4]; /* x0, y0, x1, y1 around its outline, in colour pixels */
    float weight;    /* how much of the frame its points fill */
} OvSighting;

/* The proposals of the shard's scenes. The two files must share a scene, unless the scenes are `partial`. */
OV_CHECKED OvBoxes *ov_proposals_read(const char *path, OvScenes *scenes, const OvDetect2dOptions *options,
                                      GError **error);

/* The OvSighting of each of the scene's proposals that the frame shows, by projection and a depth test. */
OV_CHECKED GArray *ov_sight_proposals(const OvBoxes *proposals, const OvScene *scene, size_t frame,
                                      GError **error);

/* The pixels that `bounds`, which lie in the image, touch. */
OvImage *ov_crop(const OvImage *image, const float bounds[4]);
