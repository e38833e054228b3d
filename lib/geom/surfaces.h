/* The flat patches that depth images show. */
#pragma once

#include "geom/depth_view.h"

/* Both are of OvVector, by patch, along the axes of the views' poses. */
typedef struct {
    GArray *normals; /* facing the camera */
    GArray *offsets; /* from the camera, in metres */
} OvSurfaces;

/* The views' poses must be camera-to-world. */
OvSurfaces ov_surfaces_find(const OvDepthView *views, size_t n, double units_per_m);
void ov_surfaces_clear(OvSurfaces *surfaces);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvSurfaces, ov_surfaces_clear)

/* Between surfaces that face each other across the cameras, with nothing beyond them; 0 where there are none.
 */
typedef struct {
    double height, width;
    double length;        /* the width, but only with walls on all four sides */
    double upright_share; /* of all patches */
} OvEnclosure;

OvEnclosure ov_surfaces_enclosure(const OvSurfaces *surfaces, OvVector up);
