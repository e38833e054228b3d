/* A depth image with its camera and pose, and what can be measured in it alone. */
#pragma once

#include "geom/camera.h"
#include "geom/vertical.h"

#include <stdint.h>

typedef struct {
    OvCamera camera;
    OvRigid pose;
    uint16_t *units; /* (height, width); 0 and 65535 are no reading */
} OvDepthView;

/* A GArray of OvDepthView, which frees their units. */
GArray *ov_views_new(void);

/* A copy with every kth pixel, for the largest k that leaves the longer side at least `side`. */
OvDepthView ov_view_shrunk(const OvDepthView *view, int side);

/* 1 / units, or 0 without a reading. On a plane it is linear in u and v. */
static inline float ov_view_inverse(const OvDepthView *view, int u, int v)
{
    const uint16_t units = view->units[v * view->camera.width + u];

    return units && units != UINT16_MAX ? 1.0F / (float)units : 0;
}

/* A direction of the camera's, along the axes of its pose. */
static inline OvVector ov_view_direction(const OvDepthView *view, OvVector in_cam)
{
    const double(*m)[4] = view->pose.m;

    return (OvVector){ov_dot((OvVector){m[0][0], m[0][1], m[0][2]}, in_cam),
                      ov_dot((OvVector){m[1][0], m[1][1], m[1][2]}, in_cam),
                      ov_dot((OvVector){m[2][0], m[2][1], m[2][2]}, in_cam)};
}

/* A pixel at which one surface hides another. (du, dv) is the step from the nearer to the farther. */
typedef struct {
    int u, v, du, dv;
    uint16_t near_units;
} OvDepthEdge;

/* A GArray of OvDepthEdge. */
GArray *ov_view_edges(const OvDepthView *view);

/* What a reading measures: the distance along the camera's axis, that along the pixel's ray, or a multiple of
 * 1 / z, as disparity is. */
typedef enum { OV_DEPTH_UNKNOWN, OV_DEPTH_Z, OV_DEPTH_RAY, OV_DEPTH_INVERSE } OvDepthKind;

/* Turns readings of a kind into z. Inverse ones become `product` / reading. */
void ov_view_convert(OvDepthView *view, OvDepthKind kind, double product);

/* Of lines across the views, the shares that are straight in space: only as they are, and only once their
 * readings are converted from `kind`. OV_DEPTH_Z converts the other way, from z to the ray's length. */
void ov_views_straightness(double *as_they_are, double *converted, const GArray *views, OvDepthKind kind);
