/* Boxes around a detection's own pixels: those in its mask, or else in its 2D box. Each returns FALSE where
 * there are too few with depth. With axis_aligned the yaw is 0. */
#pragma once

#include "geom/box.h"
#include "stages/discover/common/view.h"
#include "store/detections.h"

/* The paper's lift: the smallest upright cuboid around all of them. */
bool ov_lift_literal(OvBox *box, const OvView *view, const OvDetection *detection, bool axis_aligned);

/* OV-3DET's lift: DBSCAN, the union of the large clusters, and their principal axis. */
bool ov_lift_clustered(OvBox *box, const OvView *view, const OvDetection *detection, bool axis_aligned);

/* The tight box around the pixels that lie in the completed box `whole`, or with NULL, around the mask's.
 * A mask's are always `trimmed`. `depth` is the object's. */
bool ov_lift_seen(OvBox *box, const OvView *view, const OvDetection *detection, const OvBox *whole,
                  bool axis_aligned, bool trimmed, float depth);
