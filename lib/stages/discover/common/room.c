#include "stages/discover/common/room.h"

#include "geom/fit.h"
#include "geom/quantile.h"

#include <glib.h>
#include <math.h>
#include <stdint.h>

enum { QUANTILE_POINTS = 2000 };
enum { YAW_POINTS = 1500, YAW_BINS = 1024, COARSE_YAWS = 24, FINE_YAWS = 3 };

float ov_height_quantile(const float *xyz, size_t count, float share)
{
    float heights[QUANTILE_POINTS];
    size_t taken = 0;

    for (size_t i = 0; i < count; i += count / QUANTILE_POINTS + 1)
        heights[taken++] = xyz[3 * i + 2];
    return ov_quantile(heights, taken, share);
}

/* How many pairs of points share a thin strip along either axis of this yaw. Far strips wrap around. */
static size_t alignment(const float *xyz, size_t count, float yaw)
{
    const float strip_m = 0.06f;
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
