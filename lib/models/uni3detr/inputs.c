#include "models/uni3detr/inputs.h"

#include "base/random.h"
#include "models/uni3detr/farthest.h"
#include "nn/staging.h"

#include <math.h>

/* The most dense cells and windows in one pass at inference, which bound its memory. */
enum { PASS_CELLS = 200000, PASS_WINDOWS = 16 };

#define LOGIT_LIMIT 1e-5F

/* The points of a pass, window by window. */
typedef struct {
    int32_t *offsets; /* windows + 1 */
    float (*xyz)[3];  /* from their window's lowest corner */
    int32_t (*cell)[3];
    int32_t *source; /* among their example's points */
} Points;

static Points crop(const OvUniShape *shape, const OvExample *examples, const OvUniWindow *windows, int count)
{
    Points points = {.offsets = g_new0(int32_t, (size_t)count + 1)};
    size_t n = 0, room = 0;
    for (int w = 0; w < count; w++) {
        const OvExample *example = &examples[windows[w].scene];
        if (n + (size_t)example->n_points > room) {
            room = 2 * n + (size_t)example->n_points;
            points.xyz = g_realloc_n(points.xyz, room, sizeof *points.xyz);
            points.cell = g_realloc_n(points.cell, room, sizeof *points.cell);
            points.source = g_renew(int32_t, points.source, room);
        }
        for (int i = 0; i < example->n_points; i++) {
            if (!ov_uni_window_holds(&windows[w], shape->range, example->xyz[i]))
                continue;
            for (int a = 0; a < 3; a++) {
                const float along = example->xyz[i][a] - windows[w].low[a];
                points.xyz[n][a] = along;
                points.cell[n][a] = MIN((int32_t)(along / shape->voxel), shape->grid[0][a] - 1);
            }
            points.source[n++] = i;
        }
        points.offsets[w + 1] = (int32_t)n;
    }
    return points;
}

static void points_clear(Points *points)
{
    g_free(points->offsets);
    g_free(points->xyz);
    g_free(points->cell);
    g_free(points->source);
}

/* A voxel's features are the mean of its points': the position from the window's middle, the height over the
 * floor, and the colour. */
static void voxelise(OvUniPass *pass, const OvUniShape *shape, const OvExample *examples,
                     const OvUniWindow *windows, const Points *points)
{
    enum { HEIGHT = 3, COLOUR, COUNT = OV_UNI_FEATURES - 1 };
    g_autofree int32_t *site = g_new(int32_t, (size_t)points->offsets[pass->windows]);
    pass->sites[0] = ov_sites_new((const int32_t(*)[3])points->cell, points->offsets, pass->windows, site);
    const size_t sites = (size_t)pass->sites[0]->count;
    float(*features)[OV_UNI_FEATURES] = ov_staging_new((sites + 1) * sizeof *features);
    memset(features, 0, sites * sizeof *features);

    for (int w = 0; w < pass->windows; w++) {
        const OvExample *example = &examples[windows[w].scene];
        for (int i = points->offsets[w]; i < points->offsets[w + 1]; i++) {
            float *sums = features[site[i]];
            for (int a = 0; a < 3; a++)
                sums[a] += points->xyz[i][a] - shape->range[a] / 2;
            sums[HEIGHT] += points->xyz[i][2] + OV_UNI_BOTTOM;
            for (int c = 0; shape->colour && c < 3; c++)
                sums[COLOUR + c] += (float)example->rgb[points->source[i]][c] / 255 - 0.5F;
            sums[COUNT]++;
        }
    }
    for (size_t i = 0; i < sites; i++) {
        const float share = 1 / features[i][COUNT];
        for (int c = 0; c < COUNT; c++)
            features[i][c] *= share;
        features[i][COUNT] = 0;
    }
    pass->features = (float *)features;
}

