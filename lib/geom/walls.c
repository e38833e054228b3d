#include "geom/walls.h"

#include <glib.h>
#include <math.h>

static const float BIN_M = 0.06F, DEGREE = (float)G_PI / 180;

enum { SAMPLES = 2048, BINS = 1024, COARSE_DEGREES = 3 };

typedef struct {
    size_t count;
    float xy[SAMPLES][2]; /* in bins, from the first point */
} Sample;

/* The sum of squares of the two axes' histograms, with neighbouring bins added. They wrap around. */
static gint64 bunching(const Sample *sample, int degrees)
{
    const float c = cosf((float)degrees * DEGREE), s = sinf((float)degrees * DEGREE);
    gint32 counts[2][BINS] = {0};
    gint64 sum = 0;

    for (size_t i = 0; i < sample->count; i++) {
        const float x = sample->xy[i][0], y = sample->xy[i][1];

        counts[0][lrintf(c * x + s * y) & (BINS - 1)]++;
        counts[1][lrintf(c * y - s * x) & (BINS - 1)]++;
    }
    for (int axis = 0; axis < 2; axis++)
        for (int bin = 0; bin < BINS; bin++) {
            const gint32 pair = counts[axis][bin] + counts[axis][(bin + 1) % BINS];

            sum += (gint64)pair * pair;
        }
    return sum;
}

static int best_between(const Sample *sample, int first, int last, int step)
{
    gint64 most = -1;
    int best = first;

    for (int degrees = first; degrees <= last; degrees += step) {
        const gint64 found = bunching(sample, degrees);

        if (found > most) {
            most = found;
            best = degrees;
        }
    }
    return best;
}

float ov_wall_yaw(const float (*xyz)[3], size_t count)
{
    Sample sample = {.count = MIN(count, SAMPLES)};

    if (count == 0)
        return 0;
    for (size_t i = 0; i < sample.count; i++)
        for (int k = 0; k < 2; k++)
            sample.xy[i][k] = (xyz[i * count / sample.count][k] - xyz[0][k]) / BIN_M;

    const int coarse = best_between(&sample, -45, 44, COARSE_DEGREES);

    return (float)best_between(&sample, coarse - COARSE_DEGREES + 1, coarse + COARSE_DEGREES - 1, 1) * DEGREE;
}
