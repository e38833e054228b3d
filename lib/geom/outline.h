/* A box as a camera sees it, also when part of it is behind the camera. Pixels are as in camera.h. */
#pragma once

#include "geom/box.h"
#include "geom/camera.h"

enum { OV_BOX_EDGES = 12 };

/* Each edge's two corners, as ov_box_corners() numbers them. */
extern const int ov_box_edges[OV_BOX_EDGES][2];

/* The ends (u, v) of what lies in front of the camera of each edge; returns how many edges that leaves. */
size_t ov_box_outline(float edges[OV_BOX_EDGES][2][2], const OvBox *box, const OvRigid *cam_from_world,
                      const OvCamera *camera);

/* x0, y0, x1, y1 around the outline, cut to the image, whose edges are at 0 and at its width and height, as
 * for a detection. False if nothing is left. */
bool ov_box_image_bounds(float bounds[4], const OvBox *box, const OvRigid *cam_from_world,
                         const OvCamera *camera);

/* The world_from_cam of a level camera at `eye`. `heading` is as a box's yaw; a positive `pitch` looks up. */
OvRigid ov_rigid_looking(const float eye[3], double heading, double pitch);

/* The IoU of two such rectangles. */
float ov_rectangle_iou(const float a[4], const float b[4]);
