/* Fragments: 2D regions lifted to the points of a scene's cloud. */
#pragma once

#include "stages/discover/common/layout.h"
#include "stages/discover/propose/cloud.h"
#include "store/detections.h"

typedef struct {
    int32_t keyframe;
    size_t region; /* its position among that frame's, which gives the next three */
    float box2d[4], score, quality;
    GArray *points; /* of int32_t */
    float weight;   /* of its votes: the square root of the region's score */
    float depth;    /* the mean, in metres */
    float compact;  /* the share of its mask's points that lie in its main clusters */
    float relief;   /* the share of its outline that is in front of its surroundings, less the share behind */
    bool on_floor;  /* it is flat, and lies in the floor's plane */
    bool truncated; /* the image's edge cuts it */
} OvFragment;

typedef struct {
    size_t frame;    /* its position in the scene */
    size_t listed;   /* and among the scene's frames in the regions' file */
    GArray *visible; /* of int32_t: the points that it shows */
    OvRoomLayout layout;
} OvKeyframe;

typedef struct {
    OvVoxelCloud *cloud;
    OvFloors *floors;
    GArray *keyframes; /* of OvKeyframe */
    GArray *fragments; /* of OvFragment, keyframe by keyframe */
} OvFragments;

/* `regions_path` is for messages. */
OV_CHECKED OvFragments *ov_fragments_lift(const OvScene *scene, OvDetections *regions,
                                          const char *regions_path, GError **error);
void ov_fragments_free(OvFragments *fragments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFragments, ov_fragments_free)

static inline const OvFragment *ov_fragment_at(const OvFragments *fragments, int32_t index)
{
    return &g_array_index(fragments->fragments, OvFragment, index);
}

static inline const OvKeyframe *ov_keyframe_at(const OvFragments *fragments, int32_t index)
{
    return &g_array_index(fragments->keyframes, OvKeyframe, index);
}

/* The values of a GArray of int32_t. */
static inline int32_t *ov_numbers(const GArray *array)
{
    return (int32_t *)(void *)array->data;
}
