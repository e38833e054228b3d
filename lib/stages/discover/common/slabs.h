/* A box as its low and high faces along axes that are turned by a yaw: the form in which boxes are searched
 * for and averaged. */
#pragma once

#include "geom/box.h"

/* Without this, pictures and doors would have no volume. */
#define OV_MIN_SIZE_M 0.02f

typedef struct {
    float low[3], high[3];
} OvSlabs;

/* The slabs around a box, along axes at `yaw` that start at `origin`. A box that is turned against those
 * axes keeps its centre and sizes, and takes the nearest quarter turn. */
OvSlabs ov_slabs_of_box(const OvBox *box, float yaw, const float origin[3]);
OvBox ov_box_of_slabs(const OvSlabs *slabs, float yaw, const float origin[3]);

/* The box with no side under `thickness`. */
OvBox ov_box_thickened(OvBox box, float thickness);

/* The box at the first one's yaw that holds both, as ov_slabs_of_box() turns the second. */
OvBox ov_box_joined(const OvBox *box, const OvBox *other);

/* The first box, with each face moved this share of the way to the second's. */
OvBox ov_box_between(const OvBox *box, const OvBox *other, float share);

/* Moves each face this share of the way to the other's. */
void ov_slabs_blend(OvSlabs *slabs, const OvSlabs *other, float share);