static void link_stages(OvUniPass *pass, const OvUniShape *shape)
{
    for (int stage = 0; stage < OV_UNI_STAGES; stage++) {
        if (stage > 0) {
            const OvWindow window = ov_uni_stage_window(stage);
            pass->sites[stage] = ov_sites_reached(pass->sites[stage - 1], window, shape->grid[stage]);
            pass->into[stage] = ov_neighbours_new(pass->sites[stage - 1], pass->sites[stage], window);
        }
        pass->within[stage] = ov_neighbours_new(pass->sites[stage], pass->sites[stage], ov_window(3, 1, 1));
    }
    pass->site_of_cell = g_new(int32_t, (size_t)(pass->windows * ov_uni_volume_cells(shape)));
    ov_sites_match_grid(pass->site_of_cell, pass->sites[OV_UNI_STAGES - 1], shape->grid[OV_UNI_STAGES - 1]);
}

static int32_t *spread_index(int windows, const int32_t size[3], int stride)
{
    int32_t *index = g_new(int32_t, (size_t)(windows * size[2] * size[1] * size[0])), *next = index;
    for (int line = 0; line < windows * size[2] * size[1]; line++)
        for (int x = 0; x < size[0] / stride; x++)
            for (int within = 0; within < stride; within++)
                *next++ =
                    ((line / stride * (size[0] / stride) + x) * stride + line % stride) * stride + within;
    return index;
}

static void link_volume(OvUniPass *pass, const int32_t size[3])
{
    for (int b = 0; b < OV_UNI_BRANCHES; b++) {
        const int stride = 1 << b;
        const OvWindow flat = {{3, 3, 1}, {1, 1, 1}, {1, 1, 0}};
        const OvWindow strided = {{3, 3, 1}, {stride, stride, 1}, {1, 1, 0}};
        int32_t coarse[3];
        pass->branches[b].into = ov_neighbours_dense(pass->windows, size, strided, coarse);
        pass->branches[b].within = ov_neighbours_dense(pass->windows, coarse, flat, NULL);
        pass->branches[b].spread = stride > 1 ? spread_index(pass->windows, size, stride) : NULL;
    }
    pass->neck = ov_neighbours_dense(pass->windows, size, ov_window(3, 1, 1), NULL);
}

static float logit(float u)
{
    return logf(MAX(u, LOGIT_LIMIT) / MAX(1 - u, LOGIT_LIMIT));
}

/* Sets a query group's reference points to a farthest-point sample of `n` points, given in the units of
 * `extent`. If there are no points, they stay at the window's centre. */
static void place_on_farthest(float *reference, int queries, const float *xyz, int n, const float extent[3])
{
    if (n == 0)
        return;
    g_autofree int32_t *chosen = g_new(int32_t, (size_t)queries);
    ov_farthest_points(chosen, (size_t)queries, xyz, (size_t)n);
    for (int q = 0; q < queries; q++)
        for (int a = 0; a < 3; a++)
            reference[3 * q + a] = logit(xyz[3 * (size_t)chosen[q] + (size_t)a] / extent[a]);
}

static void place_queries(OvUniPass *pass, const OvUniShape *shape, const Points *points, int w, guint64 key)
{
    const ptrdiff_t group = 3 * (ptrdiff_t)shape->queries;
    float *reference = pass->reference + group * pass->groups * w;
    place_on_farthest(reference + OV_UNI_FARTHEST_POINTS * group, shape->queries,
                      (const float *)points->xyz + 3 * (ptrdiff_t)points->offsets[w],
                      points->offsets[w + 1] - points->offsets[w], shape->range);

    const OvSites *sites = pass->sites[0];
    const int first = sites->offsets[w], n = sites->offsets[w + 1] - first;
    g_autofree float *middles = g_new(float, (size_t)(3 * n));
    for (int i = 0; i < n; i++)
        for (int a = 0; a < 3; a++)
            middles[3 * i + a] = (float)sites->cell[first + i][a] + 0.5F;
    const float grid[3] = {(float)shape->grid[0][0], (float)shape->grid[0][1], (float)shape->grid[0][2]};
    place_on_farthest(reference + OV_UNI_FARTHEST_VOXELS * group, shape->queries, middles, n, grid);

    OvRandom random = ov_random(key, "queries", 0);
    for (ptrdiff_t i = 0; pass->groups > OV_UNI_RANDOM && i < group; i++)
        reference[OV_UNI_RANDOM * group + i] = logit(ov_random_unit(&random));
}

