#include "geom/depth_view.h"

/* As shares of the inverse depth: an edge's step, and how far a straight line's middle may be off. */
static const float EDGE_STEP = 0.08F, STRAIGHT = 0.004F;
/* An edge's step is this many times those beside it, which tells it from a slope. */
static const float EDGE_SHARPNESS = 4;

static void clear_view(void *view)
{
    g_free(((OvDepthView *)view)->units);
}

GArray *ov_views_new(void)
{
    GArray *views = g_array_new(FALSE, TRUE, sizeof(OvDepthView));

    g_array_set_clear_func(views, clear_view);
    return views;
}

OvDepthView ov_view_shrunk(const OvDepthView *view, int side)
{
    const OvCamera *from = &view->camera;
    const int k = CLAMP(MAX(from->width, from->height) / side, 1, MIN(from->width, from->height)),
              first = k / 2;
    const OvCamera to = {from->width / k,
                         from->height / k,
                         from->fx / (float)k,
                         from->fy / (float)k,
                         (from->cx - (float)first) / (float)k,
                         (from->cy - (float)first) / (float)k};
    uint16_t *units = g_new(uint16_t, (size_t)to.width * (size_t)to.height);

    for (int v = 0; v < to.height; v++)
        for (int u = 0; u < to.width; u++)
            units[v * to.width + u] = view->units[(v * k + first) * from->width + u * k + first];
    return (OvDepthView){to, view->pose, units};
}

/* The pixel itself is not looked at: sensors leave it blank, or between the two surfaces. */
static void add_edge(GArray *edges, const OvDepthView *view, int u, int v, int du, int dv)
{
    const float before = ov_view_inverse(view, u - du, v - dv), after = ov_view_inverse(view, u + du, v + dv),
                step = fabsf(before - after);

    if (!before || !after || step < EDGE_STEP * MAX(before, after) ||
        step < EDGE_SHARPNESS * fabsf(before - ov_view_inverse(view, u - 2 * du, v - 2 * dv)) ||
        step < EDGE_SHARPNESS * fabsf(after - ov_view_inverse(view, u + 2 * du, v + 2 * dv)))
        return;

    const int sign = before > after ? 1 : -1;

    g_array_append_vals(
        edges, &(OvDepthEdge){u, v, sign * du, sign * dv, (uint16_t)lroundf(1 / MAX(before, after))}, 1);
}

GArray *ov_view_edges(const OvDepthView *view)
{
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(OvDepthEdge));

    for (int v = 2; v < view->camera.height - 2; v++) {
        for (int u = 2; u < view->camera.width - 2; u++) {
            add_edge(edges, view, u, v, 1, 0);
            add_edge(edges, view, u, v, 0, 1);
        }
    }
    return edges;
}

/* The length of the pixel's ray up to z = 1. */
static float ray_length(const OvCamera *camera, int u, int v)
{
    const float x = ((float)u - camera->cx) / camera->fx, y = ((float)v - camera->cy) / camera->fy;

    return sqrtf(1 + x * x + y * y);
}

void ov_view_convert(OvDepthView *view, OvDepthKind kind, double product)
{
    for (int v = 0; v < view->camera.height && kind > OV_DEPTH_Z; v++) {
        for (int u = 0; u < view->camera.width; u++) {
            uint16_t *units = &view->units[v * view->camera.width + u];
            const float inverse = ov_view_inverse(view, u, v);
            const double z =
                kind == OV_DEPTH_RAY ? (float)*units / ray_length(&view->camera, u, v) : product * inverse;

            *units = inverse && z < UINT16_MAX - 1 ? (uint16_t)lround(z) : 0;
        }
    }
}

static gboolean is_straight(const float inverse[3])
{
    return fabsf(inverse[0] + inverse[2] - 2 * inverse[1]) < 2 * STRAIGHT * inverse[1];
}

/* Counts a line by which of the two readings make it straight: bit 0 as it is, bit 1 converted. */
static void count_line(size_t counts[4], const OvDepthView *view, const int middle[2], const int step[2],
                       OvDepthKind kind)
{
    float inverse[3], other[3];

    for (int i = 0; i < 3; i++) {
        const int u = middle[0] + (i - 1) * step[0], v = middle[1] + (i - 1) * step[1];
        const float ray = ray_length(&view->camera, u, v);

        if (!(inverse[i] = ov_view_inverse(view, u, v)))
            return;
        other[i] = kind == OV_DEPTH_INVERSE ? 1 / inverse[i]
                   : kind == OV_DEPTH_RAY   ? inverse[i] * ray
                                            : inverse[i] / ray;
    }
    counts[is_straight(inverse) + 2 * is_straight(other)]++;
}

void ov_views_straightness(double *as_they_are, double *converted, const GArray *views, OvDepthKind kind)
{
    enum { LINES_ACROSS = 24, REACH_ACROSS = 7 };
    static const int DIRECTIONS[][2] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};
    size_t counts[4] = {0};

    for (guint i = 0; i < views->len; i++) {
        const OvDepthView *view = &g_array_index(views, OvDepthView, i);
        const int side = MAX(view->camera.width, view->camera.height), stride = MAX(side / LINES_ACROSS, 1),
                  reach = side / REACH_ACROSS;

        for (int v = reach; v < view->camera.height - reach; v += stride)
            for (int u = reach; u < view->camera.width - reach; u += stride)
                for (size_t d = 0; d < G_N_ELEMENTS(DIRECTIONS); d++)
                    count_line(counts, view, (int[]){u, v},
                               (int[]){reach * DIRECTIONS[d][0], reach * DIRECTIONS[d][1]}, kind);
    }

    const double lines = (double)MAX(counts[0] + counts[1] + counts[2] + counts[3], 1);

    *as_they_are = (double)counts[1] / lines;
    *converted = (double)counts[2] / lines;
}
