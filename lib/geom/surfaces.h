/* The flat patches that depth images show. */
#pragma once

#include "geom/camera.h"
#include "geom/vertical.h"

#include <stdint.h>

/* A frame's decoded depth, with its pose as the capture gives it. */
typedef struct {
    OvCamera camera;
    OvRigid pose;
    uint16_t *units;
} OvDepthView;

/* Both are of OvVector, by patch, along the axes of the views' poses. */
typedef struct {
    GArray *normals; /* facing the camera */
    GArray *offsets; /* from the camera, in metres */
} OvSurfaces;

/* The views' poses must be camera-to-world. */
OvSurfaces ov_surfaces_find(const OvDepthView *views, size_t n, double units_per_m);
void ov_surfaces_clear(OvSurfaces *surfaces);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvSurfaces, ov_surfaces_clear)

/* A direction of the camera's, along the axes of its pose. */
static inline OvVector ov_view_direction(const OvDepthView *view, OvVector in_cam)
{
    const double(*m)[4] = view->pose.m;

    return (OvVector){ov_dot((OvVector){m[0][0], m[0][1], m[0][2]}, in_cam),
                      ov_dot((OvVector){m[1][0], m[1][1], m[1][2]}, in_cam),
                      ov_dot((OvVector){m[2][0], m[2][1], m[2][2]}, in_cam)};
}
