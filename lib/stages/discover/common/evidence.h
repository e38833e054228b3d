/* What a view says about one detection: depth samples inside its 2D box, and in a ring around it. */
#pragma once

#include "stages/discover/common/layout.h"
#include "store/detections.h"

enum { OV_GRID = 16, OV_INNER = OV_GRID * OV_GRID, OV_RING = 192, OV_DRAWS = 96 };
enum { OV_LEFT, OV_TOP, OV_RIGHT, OV_BOTTOM, OV_SIDES };

typedef struct {
    OvRoomLayout layout; /* with the floor under the object */
    OvPixelRect window;
    float origin[3];               /* the camera, in the world */
    OvDepthSample inner[OV_INNER]; /* row by row */
    float weight[OV_INNER];        /* how likely each is to lie on the object; they sum to 1 */
    int draws[OV_DRAWS];           /* inner samples, drawn evenly in proportion to weight */
    OvDepthSample ring[OV_RING];   /* with no depth where it leaves the image */
    float side[OV_SIDES][3];  /* outward normals of the planes through the camera and the window's sides */
    bool truncated[OV_SIDES]; /* the side is the image's edge, so the object may go on */
    float centre_ray[3];
    float angle[2];    /* the window's width and height at a depth of 1 */
    float image_share; /* the window's area over the image's */
    bool masked;
    float occluded[OV_SIDES]; /* the share of what lies past each side that is behind something nearer */
    float support_z;          /* of a level surface that the object may stand on; NAN if none shows */
} OvEvidence;

/* FALSE if there is too little depth in and around the detection to place it. */
bool ov_evidence_gather(OvEvidence *evidence, const OvView *view, const OvRoomLayout *layout,
                        const OvDetection *detection);

/* The depth that this share of the weight is nearer than. */
float ov_evidence_depth(const OvEvidence *evidence, float share);

/* How far from the camera, along a level unit direction, a wall stands behind the object; INFINITY if
 * the ring shows none. */
float ov_evidence_wall(const OvEvidence *evidence, float direction_x, float direction_y);
