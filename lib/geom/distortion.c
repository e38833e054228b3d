#include "geom/distortion.h"

#include <glib.h>
#include <math.h>

bool ov_distortion_is_none(const OvDistortion *lens)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lens->k); i++)
        if (lens->k[i] != 0)
            return false;
    return !lens->fisheye;
}

/* The factor by which a point at this squared distance from the axis, at z = 1, moves outwards. */
static double radial_factor(const OvDistortion *lens, double r2)
{
    const double *k = lens->k;

    if (!lens->fisheye)
        return (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));

    const double r = sqrt(r2), angle = atan(r), a2 = angle * angle;

    return r > 0 ? angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) / r : 1;
}

void ov_distort_pixel(double uv[2], const OvDistortion *lens, const OvCamera *camera, double u, double v)
{
    const double x = (u - (double)camera->cx) / camera->fx, y = (v - (double)camera->cy) / camera->fy,
                 r2 = x * x + y * y;
    const double factor = radial_factor(lens, r2), p1 = lens->fisheye ? 0 : lens->k[2],
                 p2 = lens->fisheye ? 0 : lens->k[3];

    uv[0] = camera->cx + camera->fx * (x * factor + 2 * p1 * x * y + p2 * (r2 + 2 * x * x));
    uv[1] = camera->cy + camera->fy * (y * factor + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y);
}

void ov_undistort_pixel(double uv[2], const OvDistortion *lens, const OvCamera *camera, double u, double v)
{
    enum { ROUNDS = 30 };
    double reached[2];

    uv[0] = u;
    uv[1] = v;
    for (int round = 0; round < ROUNDS; round++) {
        ov_distort_pixel(reached, lens, camera, uv[0], uv[1]);
        uv[0] = fmin(fmax(uv[0] + u - reached[0], -0.5), camera->width - 0.5);
        uv[1] = fmin(fmax(uv[1] + v - reached[1], -0.5), camera->height - 0.5);
    }
}

double ov_distortion_reach(const OvDistortion *lens, const OvCamera *camera)
{
    double reach = 0, uv[2];

    for (int corner = 0; corner < 4; corner++) {
        const int u = corner % 2 * (camera->width - 1), v = corner / 2 * (camera->height - 1);

        ov_distort_pixel(uv, lens, camera, u, v);
        reach = fmax(reach, hypot(uv[0] - u, uv[1] - v));
    }
    return reach;
}

/* The squared distance from the axis past which the polynomial folds the image back on itself. */
static double valid_r2(const OvDistortion *lens)
{
    enum { STEPS = 1000 };
    const double step = 0.01;
    double reached = 0;

    for (int i = 1; i < STEPS; i++) {
        const double r = i * step, distorted = r * radial_factor(lens, r * r);

        if (!(distorted > reached))
            return (r - step) * (r - step);
        reached = distorted;
    }
    return INFINITY;
}

static bool find_source(double uv[2], const OvDistortion *lens, const OvCamera *camera, double max_r2, int u,
                        int v)
{
    const double x = (u - (double)camera->cx) / camera->fx, y = (v - (double)camera->cy) / camera->fy;

    ov_distort_pixel(uv, lens, camera, u, v);
    return x * x + y * y <= max_r2 && uv[0] > -0.5 && uv[1] > -0.5 && uv[0] < camera->width - 0.5 &&
           uv[1] < camera->height - 0.5;
}

void ov_undistort_depth(uint16_t *units, const OvDistortion *lens, const OvCamera *camera)
{
    const size_t width = (size_t)camera->width;
    const double max_r2 = valid_r2(lens);
    g_autofree uint16_t *before = g_memdup2(units, width * (size_t)camera->height * sizeof *units);
    double uv[2];

    for (int v = 0; v < camera->height; v++)
        for (int u = 0; u < camera->width; u++)
            *units++ = find_source(uv, lens, camera, max_r2, u, v)
                           ? before[(size_t)lround(uv[1]) * width + (size_t)lround(uv[0])]
                           : 0;
}

static void sample_bilinear(uint8_t out[3], const uint8_t *rgb, const OvCamera *camera, const double uv[2])
{
    const double u = fmax(uv[0], 0), v = fmax(uv[1], 0), across = u - floor(u), down = v - floor(v);
    const size_t row = 3 * (size_t)camera->width, right = u < camera->width - 1 ? 3 : 0,
                 below = v < camera->height - 1 ? row : 0;
    const uint8_t *at = rgb + (size_t)v * row + 3 * (size_t)u;

    for (size_t k = 0; k < 3; k++)
        out[k] = (uint8_t)((1 - down) * (at[k] + across * (at[right + k] - at[k])) +
                           down * (at[below + k] + across * (at[below + right + k] - at[below + k])) + 0.5);
}

void ov_undistort_color(uint8_t *rgb, const OvDistortion *lens, const OvCamera *camera)
{
    const double max_r2 = valid_r2(lens);
    g_autofree uint8_t *before = g_memdup2(rgb, 3 * (size_t)camera->width * (size_t)camera->height);
    double uv[2];

    for (int v = 0; v < camera->height; v++) {
        for (int u = 0; u < camera->width; u++, rgb += 3) {
            rgb[0] = rgb[1] = rgb[2] = 0;
            if (find_source(uv, lens, camera, max_r2, u, v))
                sample_bilinear(rgb, before, camera, uv);
        }
    }
}
