#include "stages/discover/common/room.h"

#include "geom/fit.h"
#include "geom/quantile.h"
#include "stages/discover/common/constants.h"

#include <math.h>

enum { QUANTILE_POINTS = 2000, FLOOR_POINTS = 20000, FLOOR_BINS = 24, LAYER_BINS = 3 };
enum { YAW_POINTS = 1500, YAW_BINS = 1024, COARSE_YAWS = 24, FINE_YAWS = 3 };

float ov_height_quantile(const float *xyz, size_t count, float share)
{
    float heights[QUANTILE_POINTS];
    size_t taken = 0;

    for (size_t i = 0; i < count; i += count / QUANTILE_POINTS + 1)
        heights[taken++] = xyz[3 * i + 2];
    return ov_quantile(heights, taken, share);
}

static size_t layer_count(const size_t *bins, int first)
{
    size_t count = 0;

    for (int b = first; b < first + LAYER_BINS; b++)
        count += bins[b];
    return count;
}

float ov_room_floor(const float *xyz, size_t count)
{
    if (count == 0)
        return NAN;
    g_autofree float *heights = g_new(float, count);
    size_t bins[FLOOR_BINS] = {0}, kept = 0;
    int best = 0;

    for (size_t i = 0; i < count; i++)
        heights[i] = xyz[3 * i + 2];
    const float bottom =
        ov_height_quantile(xyz, count, 2 * ov_tuned.floor_min_share) - LAYER_BINS * ov_tuned.floor_bin_m;

    for (size_t i = 0; i < count; i++) {
        const float bin = (heights[i] - bottom) / ov_tuned.floor_bin_m;

        if (bin >= 0 && bin < FLOOR_BINS)
            bins[(int)bin]++;
    }
    for (int b = 1; b <= FLOOR_BINS - 3 * LAYER_BINS; b++)
        best = layer_count(bins, b) > layer_count(bins, best) ? b : best;
    if ((float)layer_count(bins, best) <=
        ov_tuned.floor_contrast * (float)layer_count(bins, best + 2 * LAYER_BINS))
        return NAN;
    for (size_t i = 0; i < count; i++) {
        const float bin = (heights[i] - bottom) / ov_tuned.floor_bin_m;

        if (bin >= (float)best && bin < (float)(best + LAYER_BINS))
            heights[kept++] = heights[i];
    }
    return kept > 0 ? ov_quantile(heights, kept, 0.5f) : NAN;
}

gboolean ov_scene_floor(float *floor_z, const OvScene *scene, GError **error)
{
    *floor_z = NAN;
    if (scene->n_frames <= 1)
        return TRUE;
    g_autoptr(OvPoints) points = ov_scene_points(scene, FLOOR_POINTS, FALSE, error);

    if (points)
        *floor_z = ov_room_floor(*points->xyz, points->n);
    return points != NULL;
}

/* How many pairs of points share a thin strip along either axis of this yaw. Far strips wrap around. */
static size_t alignment(const float *xyz, size_t count, float yaw)
{
    const float strip_m = 2 * ov_tuned.floor_bin_m;
    const float c = cosf(yaw) / strip_m, s = sinf(yaw) / strip_m, far = 1 << 20;
    uint16_t strips[2][YAW_BINS] = {0};
    size_t pairs = 0;

    for (size_t i = 0; i < count; i += count / YAW_POINTS + 1) {
        const float x = xyz[3 * i] - xyz[0], y = xyz[3 * i + 1] - xyz[1];
        const float place[2] = {c * x + s * y, c * y - s * x};

        for (int k = 0; k < 2; k++) /* unlike CLAMP, this lets no NaN through */
            pairs += strips[k][(unsigned)(MIN(MAX(place[k], -far), far) + far) % YAW_BINS]++;
    }
    return pairs;
}

float ov_room_yaw(const float *xyz, size_t count)
{
    float best = 0, step = (float)G_PI_2 / COARSE_YAWS;
    size_t most = alignment(xyz, count, 0);

    for (int reach = COARSE_YAWS / 2, round = 0; round < 2; round++) {
        const float centre = best;

        for (int k = -reach; k <= reach; k++) {
            const size_t pairs = alignment(xyz, count, centre + (float)k * step);

            if (pairs > most) {
                most = pairs;
                best = centre + (float)k * step;
            }
        }
        reach = FINE_YAWS;
        step /= FINE_YAWS + 1;
    }
    return ov_quarter_yaw(best);
}
