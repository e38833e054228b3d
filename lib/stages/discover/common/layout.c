#include "stages/discover/common/layout.h"

#include "geom/quantile.h"
#include "stages/discover/common/constants.h"

#include <math.h>

enum { COLUMNS = 56, ROWS = 42, SAMPLES = COLUMNS * ROWS };

float ov_dominant_yaw(const OvDepthSample *samples, const float *weights, size_t count, float *agreeing)
{
    /* Four times the angle makes a room's four walls agree. Each round narrows the mean to its mode. */
    static const float least_cosine[] = {-1, 0, 0.5f, 0.7f};
    float x = 0, y = 0;

    for (size_t round = 0; round < G_N_ELEMENTS(least_cosine); round++) {
        const float least = least_cosine[round] * sqrtf(x * x + y * y);
        float sum_x = 0, sum_y = 0;

        *agreeing = 0;
        for (size_t i = 0; i < count; i++) {
            if (!ov_sample_is_upright(&samples[i]))
                continue;
            const float nx = samples[i].normal[0], ny = samples[i].normal[1];
            const float scale = 1 / (nx * nx + ny * ny);
            const float cos2 = (nx * nx - ny * ny) * scale, sin2 = 2 * nx * ny * scale;
            const float cos4 = cos2 * cos2 - sin2 * sin2, sin4 = 2 * cos2 * sin2;
            const float weight = cos4 * x + sin4 * y < least ? 0 : weights ? weights[i] : 1;

            sum_x += weight * cos4;
            sum_y += weight * sin4;
            *agreeing += weight;
        }
        x = sum_x;
        y = sum_y;
    }
    return atan2f(y, x) / 4;
}

static bool lies_at(const OvDepthSample *sample, float z)
{
    return ov_sample_is_level(sample) && fabsf(ov_sample_height(sample) - z) < ov_tuned.floor_thickness_m;
}

/* The diagonal of the level surface at this height. */
static float level_width(const OvDepthSample *samples, float z)
{
    float low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};

    for (size_t i = 0; i < SAMPLES; i++) {
        for (int k = 0; k < 2 && lies_at(&samples[i], z); k++) {
            low[k] = MIN(low[k], samples[i].depth * samples[i].ray[k]);
            high[k] = MAX(high[k], samples[i].depth * samples[i].ray[k]);
        }
    }
    return hypotf(high[0] - low[0], high[1] - low[1]);
}

static void find_floor(OvRoomLayout *layout, const OvDepthSample *samples)
{
    float heights[SAMPLES];
    size_t count = 0;

    layout->floor_z = -ov_tuned.camera_height_m;
    layout->floor_spread = ov_tuned.floor_guessed_sigma_m;
    for (size_t i = 0; i < SAMPLES; i++)
        if (samples[i].depth > 0)
            heights[count++] = ov_sample_height(&samples[i]);
    if (count == 0)
        return;
    const float lowest = ov_quantile(heights, count, 2 * ov_tuned.floor_min_share);

    layout->floor_z = MIN(layout->floor_z, lowest);
    count = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        if (lies_at(&samples[i], lowest))
            heights[count++] = ov_sample_height(&samples[i]);
    if ((float)count < ov_tuned.floor_min_share * SAMPLES)
        return;
    const float seed = ov_quantile(heights, count, 0.5f);

    count = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        if (lies_at(&samples[i], seed))
            heights[count++] = ov_sample_height(&samples[i]);
    const float z = ov_quantile(heights, count, 0.5f);

    if (z < -ov_tuned.min_camera_height_m ||
        (z < 0 && level_width(samples, z) > ov_tuned.widest_furniture_m)) {
        layout->floor_z = z;
        layout->floor_spread = ov_tuned.floor_seen_sigma_m;
    }
}

OvRoomLayout ov_layout_of_view(const OvView *view, float known_floor_z)
{
    g_autofree OvDepthSample *samples = g_new(OvDepthSample, SAMPLES);
    const float step_x = (float)view->camera.width / COLUMNS, step_y = (float)view->camera.height / ROWS;
    const float room_floor_z = known_floor_z - view->origin[2];
    OvRoomLayout layout;
    float agreeing;

    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            samples[row * COLUMNS + column] =
                ov_view_sample(view, ((float)column + 0.5f) * step_x, ((float)row + 0.5f) * step_y);
    layout.wall_yaw = ov_dominant_yaw(samples, NULL, SAMPLES, &agreeing);
    find_floor(&layout, samples);
    if (!isnan(room_floor_z) && (layout.floor_spread > ov_tuned.floor_seen_sigma_m ||
                                 fabsf(layout.floor_z - room_floor_z) > ov_tuned.floor_guessed_sigma_m)) {
        layout.floor_z = room_floor_z;
        layout.floor_spread = ov_tuned.floor_seen_sigma_m;
    }
    return layout;
}
