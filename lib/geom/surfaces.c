#include "geom/surfaces.h"

#include "geom/quantile.h"

enum { NORMALS_ACROSS = 48, PATCH_RADIUS = 2, PATCH_STEPS_ACROSS = 90, MIN_PATCH_PAIRS = 9 };

static const double MAX_ROUGHNESS = 0.012; /* of a flat patch, as a share of its depth */

/* A plane's inverse depth is linear in the pixel, so this fits a line to it each way, over opposite pairs of
 * pixels. The normal faces the camera; it is zero for a patch that is not flat. */
static OvVector patch_normal(const OvDepthView *view, int u, int v, int step)
{
    const OvCamera *camera = &view->camera;
    const uint16_t *centre = view->units + (ptrdiff_t)v * camera->width + u;
    double n = 0, sum = 0, squares = 0, xx = 0, xy = 0, yy = 0, xw = 0, yw = 0;

    for (int k = 1; k <= 2 * PATCH_RADIUS * (PATCH_RADIUS + 1); k++) {
        int y = (k + PATCH_RADIUS) / (2 * PATCH_RADIUS + 1), x = k - y * (2 * PATCH_RADIUS + 1);
        ptrdiff_t offset = ((ptrdiff_t)y * camera->width + x) * step;

        if (!centre[offset] || !centre[-offset] || MAX(centre[offset], centre[-offset]) == UINT16_MAX)
            continue;

        double ahead = 1.0 / centre[offset], behind = 1.0 / centre[-offset];

        n += 2;
        sum += ahead + behind;
        squares += ahead * ahead + behind * behind;
        xx += 2 * x * x;
        xy += 2 * x * y;
        yy += 2 * y * y;
        xw += x * (ahead - behind);
        yw += y * (ahead - behind);
    }
    if (n < 2 * MIN_PATCH_PAIRS)
        return (OvVector){0};

    double mean = sum / n, a = (yy * xw - xy * yw) / (xx * yy - xy * xy),
           b = (xx * yw - xy * xw) / (xx * yy - xy * xy);

    if (squares - sum * mean - a * xw - b * yw > n * pow(MAX_ROUGHNESS * mean, 2))
        return (OvVector){0};
    return ov_unit((OvVector){-a * camera->fx, -b * camera->fy,
                              a * ((float)u - camera->cx) + b * ((float)v - camera->cy) - mean * step});
}

static void add_patches(OvSurfaces *surfaces, const OvDepthView *view, double units_per_m)
{
    int side = MAX(view->camera.width, view->camera.height);
    int step = MAX(side / PATCH_STEPS_ACROSS, 1), stride = MAX(side / NORMALS_ACROSS, 1),
        edge = PATCH_RADIUS * step;

    for (int v = edge; v < view->camera.height - edge; v += stride) {
        for (int u = edge; u < view->camera.width - edge; u += stride) {
            OvVector normal = ov_view_direction(view, patch_normal(view, u, v, step));
            float point[3];

            if (ov_length(normal) == 0)
                continue;
            ov_camera_unproject(point, &view->camera, (float)u, (float)v,
                                (float)(view->units[v * view->camera.width + u] / units_per_m));

            OvVector offset = ov_view_direction(view, (OvVector){point[0], point[1], point[2]});

            g_array_append_val(surfaces->normals, normal);
            g_array_append_val(surfaces->offsets, offset);
        }
    }
}

OvSurfaces ov_surfaces_find(const OvDepthView *views, size_t n, double units_per_m)
{
    OvSurfaces surfaces = {g_array_new(FALSE, FALSE, sizeof(OvVector)),
                           g_array_new(FALSE, FALSE, sizeof(OvVector))};

    for (size_t i = 0; i < n; i++)
        add_patches(&surfaces, &views[i], units_per_m);
    return surfaces;
}

void ov_surfaces_clear(OvSurfaces *surfaces)
{
    g_array_unref(surfaces->normals);
    g_array_unref(surfaces->offsets);
}

/* How far from the cameras the last surface in this direction lies, if it faces them; otherwise 0. */
static double distance_to_end(const OvSurfaces *surfaces, OvVector direction)
{
    const double facing = -0.95, min_share = 0.02, max_share_beyond = 0.03, beyond = 1.25;
    const guint n = surfaces->normals->len;
    g_autofree float *distances = g_new(float, n + 1);
    size_t n_facing = 0, n_beyond = 0;

    for (guint i = 0; i < n; i++) {
        distances[n_facing] = (float)ov_dot(g_array_index(surfaces->offsets, OvVector, i), direction);
        n_facing += ov_dot(g_array_index(surfaces->normals, OvVector, i), direction) < facing &&
                    distances[n_facing] > 0;
    }
    if ((double)n_facing <= min_share * n)
        return 0;

    const double end = ov_quantile(distances, n_facing, 0.8F);

    for (guint i = 0; i < n; i++)
        n_beyond += ov_dot(g_array_index(surfaces->offsets, OvVector, i), direction) > beyond * end;
    return (double)n_beyond <= max_share_beyond * n ? end : 0;
}

static double gap_along(const OvSurfaces *surfaces, OvVector direction)
{
    const double ahead = distance_to_end(surfaces, direction),
                 behind = distance_to_end(surfaces, ov_scaled(direction, -1));

    return ahead && behind ? ahead + behind : 0;
}

OvEnclosure ov_surfaces_enclosure(const OvSurfaces *surfaces, OvVector up)
{
    const OvVector e = ov_across(up), f = ov_cross(up, e);
    double upright = 0;
    double cosines = 0, sines = 0; /* of 4 times the walls' bearing, which is the same for all of them */

    for (guint i = 0; i < surfaces->normals->len; i++) {
        const OvVector normal = g_array_index(surfaces->normals, OvVector, i);
        const double a = ov_dot(normal, e), b = ov_dot(normal, f), c = a * a - b * b, s = 2 * a * b;

        cosines += c * c - s * s;
        sines += 2 * c * s;
        upright += fabs(ov_dot(normal, up)) < 0.3;
    }

    const double bearing = atan2(sines, cosines) / 4;
    const OvVector wall = ov_add_scaled(ov_scaled(e, cos(bearing)), f, sin(bearing));
    const double first = gap_along(surfaces, wall), second = gap_along(surfaces, ov_cross(up, wall));

    return (OvEnclosure){gap_along(surfaces, up), MAX(first, second),
                         first && second ? MAX(first, second) : 0, upright / MAX(surfaces->normals->len, 1)};
}
