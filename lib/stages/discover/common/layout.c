#include "stages/discover/common/layout.h"

#include "geom/quantile.h"

#include <math.h>

enum { COLUMNS = 56, ROWS = 42, SAMPLES = COLUMNS * ROWS };
static const float STRAY_SHARE = 0.008f; /* of a view's samples may be noise under its lowest surface */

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

/* From the camera. */
static float highest_floor(const OvView *view, const OvDepthSample *samples, const OvFloors *floors)
{
    float heights[SAMPLES];
    size_t count = 0;

    for (size_t i = 0; i < SAMPLES; i++)
        if (samples[i].depth > 0)
            heights[count++] = ov_sample_height(&samples[i]);
    const float lowest = count > 0 ? MIN(ov_quantile(heights, count, STRAY_SHARE), 0) : 0;

    return ov_floor_bound(floors, (float[]){view->origin[0], view->origin[1], view->origin[2] + lowest}) -
           view->origin[2];
}

OvRoomLayout ov_layout_of_view(const OvView *view, const OvFloors *floors)
{
    g_autofree OvDepthSample *samples = g_new(OvDepthSample, SAMPLES);
    const float step_x = (float)view->camera.width / COLUMNS, step_y = (float)view->camera.height / ROWS;
    OvRoomLayout layout = {.floors = floors, .camera_z = view->origin[2]};
    float agreeing;

    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            samples[row * COLUMNS + column] =
                ov_view_sample(view, ((float)column + 0.5f) * step_x, ((float)row + 0.5f) * step_y);
    layout.wall_yaw = ov_dominant_yaw(samples, NULL, SAMPLES, &agreeing);
    layout.floor_z = highest_floor(view, samples, floors);
    return layout;
}

OvRoomLayout ov_layout_at(const OvRoomLayout *of_view, const float point[3])
{
    OvRoomLayout layout = *of_view;
    const float floor_z = ov_floor_under(layout.floors, point) - layout.camera_z;

    if (!isnan(floor_z)) {
        layout.floor_z = floor_z;
        layout.floor_seen = true;
    }
    return layout;
}