static void add_pass(OvUniInputs *inputs, const OvUniShape *shape, const OvExample *examples, int first,
                     int count)
{
    const OvUniWindow *windows = &g_array_index(inputs->windows, OvUniWindow, first);
    OvUniPass *pass = g_new0(OvUniPass, (size_t)1);
    pass->windows = count;
    pass->groups = inputs->rows_per_window / shape->queries;
    pass->reference = g_new0(float, (size_t)(3 * count * inputs->rows_per_window));

    Points points = crop(shape, examples, windows, count);
    voxelise(pass, shape, examples, windows, &points);
    link_stages(pass, shape);
    link_volume(pass, shape->grid[OV_UNI_STAGES - 1]);
    for (int w = 0; w < count; w++) {
        place_queries(pass, shape, &points, w, examples[windows[w].scene].key);
        inputs->has_points[first + w] = points.offsets[w + 1] > points.offsets[w];
    }
    points_clear(&points);
    g_ptr_array_add(inputs->passes, pass);
}

static void pass_free(gpointer data)
{
    OvUniPass *pass = data;
    for (int stage = 0; stage < OV_UNI_STAGES; stage++) {
        ov_sites_free(pass->sites[stage]);
        ov_neighbours_free(pass->within[stage]);
        g_clear_pointer(&pass->into[stage], ov_neighbours_free);
    }
    for (int b = 0; b < OV_UNI_BRANCHES; b++) {
        ov_neighbours_free(pass->branches[b].into);
        ov_neighbours_free(pass->branches[b].within);
        g_free(pass->branches[b].spread);
    }
    ov_neighbours_free(pass->neck);
    ov_staging_free(pass->features);
    g_free(pass->site_of_cell);
    g_free(pass->reference);
    g_free(pass);
}

static gsize count_unseen(const OvExample *example, float height)
{
    gsize unseen = 0;
    for (int i = 0; i < example->n_points; i++) {
        const float up = example->xyz[i][2] - (example->floor_z + OV_UNI_BOTTOM);
        unseen += up < 0 || up >= height;
    }
    return unseen;
}

OvUniInputs *ov_uni_inputs_new(const OvUniShape *shape, const OvExample *examples, int scenes,
                               gboolean training)
{
    OvUniInputs *inputs = g_new0(OvUniInputs, (size_t)1);
    inputs->training = training;
    inputs->windows = g_array_new(FALSE, FALSE, sizeof(OvUniWindow));
    inputs->passes = g_ptr_array_new_with_free_func(pass_free);
    inputs->rows_per_window = shape->queries * (training ? OV_UNI_RANDOM : OV_UNI_GROUPS);
    inputs->offsets = g_new0(gint32, (size_t)scenes + 1);
    for (int s = 0; s < scenes; s++) {
        if (training) {
            const OvUniWindow window = ov_uni_window_to_learn(&examples[s], s, shape->range);
            g_array_append_val(inputs->windows, window);
        } else {
            ov_uni_windows_to_cover(inputs->windows, &examples[s], s, shape->range);
        }
        inputs->offsets[s + 1] = (gint32)inputs->windows->len * inputs->rows_per_window;
        inputs->points += (gsize)examples[s].n_points;
        inputs->points_unseen += count_unseen(&examples[s], shape->range[2]);
    }

    const int windows = (int)inputs->windows->len;
    const int at_once = training ? windows : CLAMP(PASS_CELLS / ov_uni_volume_cells(shape), 1, PASS_WINDOWS);
    inputs->has_points = g_new(gboolean, (size_t)windows);
    for (int first = 0; first < windows; first += at_once)
        add_pass(inputs, shape, examples, first, MIN(at_once, windows - first));
    return inputs;
}

void ov_uni_inputs_free(OvUniInputs *inputs)
{
    g_array_unref(inputs->windows);
    g_ptr_array_unref(inputs->passes);
    g_free(inputs->offsets);
    g_free(inputs->has_points);
    g_free(inputs);
}
