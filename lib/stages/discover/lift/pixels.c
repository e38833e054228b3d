#include "stages/discover/lift/pixels.h"

#include "geom/dbscan.h"
#include "geom/fit.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/mask.h"
#include "stages/discover/common/seen.h"
#include "stages/discover/common/slabs.h"

#include <math.h>
#include <string.h>

/* OV-3DET's settings */
enum { DBSCAN_POINTS = 3000, DBSCAN_MIN_POINTS = 100 };
static const float DBSCAN_RADIUS_M = 0.3f;
static const float LEAST_CLUSTER_SHARE = 0.1f;

enum { SEEN_SAMPLES = 900, MIN_SEEN_POINTS = 4 };

/* The points, from the camera, of every stride-th pixel of every stride-th row. */
static float *gather(size_t *count, const OvView *view, const OvDetection *detection, int stride)
{
    g_auto(OvMaskIndex) mask = ov_mask_index(&detection->mask, view);
    const OvPixelRect window = ov_view_window(view, detection->box);

    *count = 0;
    if (ov_window_area(window) <= 0)
        return NULL;
    /* A pixel belongs to the window if its centre does. */
    const int u0 = (int)ceilf(window.x0 - 0.5f), u1 = (int)ceilf(window.x1 - 0.5f);
    const int v0 = (int)ceilf(window.y0 - 0.5f), v1 = (int)ceilf(window.y1 - 0.5f);
    float *xyz = g_new(float, 3 * (size_t)((u1 - u0) / stride + 1) * (size_t)((v1 - v0) / stride + 1));

    for (int v = v0; v < v1; v += stride) {
        for (int u = u0; u < u1; u += stride) {
            const float depth = view->depth[v * view->camera.width + u], x = (float)u + 0.5f,
                        y = (float)v + 0.5f;
            float ray[3];

            if (depth <= 0 || (mask.run_ends && !ov_mask_covers(&mask, x, y)))
                continue;
            ov_view_ray(ray, view, x, y);
            for (int k = 0; k < 3; k++)
                xyz[3 * *count + (size_t)k] = depth * ray[k];
            ++*count;
        }
    }
    return xyz;
}

static OvBox in_world(const OvView *view, OvBox box)
{
    box.x += view->origin[0];
    box.y += view->origin[1];
    box.z += view->origin[2];
    return box;
}

static void move_point(float *xyz, size_t to, size_t from)
{
    memmove(xyz + 3 * to, xyz + 3 * from, 3 * sizeof *xyz);
}

bool ov_lift_literal(OvBox *box, const OvView *view, const OvDetection *detection, bool axis_aligned)
{
    size_t count;
    g_autofree float *xyz = gather(&count, view, detection, 1);

    if (count > 0)
        *box = in_world(
            view, ov_box_fit(xyz, count, axis_aligned ? 0 : ov_min_area_yaw(xyz, count), OV_MIN_SIZE_M));
    return count > 0;
}

bool ov_lift_clustered(OvBox *box, const OvView *view, const OvDetection *detection, bool axis_aligned)
{
    size_t all, count = 0, kept = 0;
    g_autofree float *xyz = gather(&all, view, detection, 1);

    if (all < DBSCAN_MIN_POINTS)
        return false;
    for (size_t i = 0; i < all; i += MAX(all / DBSCAN_POINTS, 1))
        move_point(xyz, count++, i);

    g_autofree int32_t *cluster = g_new(int32_t, count);
    const size_t clusters = ov_dbscan(xyz, count, DBSCAN_RADIUS_M, DBSCAN_MIN_POINTS, cluster);
    g_autofree size_t *sizes = g_new0(size_t, clusters + 1);

    for (size_t i = 0; i < count; i++)
        if (cluster[i] != OV_NOISE)
            sizes[cluster[i]]++;
    for (size_t i = 0; i < count; i++)
        if (cluster[i] != OV_NOISE && sizes[cluster[i]] > DBSCAN_MIN_POINTS &&
            (float)sizes[cluster[i]] >= LEAST_CLUSTER_SHARE * (float)count)
            move_point(xyz, kept++, i);
    if (kept > 0)
        *box = in_world(view,
                        ov_box_fit(xyz, kept, axis_aligned ? 0 : ov_principal_yaw(xyz, kept), OV_MIN_SIZE_M));
    return kept > 0;
}

bool ov_lift_seen(OvBox *box, const OvView *view, const OvDetection *detection, const OvBox *whole,
                  bool axis_aligned, bool trimmed, float depth)
{
    const float min_side = ov_min_side(depth), rim = whole ? 0 : ov_tuned.mask_rim_rad * depth;
    size_t count;
    g_autofree float *xyz = NULL;

    if (whole) {
        const int stride =
            (int)sqrtf(ov_window_area(ov_view_window(view, detection->box)) / SEEN_SAMPLES) + 1;
        OvBox from_camera = *whole;

        from_camera.x -= view->origin[0];
        from_camera.y -= view->origin[1];
        from_camera.z -= view->origin[2];
        xyz = gather(&count, view, detection, stride);
        count = ov_box_select_points(xyz, &from_camera, xyz, count, min_side / 2);
    } else {
        xyz = ov_mask_points(&count, view, detection, SEEN_SAMPLES);
    }
    if (count < MIN_SEEN_POINTS)
        return false;
    *box = in_world(view, trimmed || !whole
                              ? ov_tight_box(xyz, count, axis_aligned, min_side)
                              : ov_box_fit(xyz, count, axis_aligned ? 0 : whole->yaw, OV_MIN_SIZE_M));
    /* Half of the rim that the mask lost on either side is taken to be the object's. */
    box->l += rim;
    box->w += rim;
    box->h += rim;
    return true;
}
