#include "stages/discover/propose/cut.h"

#include "stages/discover/common/constants.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum { BINS = 48 };

typedef struct {
    float low[3], high[3];
    size_t count;
} Bounds;

static const Bounds NOTHING = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, 0};

/* Added to each size, so that a flat part is not free. */
static float padding_m(void)
{
    return 2 * ov_tuned.fine_cluster_m;
}

static inline void include(Bounds *bounds, const float low[3], const float high[3], size_t count)
{
    for (int k = 0; k < 3; k++) {
        bounds->low[k] = MIN(bounds->low[k], low[k]);
        bounds->high[k] = MAX(bounds->high[k], high[k]);
    }
    bounds->count += count;
}

static float volume(const Bounds *bounds)
{
    float product = 1;

    for (int k = 0; k < 3; k++)
        product *= bounds->high[k] - bounds->low[k] + padding_m();
    return product;
}

static void try_axis(OvCut *best, const float *xyz, const Bounds *all, int axis, size_t min_points)
{
    const float start = all->low[axis], width = (all->high[axis] - start + padding_m()) / BINS;
    Bounds bins[BINS], from[BINS], before = NOTHING;

    for (int b = 0; b < BINS; b++)
        bins[b] = NOTHING;
    for (const float *p = xyz; p < xyz + 3 * all->count; p += 3) {
        const float bin = (p[axis] - start) * (1 / width);

        include(&bins[bin < BINS ? (int)bin : BINS - 1], p, p, 1);
    }
    memcpy(from, bins, sizeof from);
    for (int b = BINS - 1; b > 0; b--)
        include(&from[b - 1], from[b].low, from[b].high, from[b].count);
    for (int b = 1; b < BINS; b++) {
        include(&before, bins[b - 1].low, bins[b - 1].high, bins[b - 1].count);
        if (before.count < min_points || from[b].count < min_points)
            continue;
        const float share = (volume(&before) + volume(&from[b])) / volume(all);

        if (share < best->share)
            *best = (OvCut){axis, from[b].low[axis], share};
    }
}

OvCut ov_best_cut(const float *xyz, size_t count, size_t min_points)
{
    Bounds all = NOTHING;

    for (const float *p = xyz; p < xyz + 3 * count; p += 3)
        include(&all, p, p, 1);
    const int longer = all.high[1] - all.low[1] > all.high[0] - all.low[0];
    OvCut best = {longer, (all.low[longer] + all.high[longer]) / 2, 1};

    for (int axis = 0; axis < 3 && count >= 2 * min_points; axis++)
        try_axis(&best, xyz, &all, axis, min_points);
    return best;
}

size_t ov_cut_points(float *xyz, size_t count, OvCut cut)
{
    size_t before = 0;

    for (float *p = xyz; p < xyz + 3 * count; p += 3) {
        if (p[cut.axis] < cut.place) {
            const float point[3] = {p[0], p[1], p[2]};

            memmove(p, xyz + 3 * before, sizeof point);
            memcpy(xyz + 3 * before++, point, sizeof point);
        }
    }
    return before;
}
