/* Boxes from other coordinates, as upright boxes in the world. */
#pragma once

#include "geom/box.h"
#include "geom/camera.h"

/* A box of these sizes along its own axes. The axis nearest to upright gives h, and the first other one l. */
OvBox ov_box_upright(const float size[3], const OvRigid *world_from_box);

/* A box of the source's coordinates in the world. `centre` is its exact centre and `rotation` its quaternion
 * (x, y, z, w); with NULL, h and yaw are along and about up. */
OvBox ov_box_place(OvBox box, const double centre[3], const float *rotation,
                   const OvRigid *world_from_source);

/* The world's yaw of the direction from which the source's yaw counts: its x axis as seen from above, or the
 * world's where that points up. */
double ov_source_heading(const OvRigid *world_from_source);
