#include "formats/masks.h"

#include "geom/camera.h"

#include <math.h>

static gboolean finish(OvMask *mask, const GArray *runs)
{
    mask->n_runs = runs->len;
    mask->runs = (const uint32_t *)runs->data;
    return TRUE;
}

static gboolean start(OvMask *mask, GArray *runs, double width, double height, GError **error)
{
    if (!(fmin(width, height) >= 1 && width <= OV_CAMERA_MAX_SIDE && height <= OV_CAMERA_MAX_SIDE))
        return ov_fail(error, "expected a mask of 1 to %d pixels a side, found %gx%g", OV_CAMERA_MAX_SIDE,
                       width, height);
    *mask = (OvMask){.width = (int)width, .height = (int)height};
    g_array_set_size(runs, 0);
    return TRUE;
}

gboolean ov_mask_from_rle(OvMask *mask, GArray *runs, const double size[2], const char *text, size_t length,
                          const double *counts, size_t n_counts, GError **error)
{
    if (!start(mask, runs, size[1], size[0], error))
        return FALSE;
    if (length) {
        mask->rle = text;
        mask->rle_length = length;
        return ov_mask_decode(mask, (uint32_t *)g_array_set_size(runs, (guint)length)->data, error);
    }
    for (size_t i = 0; i < n_counts; i++) {
        if (!(counts[i] >= 0 && counts[i] <= UINT32_MAX))
            return ov_fail(error, "expected RLE counts, found a run of %g pixels", counts[i]);
        g_array_append_vals(runs, &(uint32_t){(uint32_t)counts[i]}, 1);
    }
    return finish(mask, runs);
}

/* Where an edge enters or leaves the polygon, as a position down the columns. */
typedef uint32_t Crossing;

typedef struct {
    Crossing first, end;
} Span;

static int by_position(const void *a, const void *b)
{
    return (*(const Crossing *)a > *(const Crossing *)b) - (*(const Crossing *)a < *(const Crossing *)b);
}

/* The first of `size` pixels whose centre is at or past `at`. */
static int pixel_from(double at, int size)
{
    return (int)fmin(fmax(ceil(at - 0.5), 0), size);
}

/* Appends the polygon's crossings in order, so that they pair up as spans. */
static void add_crossings(GArray *crossings, int width, int height, const double *xy, size_t n_points)
{
    guint before = crossings->len;

    for (size_t i = 0; i < n_points; i++) {
        const double *a = xy + 2 * i, *b = xy + 2 * ((i + 1) % n_points);
        int end = pixel_from(fmax(a[0], b[0]), width);

        for (int x = pixel_from(fmin(a[0], b[0]), width); x < end; x++) {
            double y = a[1] + (x + 0.5 - a[0]) * (b[1] - a[1]) / (b[0] - a[0]);
            Crossing position = (Crossing)(x * height + pixel_from(y, height));

            g_array_append_val(crossings, position);
        }
    }
    if (crossings->len > before)
        qsort(&g_array_index(crossings, Crossing, before), crossings->len - before, sizeof(Crossing),
              by_position);
}

static void fill_polygons(GArray *runs, int width, int height, const double *xy, const guint *ends,
                          size_t n_polygons)
{
    g_autoptr(GArray) crossings = g_array_new(FALSE, FALSE, sizeof(Crossing));
    uint32_t filled = 0;

    for (size_t p = 0, first = 0; p < n_polygons; first = ends[p++])
        add_crossings(crossings, width, height, xy + first, (ends[p] - first) / 2);

    Span *spans = (Span *)crossings->data;
    size_t n = crossings->len / 2;

    if (n && n_polygons > 1)
        qsort(spans, n, sizeof *spans, by_position);
    for (size_t i = 0; i < n;) {
        Span joined = spans[i];

        for (i++; i < n && spans[i].first <= joined.end; i++)
            joined.end = MAX(joined.end, spans[i].end);
        if (joined.end > joined.first) {
            g_array_append_vals(runs, (uint32_t[]){joined.first - filled, joined.end - joined.first}, 2);
            filled = joined.end;
        }
    }
    if (filled < (uint32_t)(width * height))
        g_array_append_vals(runs, &(uint32_t){(uint32_t)(width * height) - filled}, 1);
}

gboolean ov_mask_from_polygons(OvMask *mask, GArray *runs, double width, double height, const double *xy,
                               const guint *ends, size_t n_polygons, GError **error)
{
    for (size_t p = 0; p < n_polygons; p++)
        if (ends[p] % 2)
            return ov_fail(error, "expected polygons of x, y pairs, found an odd count of numbers");
    if (!start(mask, runs, width, height, error))
        return FALSE;
    fill_polygons(runs, mask->width, mask->height, xy, ends, n_polygons);
    return finish(mask, runs);
}

void ov_mask_bounds(double box[4], const OvMask *mask)
{
    const uint32_t height = (uint32_t)mask->height;
    uint32_t low[2] = {UINT32_MAX, UINT32_MAX}, high[2] = {0, 0}, at = 0;

    for (size_t i = 0; i < mask->n_runs; at += mask->runs[i++]) {
        if (i % 2 == 0 || !mask->runs[i])
            continue;

        uint32_t last = at + mask->runs[i] - 1;
        gboolean wraps = at / height != last / height;

        low[0] = MIN(low[0], at / height);
        high[0] = last / height + 1;
        low[1] = wraps ? 0 : MIN(low[1], at % height);
        high[1] = wraps ? height : MAX(high[1], last % height + 1);
    }
    for (int axis = 0; axis < 2; axis++) {
        box[axis] = high[0] ? low[axis] : 0;
        box[axis + 2] = high[axis];
    }
}
