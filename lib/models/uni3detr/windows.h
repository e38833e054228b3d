/* Uni3DETR sees a window of a fixed size, its range. This places such windows on a scene of any extent. */
#pragma once

#include "models/detector/preset.h"

typedef struct {
    int scene;    /* in the batch */
    float low[3]; /* its lowest corner, in the scene's coordinates */
    /* It keeps the boxes whose centres' x and y lie between these. The scene's outer sides are unbounded. */
    float own_low[2], own_high[2];
} OvUniWindow;

/* The height of a window's bottom over the floor, in metres: a little under it. */
#define OV_UNI_BOTTOM (-0.1F)

/* The training window: the whole scene if that fits, else a random crop, seeded by the example's key. */
OvUniWindow ov_uni_window_to_learn(const OvExample *example, int scene, const float range[3]);

/* Appends to `windows` (OvUniWindow) at least one, and as many overlapping ones as cover the points. */
void ov_uni_windows_to_cover(GArray *windows, const OvExample *example, int scene, const float range[3]);

/* Whether a point in the scene's coordinates is inside. */
static inline gboolean ov_uni_window_holds(const OvUniWindow *window, const float range[3],
                                           const float point[3])
{
    gboolean inside = TRUE;
    for (int a = 0; a < 3; a++)
        inside &= point[a] >= window->low[a] && point[a] - window->low[a] < range[a];
    return inside;
}
