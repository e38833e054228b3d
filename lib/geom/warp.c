#include "geom/warp.h"

#include <glib.h>
#include <math.h>

/* Cameras see alike if, at a depth of 1 m, the image's corners move by less than this many pixels. */
static const float ALIKE_PIXELS = 0.5f;
/* A reading covers a little more than its own pixel does, which leaves no cracks, but only so many pixels. */
static const float HALF_COVER = 0.55f;
static const float MAX_ZOOM = 8;

typedef struct {
    const OvCamera *from, *to;
    const OvRigid *target_from_source;
} Warp;

/* Where a pixel falls, and its depth there. */
static float reproject(float uv[2], const Warp *warp, float u, float v, float depth)
{
    float point[3];

    ov_camera_unproject(point, warp->from, u, v, depth);
    ov_rigid_apply(point, warp->target_from_source, point);
    ov_camera_project(uv, warp->to, point);
    return point[2];
}

static bool changes_nothing(const Warp *warp)
{
    bool alike = warp->from->width == warp->to->width && warp->from->height == warp->to->height;

    for (int corner = 0; corner < 4; corner++) {
        const float u = corner & 1 ? (float)warp->to->width : 0, v = corner & 2 ? (float)warp->to->height : 0;
        float uv[2];

        reproject(uv, warp, u, v, 1);
        alike &= hypotf(uv[0] - u, uv[1] - v) < ALIKE_PIXELS;
    }
    return alike;
}

/* The nearest reading wins. */
static void cover(float *image, const OvCamera *camera, const float uv[2], const float reach[2], float depth)
{
    const int first_u = MAX((int)ceilf(uv[0] - reach[0]), 0), first_v = MAX((int)ceilf(uv[1] - reach[1]), 0);

    for (int v = first_v; v < camera->height && (float)v <= uv[1] + reach[1]; v++) {
        for (int u = first_u; u < camera->width && (float)u <= uv[0] + reach[0]; u++) {
            float *nearest = &image[v * camera->width + u];

            *nearest = *nearest > 0 ? MIN(*nearest, depth) : depth;
        }
    }
}

float *ov_warp_depth(float *depth, const OvCamera *from, const OvRigid *target_from_source,
                     const OvCamera *to)
{
    const Warp warp = {from, to, target_from_source};
    const float reach[2] = {MIN(to->fx / from->fx, MAX_ZOOM) * HALF_COVER,
                            MIN(to->fy / from->fy, MAX_ZOOM) * HALF_COVER};

    if (changes_nothing(&warp))
        return depth;
    const size_t pixels = (size_t)to->width * (size_t)to->height;
    float *warped = g_new0(float, pixels);

    for (int v = 0; v < from->height; v++) {
        for (int u = 0; u < from->width; u++) {
            const float reading = depth[v * from->width + u];
            float uv[2];
            const float moved = reproject(uv, &warp, (float)u, (float)v, reading);

            if (reading > 0 && moved > 0 && fabsf(uv[0]) + fabsf(uv[1]) < 4 * OV_CAMERA_MAX_SIDE)
                cover(warped, to, uv, reach, moved);
        }
    }
    g_free(depth);
    return warped;
}
