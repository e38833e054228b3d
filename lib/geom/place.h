/* Boxes from other coordinates, as upright boxes in the world. */
#pragma once

#include "geom/box.h"
#include "geom/camera.h"

/* A box of these sizes along its own axes. The axis nearest to upright gives h, and the first other one l. */
OvBox ov_box_upright(const float size[3], const OvRigid *world_from_box);

/* A box of the source's coordinates in the world. `rotation` is its quaternion (x, y, z, w); with NULL, h and
 * yaw are along and about up. */
OvBox ov_box_place(OvBox box, const float *rotation, const OvRigid *world_from_source);
