#include "stages/discover/common/seen.h"

#include "geom/fit.h"
#include "geom/quantile.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/mask.h"
#include "stages/discover/common/slabs.h"

#include <math.h>
#include <stdlib.h>

enum { MIN_CORE_PIXELS = 8, YAWS = 12, YAW_POINTS = 128 };

typedef struct {
    float x, y, depth;
} Pixel;

static bool is_core(const OvMaskIndex *mask, const OvView *view, Pixel pixel)
{
    const float rim = ov_tuned.mask_rim_rad * view->camera.fx;

    for (int corner = 0; corner < 4; corner++) {
        const float x = pixel.x + (corner & 1 ? rim : -rim), y = pixel.y + (corner & 2 ? rim : -rim);

        if (!ov_mask_covers(mask, CLAMP(x, 0.5f, (float)view->camera.width - 0.5f),
                            CLAMP(y, 0.5f, (float)view->camera.height - 0.5f)))
            return false;
    }
    return true;
}

/* The mask's pixels that have depth. Depth and mask disagree along outlines, so the rim is left out unless
 * the object is nearly all rim. *area gets the solid angle of the whole mask. */
static GArray *sample_mask(float *area, const OvView *view, const OvDetection *detection, size_t samples)
{
    g_auto(OvMaskIndex) mask = ov_mask_index(&detection->mask, view);
    const OvPixelRect window = ov_view_window(view, detection->box);
    const float step = MAX(sqrtf(ov_window_area(window) / (float)samples), 1);
    const bool empty = !(ov_window_area(window) > 0);
    const int columns = empty ? 0 : (int)((window.x1 - window.x0) / step + 0.5f);
    const int rows = empty ? 0 : (int)((window.y1 - window.y0) / step + 0.5f);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Pixel));
    g_autoptr(GArray) core = g_array_new(FALSE, FALSE, sizeof(Pixel));

    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            const int u =
                (int)(window.x0 + ((float)column + 0.5f) / (float)columns * (window.x1 - window.x0));
            const int v = (int)(window.y0 + ((float)row + 0.5f) / (float)rows * (window.y1 - window.y0));
            const Pixel pixel = {(float)u + 0.5f, (float)v + 0.5f, view->depth[v * view->camera.width + u]};

            if (pixel.depth <= 0 || !ov_mask_covers(&mask, pixel.x, pixel.y))
                continue;
            g_array_append_val(all, pixel);
            if (is_core(&mask, view, pixel))
                g_array_append_val(core, pixel);
        }
    }
    *area = (float)all->len * step * step / (view->camera.fx * view->camera.fy);
    return g_array_ref(core->len >= MAX(MIN_CORE_PIXELS, all->len / 4) ? core : all);
}

static int by_depth(const void *left, const void *right)
{
    const Pixel *a = left, *b = right;

    return (a->depth > b->depth) - (a->depth < b->depth);
}

float *ov_mask_points(size_t *count, const OvView *view, const OvDetection *detection, size_t samples)
{
    float area;
    g_autoptr(GArray) sampled = sample_mask(&area, view, detection, samples);

    *count = 0;
    if (sampled->len == 0)
        return NULL;
    g_array_sort(sampled, by_depth);

    /* From the median outwards, up to a gap in depth or to a reach in proportion to the mask's size */
    const Pixel *pixels = (const Pixel *)sampled->data;
    size_t first = sampled->len / 2, last = first;
    const float median = pixels[first].depth, gap = ov_tuned.mask_depth_gap * median;
    const float reach = ov_tuned.mask_depth_reach * sqrtf(area) * median;

    while (first > 0 && pixels[first].depth - pixels[first - 1].depth < gap &&
           median - pixels[first - 1].depth < reach)
        first--;
    while (last + 1 < sampled->len && pixels[last + 1].depth - pixels[last].depth < gap &&
           pixels[last + 1].depth - median < reach)
        last++;

    float *xyz = g_new(float, 3 * (last + 1 - first));

    for (const Pixel *pixel = pixels + first; pixel <= pixels + last; pixel++, ++*count) {
        ov_view_ray(xyz + 3 * *count, view, pixel->x, pixel->y);
        for (size_t k = 0; k < 3; k++)
            xyz[3 * *count + k] *= pixel->depth;
    }
    return xyz;
}

/* Along the first `axes` axes of this yaw, of every stride-th point. `places` has room for them. */
static OvSlabs trimmed_slabs(const float *xyz, size_t count, size_t stride, float yaw, int axes,
                             float *places)
{
    const float c = cosf(yaw), s = sinf(yaw), directions[3][3] = {{c, s, 0}, {-s, c, 0}, {0, 0, 1}};
    OvSlabs slabs = {0};

    for (int k = 0; k < axes; k++) {
        const float *along = directions[k];
        size_t taken = 0;

        for (const float *p = xyz; p < xyz + 3 * count; p += 3 * stride)
            places[taken++] = along[0] * p[0] + along[1] * p[1] + along[2] * p[2];
        slabs.low[k] = ov_quantile(places, taken, ov_tuned.tight_trim);
        slabs.high[k] = ov_quantile(places, taken, 1 - ov_tuned.tight_trim);
    }
    return slabs;
}

/* A search over a quarter turn, then ever finer around the best. */
static float least_footprint_yaw(const float *xyz, size_t count, float *places)
{
    float best = 0, least = INFINITY, step = (float)G_PI_2 / YAWS;

    for (int reach = YAWS / 2, round = 0; round < 3; round++, reach = 1, step /= 2) {
        const float centre = best;

        for (int k = -reach; k <= reach; k++) {
            const float yaw = centre + (float)k * step;
            const OvSlabs slabs = trimmed_slabs(xyz, count, count / YAW_POINTS + 1, yaw, 2, places);
            const float area = (slabs.high[0] - slabs.low[0]) * (slabs.high[1] - slabs.low[1]);

            if (area < least) {
                least = area;
                best = yaw;
            }
        }
    }
    return ov_quarter_yaw(best);
}

OvBox ov_tight_box(const float *xyz, size_t count, bool axis_aligned, float min_size)
{
    g_autofree float *places = g_new(float, count);
    const float yaw = axis_aligned ? 0 : least_footprint_yaw(xyz, count, places);
    const OvSlabs slabs = trimmed_slabs(xyz, count, 1, yaw, 3, places);

    return ov_box_thickened(ov_box_of_slabs(&slabs, yaw, (float[]){0, 0, 0}), min_size);
}

float ov_min_side(float depth)
{
    return ov_tuned.min_thickness * (ov_tuned.depth_noise_m + ov_tuned.depth_noise_per_m * depth);
}
