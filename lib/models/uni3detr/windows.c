#include "models/uni3detr/windows.h"

#include "base/random.h"

#include <math.h>

/* As shares of the range. With 6.4 m, neighbours overlap by 2.4 m or more, so each box that a window keeps
 * has about a metre of context on every side. */
#define OVERLAP 0.375
#define SHARED 0.03 /* neighbours both keep boxes this far past their border, so that none is lost */
#define JITTER 0.4F /* how far from a window's middle the object that it was chosen for may lie */

enum { STRAY_POINTS = 10 }; /* a window with fewer points is skipped */

/* The windows along one axis: `count` of them, `step` apart. */
typedef struct {
    double first, step, range;
    gint32 count;
} Row;

static Row row_over(const OvExample *example, int axis, double range)
{
    float low = example->n_points ? example->xyz[0][axis] : 0, high = low;
    for (int i = 0; i < example->n_points; i++) {
        low = MIN(low, example->xyz[i][axis]);
        high = MAX(high, example->xyz[i][axis]);
    }
    const double margin = 1e-3; /* so that the outermost points are inside */
    const double spare = (double)high - low + 2 * margin - range;
    if (spare <= 0)
        return (Row){.first = low - margin + spare / 2, .step = range, .range = range, .count = 1};
    const double steps = MIN(ceil(spare / (range * (1 - OVERLAP))), G_MAXINT32 - 1);
    return (Row){.first = low - margin, .step = spare / steps, .range = range, .count = (gint32)steps + 1};
}

/* The window whose middle is nearest. */
static gint32 nearest(const Row *row, float value)
{
    const double place = (value - row->first - row->range / 2) / row->step + 0.5;
    return (gint32)CLAMP(place, 0, row->count - 1);
}

static OvUniWindow window_at(const OvExample *example, int scene, const Row rows[2], const gint32 place[2])
{
    OvUniWindow window = {.scene = scene, .low[2] = example->floor_z + OV_UNI_BOTTOM};
    for (int a = 0; a < 2; a++) {
        const Row *row = &rows[a];
        const double low = row->first + place[a] * row->step;
        const double middle = low + row->range / 2, reach = row->step / 2 + SHARED * row->range;
        window.low[a] = (float)low;
        window.own_low[a] = place[a] == 0 ? -INFINITY : (float)(middle - reach);
        window.own_high[a] = place[a] == row->count - 1 ? INFINITY : (float)(middle + reach);
    }
    return window;
}

OvUniWindow ov_uni_window_to_learn(const OvExample *example, int scene, const float range[3])
{
    const Row rows[2] = {row_over(example, 0, range[0]), row_over(example, 1, range[1])};
    OvUniWindow window = window_at(example, scene, rows, (gint32[]){0, 0});
    if (rows[0].count == 1 && rows[1].count == 1)
        return window;

    OvRandom random = ov_random(example->key, "window", 0);
    float anchor[2];
    if (example->n_objects > 0) {
        const OvBox *box = &example->objects[ov_random_below(&random, (size_t)example->n_objects)].box;
        anchor[0] = box->x, anchor[1] = box->y;
    } else {
        const float *point = example->xyz[ov_random_below(&random, (size_t)example->n_points)];
        anchor[0] = point[0], anchor[1] = point[1];
    }
    for (int a = 0; a < 2; a++) {
        const double low = anchor[a] - range[a] * (0.5F + ov_random_between(&random, -JITTER, JITTER));
        window.low[a] = (float)CLAMP(low, rows[a].first, rows[a].first + (rows[a].count - 1) * rows[a].step);
    }
    return window;
}

static gint compare_places(gconstpointer a, gconstpointer b)
{
    const gint64 first = *(const gint64 *)a, second = *(const gint64 *)b;
    return (first > second) - (first < second);
}

void ov_uni_windows_to_cover(GArray *windows, const OvExample *example, int scene, const float range[3])
{
    const Row rows[2] = {row_over(example, 0, range[0]), row_over(example, 1, range[1])};
    const guint before = windows->len;

    /* Only places that hold points are counted, so a far outlier costs nothing. Each entry is a place and its
     * number of points. */
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    gint64 *entry = NULL;
    for (int i = 0; (rows[0].count > 1 || rows[1].count > 1) && i < example->n_points; i++) {
        const gint64 place = (gint64)nearest(&rows[1], example->xyz[i][1]) * rows[0].count +
                             nearest(&rows[0], example->xyz[i][0]);
        if (!entry || entry[0] != place)
            entry = g_hash_table_lookup(places, &place);
        if (!entry) {
            entry = g_memdup2((gint64[]){place, 0}, 2 * sizeof(gint64));
            g_hash_table_add(places, entry);
        }
        entry[1]++;
    }

    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(places), compare_places);
    for (const GList *item = sorted; item; item = item->next) {
        entry = item->data;
        const gint32 place[2] = {(gint32)(entry[0] % rows[0].count), (gint32)(entry[0] / rows[0].count)};
        const OvUniWindow window = window_at(example, scene, rows, place);
        if (entry[1] >= STRAY_POINTS)
            g_array_append_val(windows, window);
    }
    if (windows->len == before) {
        const OvUniWindow window = window_at(example, scene, rows, (gint32[]){0, 0});
        g_array_append_val(windows, window);
    }
}
