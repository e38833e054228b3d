#include "geom/surfaces.h"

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
