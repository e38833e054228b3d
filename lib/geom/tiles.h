/* A building cut into overlapping tiles of about a room's size, each with one storey. */
#pragma once

#include "geom/box.h"
#include "geom/floor.h"

/* Its three axes are x, y and the height of the floor. */
typedef struct {
    float low[3], high[3];         /* it holds the points between these */
    float own_low[3], own_high[3]; /* and answers for the boxes between these; neighbours share a seam */
    gboolean floorless;            /* it holds the points that have no floor, and the third axis is z */
    float flat_z;                  /* the height of its floor, if nearly all of that is level, or else NAN */
    float origin[2]; /* of its own frame: its middle, so that where a room lies changes nothing */
} OvTile;

/* A GArray of OvTile. *stray_share gets the share of the scene's
 * footprint that is in no tile, as it lies in specks far from the rest. */
GArray *ov_tiles_plan(float *stray_share, const OvFloors *floors);

/* A tile's own frame has x and y from its origin, and z from the floor under each point, so that a ramp or a
 * split level becomes one flat floor. A floorless tile has z from its bottom. */

/* Moves a point into that frame. Returns FALSE, and leaves it, if the tile does not hold it. */
gboolean ov_tile_take_point(float point[3], const OvTile *tile, const OvFloors *floors);

/* The same for a box, by its centre, which may lie margin_m further out. */
gboolean ov_tile_take_box(OvBox *box, const OvTile *tile, const OvFloors *floors, float margin_m);

/* The offset from that frame to the scene's at x and y of the tile's frame. Returns whether the tile answers
 * for a box there. */
gboolean ov_tile_offset(float offset[3], const OvTile *tile, const OvFloors *floors, float x, float y);
