/* Named coordinate frames, joined by transforms that change over time, as in ROS's TF. */
#pragma once

#include "base/names.h"
#include "geom/camera.h"

typedef struct {
    double time; /* seconds */
    double shift[3], xyzw[4];
} OvTimedPose;

/* From a child frame into its parent. */
typedef struct {
    int parent, child; /* into the tree's frames */
    int source;        /* the caller's number for where it comes from */
    gboolean moves;    /* otherwise `fixed` holds at all times */
    OvTimedPose fixed;
    GArray *poses; /* of OvTimedPose, by time. The caller fills it for the links that it needs, else NULL */
} OvLink;

typedef struct {
    OvNames *frames;
    GPtrArray *links;
    GPtrArray *parents; /* by frame: a GPtrArray of its links upwards */
} OvTransformTree;

OvTransformTree *ov_transform_tree_new(void);
void ov_transform_tree_free(OvTransformTree *tree);

/* The frame's number, adding it if it is new. */
int ov_transform_frame(OvTransformTree *tree, const char *name);
/* A new link, which the tree owns. Paths use it only if it is `joined`. */
OvLink *ov_transform_link(OvTransformTree *tree, int parent, int child, int source, gboolean joined);
/* The frame and those above it (int), nearest first. */
GArray *ov_transform_ancestors(const OvTransformTree *tree, int frame);

typedef struct {
    OvLink *link;
    gboolean downwards;
} OvLinkStep;

/* Appends to `path` (OvLinkStep) the way from one frame up to the nearest ancestor that it shares with
 * another, and down to that. FALSE if they share none. */
OV_CHECKED gboolean ov_transform_path(GArray *path, const OvTransformTree *tree, int from, int to);

/* The transform along the path. Poses are interpolated, the rotation by slerp, unless they are over `max_gap`
 * seconds apart and differ. FALSE then, and before a link's first pose or after its last. */
OV_CHECKED gboolean ov_transform_at(OvRigid *to_from_from, const GArray *path, double time, double max_gap);
