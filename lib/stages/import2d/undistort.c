#include "stages/import2d/undistort.h"

#include "formats/calibration.h"

#include <math.h>
#include <string.h>

void ov_undistort_box(double corners[4], const OvDistortion *lens, const OvCamera *camera)
{
    const double size[2] = {camera->width, camera->height},
                 middle[2] = {(corners[0] + corners[2]) / 2, (corners[1] + corners[3]) / 2};

    for (int side = 0; side < 4; side++) {
        const int axis = side % 2;
        double at[2] = {middle[0], middle[1]}, uv[2];

        at[axis] = corners[side];
        ov_undistort_pixel(uv, lens, camera, at[0] * size[0] - 0.5, at[1] * size[1] - 0.5);
        corners[side] = (uv[axis] + 0.5) / size[axis];
    }
}

void ov_undistort_mask(OvMask *mask, GArray *runs, const OvDistortion *lens, const OvCamera *camera)
{
    const OvCamera sized = ov_camera_resized(camera, mask->width, mask->height);
    const size_t height = (size_t)mask->height;
    g_autofree uint8_t *inside = g_malloc((size_t)mask->width * height); /* by columns */
    double uv[2];

    for (size_t run = 0, at = 0; run < mask->n_runs; at += mask->runs[run++])
        memset(inside + at, run % 2 != 0, mask->runs[run]);
    g_array_append_vals(g_array_set_size(runs, 0), &(uint32_t){0}, 1);
    for (int u = 0; u < mask->width; u++) {
        for (int v = 0; v < mask->height; v++) {
            ov_distort_pixel(uv, lens, &sized, u, v);

            const gboolean is_set = uv[0] > -0.5 && uv[1] > -0.5 && uv[0] < mask->width - 0.5 &&
                                    uv[1] < mask->height - 0.5 &&
                                    inside[(size_t)lround(uv[0]) * height + (size_t)lround(uv[1])];

            if (is_set == (runs->len % 2 != 0))
                g_array_append_vals(runs, &(uint32_t){0}, 1);
            g_array_index(runs, uint32_t, runs->len - 1)++;
        }
    }
    *mask = (OvMask){.width = mask->width, mask->height, runs->len, (const uint32_t *)runs->data};
}
