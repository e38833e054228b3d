#include "geom/point_view.h"

enum { SAMPLES = 1 << 17, POINTS_PER_PIXEL = 5, FEWEST_POINTS = 500, LONGEST_SIDE = 160 };

/* The tangent of the widest angle from a camera's axis; and the share of points that may lie outside it. */
static const float WIDEST = 2.5F, STRAY_SHARE = 0.01F;
/* A pixel has two layers if its depths differ by this share. At most the second share of the pixels may, as
 * those on edges do, and the third must be filled. */
static const float LAYERS_APART = 0.2F, MAX_LAYERED = 0.12F, MIN_FILLED = 0.25F;

/* From far off, a whole room also looks like one layer. So layers are never thicker than the first, and a
 * camera has this share of its points within the second. */
static const float THICKEST_LAYER_M = 0.6F, NEAR_M = 4, MIN_NEAR_SHARE = 0.02F;

static const OvRigid POSES[] = {{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
                                {{{1, 0, 0}, {0, -1, 0}, {0, 0, -1}}},
                                {{{0, 0, 1}, {-1, 0, 0}, {0, -1, 0}}},
                                {{{1, 0, 0}, {0, 0, 1}, {0, -1, 0}}}};

/* x / z, y / z and z of those of a sample that lie before the camera: a GArray of float[3]. NULL if too many
 * do not, or too few are near. */
static GArray *project(float bounds[2][2], const OvRigid *pose, const float (*xyz)[3], size_t n)
{
    const OvRigid cam_from_source = ov_rigid_inverse(pose);
    const size_t step = n / SAMPLES + 1;
    g_autoptr(GArray) rays = g_array_new(FALSE, FALSE, sizeof(float[3]));
    size_t outside = 0, near = 0;

    for (size_t i = 0; i < n && (float)(outside * step) <= STRAY_SHARE * (float)n; i += step) {
        float point[3];

        ov_rigid_apply(point, &cam_from_source, xyz[i]);
        if (!(MAX(fabsf(point[0]), fabsf(point[1])) < WIDEST * point[2] &&
              point[2] * OV_POINT_VIEW_UNITS_PER_M < UINT16_MAX - 1)) {
            outside++;
            continue;
        }
        for (int k = 0; k < 2; k++) {
            point[k] /= point[2];
            bounds[k][0] = MIN(bounds[k][0], point[k]);
            bounds[k][1] = MAX(bounds[k][1], point[k]);
        }
        near += point[2] < NEAR_M;
        g_array_append_vals(rays, point, 1);
    }
    return (float)(outside * step) <= STRAY_SHARE * (float)n && rays->len >= FEWEST_POINTS &&
                   (float)near >= MIN_NEAR_SHARE * (float)rays->len
               ? g_steal_pointer(&rays)
               : NULL;
}

typedef struct {
    float n, inverses, nearest, farthest;
} Pixel;

static gboolean try_pose(OvDepthView *view, const OvRigid *pose, const float (*xyz)[3], size_t n)
{
    float bounds[2][2] = {{WIDEST, -WIDEST}, {WIDEST, -WIDEST}}, filled = 0, layered = 0;
    g_autoptr(GArray) rays = project(bounds, pose, xyz, n);
    const float across = bounds[0][1] - bounds[0][0], down = bounds[1][1] - bounds[1][0];

    /* A camera's own axis is within its view. */
    if (!rays || MAX(bounds[0][0], bounds[1][0]) >= 0 || MIN(bounds[0][1], bounds[1][1]) <= 0)
        return FALSE;

    const float focal =
        MIN(sqrtf((float)rays->len / POINTS_PER_PIXEL / (across * down)), LONGEST_SIDE / MAX(across, down));
    const OvCamera camera = {(int)(across * focal) + 2, (int)(down * focal) + 2, focal, focal,
                             -bounds[0][0] * focal,     -bounds[1][0] * focal};
    const int n_pixels = camera.width * camera.height;
    g_autofree Pixel *pixels = g_new0(Pixel, n_pixels);
    g_autofree uint16_t *units = g_new0(uint16_t, n_pixels);

    for (size_t i = 0; i < rays->len; i++) {
        const float *ray = (const float *)rays->data + 3 * i;
        Pixel *pixel =
            &pixels[lroundf(ray[1] * focal + camera.cy) * camera.width + lroundf(ray[0] * focal + camera.cx)];

        *pixel = (Pixel){pixel->n + 1, pixel->inverses + 1 / ray[2],
                         pixel->n ? MIN(pixel->nearest, ray[2]) : ray[2], MAX(pixel->farthest, ray[2])};
    }
    for (int i = 0; i < n_pixels; i++) {
        const gboolean has_layers =
            pixels[i].farthest - pixels[i].nearest > MIN(LAYERS_APART * pixels[i].nearest, THICKEST_LAYER_M);

        filled += (float)(pixels[i].n > 0);
        layered += (float)has_layers;
        units[i] = pixels[i].n && !has_layers
                       ? (uint16_t)lroundf(OV_POINT_VIEW_UNITS_PER_M * pixels[i].n / pixels[i].inverses)
                       : 0;
    }
    if (filled < MIN_FILLED * (float)n_pixels || layered > MAX_LAYERED * filled)
        return FALSE;
    *view = (OvDepthView){camera, *pose, g_steal_pointer(&units)};
    return TRUE;
}

gboolean ov_view_of_points(OvDepthView *view, const float (*xyz)[3], size_t n)
{
    for (size_t i = 0; i < G_N_ELEMENTS(POSES); i++)
        if (try_pose(view, &POSES[i], xyz, n))
            return TRUE;
    return FALSE;
}
