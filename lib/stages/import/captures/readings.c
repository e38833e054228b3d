#include "stages/import/captures/readings.h"

enum { READINGS_APART = 21, SATURATED = UINT16_MAX };

Readings ov_readings_measure(const GArray *views)
{
    g_autofree size_t *counts = g_new0(size_t, SATURATED + 1);
    Readings readings = {0};
    size_t total = 0, below = 0;

    for (guint i = 0; i < views->len; i++) {
        const OvDepthView *view = &g_array_index(views, OvDepthView, i);

        for (int at = 0; at < view->camera.width * view->camera.height; at += READINGS_APART)
            counts[view->units[at]]++;
    }
    for (unsigned units = 1; units < SATURATED; units++)
        total += counts[units];
    for (unsigned units = 1; units < SATURATED; units++) {
        if (2 * below < total)
            readings.median = units;
        if (50 * below < 49 * total)
            readings.far = units;
        below += counts[units];
        for (unsigned other = counts[units] ? units : 0, rest; other; other = rest) {
            rest = readings.step % other;
            readings.step = other;
        }
    }
    return readings;
}

gboolean ov_readings_are_millimetres(Readings readings)
{
    return is_within(readings.median, SURELY_MILLIMETRES) && readings.step == 1;
}
