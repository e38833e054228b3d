/* The floor under each place of a scene, which may have ramps, split levels and storeys. z is up. */
#pragma once

#include "geom/columns.h"

/* Two floors in one column are at least this far apart. A lesser step hides the lower one. */
#define OV_STOREY_M 2.0F

typedef struct OvFloors OvFloors;

/* Takes over the columns. */
OvFloors *ov_floors_find(OvColumns *columns);
/* The same from xyz (count, 3). */
OvFloors *ov_floors_of_points(const float *xyz, size_t count);
void ov_floors_free(OvFloors *floors);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFloors, ov_floors_free)

/* The height of the floor that a thing at this point would stand on, or NAN where none shows nearby. It is
 * above a point that lies in a pit whose bottom was not seen. */
float ov_floor_under(const OvFloors *floors, const float point[3]);

/* How far down from this point the scene goes on without an empty layer, within a few metres around it: where
 * no floor shows, the highest that it can be. */
float ov_floor_bound(const OvFloors *floors, const float point[3]);

/* Square metres of floor that were seen further than `tolerance` from the height z. */
float ov_floors_area_off(const OvFloors *floors, float z, float tolerance);

/* Square metres of the columns that hold points. */
float ov_floors_footprint(const OvFloors *floors);

/* One storey of a column that holds points. */
typedef struct {
    float xy[2];     /* the column's middle */
    float floor_z;   /* as ov_floor_under() gives it */
    float low, high; /* where that is NAN, a place is a run of bins between these heights */
} OvFloorPlace;

/* All of them, as a GArray. */
GArray *ov_floors_places(const OvFloors *floors);
