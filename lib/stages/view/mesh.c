/* One scene's points, and its boxes as thin bars, since MeshLab draws a file's faces but not its edges. */
#include "formats/ply.h"
#include "geom/outline.h"
#include "stages/view/show.h"

#define BAR_THICKNESS_M 0.015F

enum { MOST_POINTS = 1000000, CORNERS = 8, TRIANGLES = 12 };

/* Counter-clockwise from outside, over ov_box_corners(). */
static const int32_t faces[TRIANGLES][3] = {{0, 2, 1}, {0, 3, 2}, {4, 5, 6}, {4, 6, 7}, {0, 1, 5}, {0, 5, 4},
                                            {1, 2, 6}, {1, 6, 5}, {2, 3, 7}, {2, 7, 6}, {3, 0, 4}, {3, 4, 7}};

typedef struct {
    OvBox box;
    OvColour colour;
} Bar;

static void add_bars(GArray *bars, const OvBox *box, OvColour colour)
{
    float corners[CORNERS][3];

    ov_box_corners(box, corners);
    for (int edge = 0; edge < OV_BOX_EDGES; edge++) {
        const float *a = corners[ov_box_edges[edge][0]], *b = corners[ov_box_edges[edge][1]];
        const float dx = b[0] - a[0], dy = b[1] - a[1], run = hypotf(dx, dy);
        const Bar bar = {{(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2, run + BAR_THICKNESS_M,
                          BAR_THICKNESS_M, fabsf(b[2] - a[2]) + BAR_THICKNESS_M,
                          run > 0 ? atan2f(dy, dx) : box->yaw},
                         colour};

        g_array_append_val(bars, bar);
    }
}

static GArray *bars_of(const OvShow *show, const char *scene)
{
    GArray *bars = g_array_new(FALSE, FALSE, sizeof(Bar));

    for (const OvLayer *layer = show->layers; layer < show->layers + show->n_layers; layer++) {
        g_autoptr(GArray) rows = ov_layer_rows(layer, scene, layer->min_score, G_MAXSIZE);

        for (guint i = 0; i < rows->len; i++) {
            const size_t row = g_array_index(rows, size_t, i);

            add_bars(bars, &layer->boxes->box[row], ov_layer_colour(layer, row));
        }
    }
    return bars;
}

gboolean ov_write_mesh(const OvShow *show, const char *path, GError **error)
{
    g_autoptr(OvScene) scene = ov_scenes_get(show->scenes, g_array_index(show->chosen, size_t, 0), error);
    g_autoptr(OvPoints) points = scene ? ov_shown_points(scene, MOST_POINTS, error) : NULL;

    if (!points)
        return FALSE;
    g_autoptr(GArray) bars = bars_of(show, scene->name);
    g_autoptr(OvPoints) vertices = ov_points_new(points->n + (size_t)bars->len * CORNERS, TRUE);
    g_autofree int32_t(*triangles)[3] = g_malloc_n((size_t)bars->len * TRIANGLES, sizeof *triangles);

    if (points->n > 0) {
        memcpy(vertices->xyz, points->xyz, points->n * sizeof *points->xyz);
        memcpy(vertices->rgb, points->rgb, points->n * sizeof *points->rgb);
    }
    for (size_t i = 0; i < bars->len; i++) {
        const Bar *bar = &g_array_index(bars, Bar, i);
        const size_t first = points->n + i * CORNERS;

        ov_box_corners(&bar->box, &vertices->xyz[first]);
        for (size_t corner = 0; corner < CORNERS; corner++)
            memcpy(vertices->rgb[first + corner], bar->colour.rgb, sizeof bar->colour.rgb);
        for (size_t face = 0; face < TRIANGLES; face++)
            for (int k = 0; k < 3; k++)
                triangles[i * TRIANGLES + face][k] = (int32_t)first + faces[face][k];
    }
    return ov_ply_write(path, vertices, (const int32_t(*)[3])triangles, (size_t)bars->len * TRIANGLES, error);
}
