/* Colour lines up with depth if it changes sharply where one surface hides another. */
#include "geom/quantile.h"
#include "stages/import/captures/check.h"

enum { MAX_FRAMES = 12, SIDE = 128, MIN_EDGES = 300 };
/* In cells of the grid, whose longer side is SIDE: a shift that still counts as lined up, and the largest
 * tried. */
enum { TOLERATED = 2, FARTHEST = 16, SHIFT_STEP = 2, SHIFTS_ACROSS = 2 * FARTHEST / SHIFT_STEP + 1 };

static const float ZOOMS[] = {0.6F,  0.66F, 0.72F, 0.78F, 0.84F, 0.89F,
                              1.12F, 1.19F, 1.28F, 1.39F, 1.52F, 1.67F};
/* Contrast at the depth's edges, over that elsewhere. Under the first nothing lines up. Another placing of
 * the colour must exceed 1 by the second, and by the third times as much as the capture's own. */
static const double MIN_LIFT = 1.12, CLEAR_EXCESS = 0.25, BETTER = 1.5;
/* In a picture, unlike noise or a smooth fill, the median cell has under this share of the mean contrast. */
static const double PICTURE_MEDIAN = 0.7;

typedef struct {
    float x, y; /* in cells, from the middle of the colour image */
    int axis;   /* along which the depth steps */
} Edge;

typedef struct {
    int width, height;
    float (*contrast)[2]; /* (height, width), along x and y, from 0 to 1 */
    GArray *edges;
} Frame;

typedef struct {
    float zoom[2], shift[2]; /* a negative zoom mirrors */
} Placing;

static void clear_frame(void *frame)
{
    g_free(((Frame *)frame)->contrast);
    g_array_unref(((Frame *)frame)->edges);
}

/* The mean colour of each cell. */
static float (*shrink(const OvImage *image, int width, int height))[4]
{
    float(*cells)[4] = g_malloc0_n((size_t)width * (size_t)height, sizeof *cells);
    const uint8_t *rgb = image->rgb;

    for (int v = 0; v < image->height; v++) {
        for (int u = 0; u < image->width; u++, rgb += 3) {
            float *cell = cells[v * height / image->height * width + u * width / image->width];

            for (int k = 0; k < 3; k++)
                cell[k] += (float)rgb[k];
            cell[3]++;
        }
    }
    for (int i = 0; i < width * height; i++)
        for (int k = 0; k < 3; k++)
            cells[i][k] /= MAX(cells[i][3], 1);
    return cells;
}

/* Returns whether the image is a picture of something. */
static gboolean measure_contrast(Frame *frame, const OvImage *image)
{
    const int side = MAX(image->width, image->height), cells_across = MIN(side, SIDE);
    const int width = frame->width = MAX(image->width * cells_across / side, 1),
              height = frame->height = MAX(image->height * cells_across / side, 1), n = width * height;
    g_autofree float(*cells)[4] = shrink(image, width, height);
    g_autofree float *both = g_new0(float, n);
    float mean = 0;

    frame->contrast = g_malloc0_n((size_t)n, sizeof *frame->contrast);
    for (int i = width; i < n - width; i++) {
        for (int k = 0; k < 3 && i % width && (i + 1) % width; k++) {
            frame->contrast[i][0] += fabsf(cells[i + 1][k] - cells[i - 1][k]);
            frame->contrast[i][1] += fabsf(cells[i + width][k] - cells[i - width][k]);
        }
        both[i] = (frame->contrast[i][0] + frame->contrast[i][1]) / 2;
        mean += both[i] / (float)n;
    }
    for (int i = 0; i < n; i++)
        for (int k = 0; k < 2 && mean > 0; k++)
            frame->contrast[i][k] /= frame->contrast[i][k] + 2 * mean;
    return ov_quantile(both, (size_t)n, 0.5F) < PICTURE_MEDIAN * mean;
}

static void place_edges(Frame *frame, const OvDepthView *view, const OvFrame *cameras, double units_per_m)
{
    const OvDepthView small = ov_view_shrunk(view, SIDE);
    g_autoptr(GArray) edges = ov_view_edges(&small);

    for (guint i = 0; i < edges->len; i++) {
        const OvDepthEdge *edge = &g_array_index(edges, OvDepthEdge, i);
        float point[3], uv[2];

        ov_camera_unproject(point, &small.camera, (float)edge->u, (float)edge->v,
                            (float)(edge->near_units / units_per_m));
        ov_rigid_apply(point, &cameras->color_from_depth, point);
        if (point[2] <= 0)
            continue;
        ov_camera_project(uv, &cameras->color, point);
        g_array_append_vals(
            frame->edges,
            &(Edge){((uv[0] + 0.5F) / (float)cameras->color.width - 0.5F) * (float)frame->width,
                    ((uv[1] + 0.5F) / (float)cameras->color.height - 0.5F) * (float)frame->height,
                    edge->dv != 0},
            1);
    }
    g_free(small.units);
}

static gboolean add_frame(GArray *frames, OvShot *shot, const OvDepthView *view, double units_per_m,
                          GError **error)
{
    if (!ov_shot_load_color(shot, error))
        return FALSE;

    g_autoptr(OvImage) image = ov_image_decode_reduced(shot->color, SIDE, SIDE, error);
    Frame frame = {.edges = g_array_new(FALSE, FALSE, sizeof(Edge))};

    ov_shot_unload(shot);
    if (image && measure_contrast(&frame, image))
        place_edges(&frame, view, &shot->frame, units_per_m);
    g_array_append_val(frames, frame);
    return image || ov_shot_fail_in(error, shot, &shot->color_at);
}

/* The mean contrast at the edges that fall in the image; 0 if most do not. */
static float contrast_at_edges(const GArray *frames, Placing placing)
{
    double sum = 0, inside = 0, all = 0;

    for (guint f = 0; f < frames->len; f++) {
        const Frame *frame = &g_array_index(frames, Frame, f);

        all += frame->edges->len;
        for (guint i = 0; i < frame->edges->len; i++) {
            const Edge *edge = &g_array_index(frame->edges, Edge, i);
            const float u = edge->x * placing.zoom[0] + placing.shift[0] + (float)frame->width / 2,
                        v = edge->y * placing.zoom[1] + placing.shift[1] + (float)frame->height / 2;

            if (u >= 1 && v >= 1 && u < (float)frame->width - 1 && v < (float)frame->height - 1) {
                sum += frame->contrast[(int)v * frame->width + (int)u][edge->axis];
                inside++;
            }
        }
    }
    return 4 * inside > all ? (float)(sum / inside) : 0;
}

/* The best of the small shifts around a placing. */
static float contrast_near(const GArray *frames, float zoom_x, float zoom_y)
{
    float best = 0;

    for (int y = -TOLERATED; y <= TOLERATED; y++)
        for (int x = -TOLERATED; x <= TOLERATED; x++)
            best = fmaxf(best, contrast_at_edges(frames, (Placing){{zoom_x, zoom_y}, {(float)x, (float)y}}));
    return best;
}

typedef struct {
    float contrast;
    char how[64];
} Alternative;

static gboolean is_better(Alternative *best, float contrast)
{
    const float before = best->contrast;

    best->contrast = MAX(before, contrast);
    return contrast > before;
}

/* Returns the contrast that edges meet by chance: the median over the shifts. */
static float try_placings(Alternative *best, const GArray *frames)
{
    static const char *const MIRRORED[] = {"mirrored left to right", "flipped top to bottom",
                                           "turned by 180 degrees"};
    const float cell_percent =
        100.0F / (float)MAX(g_array_index(frames, Frame, 0).width, g_array_index(frames, Frame, 0).height);
    float shifted[SHIFTS_ACROSS * SHIFTS_ACROSS];

    for (int i = 0; i < SHIFTS_ACROSS * SHIFTS_ACROSS; i++) {
        const int column = i % SHIFTS_ACROSS, row = i / SHIFTS_ACROSS;
        const float x = (float)(column * SHIFT_STEP - FARTHEST), y = (float)(row * SHIFT_STEP - FARTHEST);

        shifted[i] = contrast_at_edges(frames, (Placing){{1, 1}, {x, y}});
        if (is_better(best, shifted[i]))
            g_snprintf(best->how, sizeof best->how, "shifted by %.0f%% and %.0f%% of its longer side",
                       -x * cell_percent + 0, -y * cell_percent + 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ZOOMS); i++)
        if (is_better(best, contrast_near(frames, ZOOMS[i], ZOOMS[i])))
            g_snprintf(best->how, sizeof best->how, "taken at %.2f times the focal length", ZOOMS[i]);
    for (int i = 1; i < 4; i++)
        if (is_better(best, contrast_near(frames, i % 2 ? -1 : 1, i / 2 ? -1 : 1)))
            g_strlcpy(best->how, MIRRORED[i - 1], sizeof best->how);
    return ov_quantile(shifted, G_N_ELEMENTS(shifted), 0.5F);
}

/* Some of the sample's views, each with the colour of the frame `offset` after its own. */
static GArray *gather_frames(guint *n_edges, const OvSample *sample, OvScan *scan, int offset,
                             double units_per_m, GError **error)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    guint n_colored = 0;

    *n_edges = 0;
    g_array_set_clear_func(frames, clear_frame);
    for (guint i = 0; i < sample->shots->len; i++)
        n_colored += ov_scan_shot(scan, g_array_index(sample->shots, guint, i))->color_at.file != NULL;
    for (guint i = 0, seen = 0; i < sample->shots->len; i++) {
        const guint own = g_array_index(sample->shots, guint, i), other = own + (guint)offset;

        if (!ov_scan_shot(scan, own)->color_at.file || (seen++ % 2 && n_colored > MAX_FRAMES) ||
            other >= scan->shots->len || !ov_scan_shot(scan, other)->color_at.file)
            continue;
        if (!add_frame(frames, ov_scan_shot(scan, other), &g_array_index(sample->views, OvDepthView, i),
                       units_per_m, error))
            return NULL;
        *n_edges += g_array_index(frames, Frame, frames->len - 1).edges->len;
    }
    return g_steal_pointer(&frames);
}

static gboolean try_neighbours(Alternative *best, const OvSample *sample, OvScan *scan, double units_per_m,
                               GError **error)
{
    for (int offset = -1; offset <= 1; offset += 2) {
        guint n_edges;
        g_autoptr(GArray) frames = gather_frames(&n_edges, sample, scan, offset, units_per_m, error);

        if (!frames)
            return FALSE;
        if (n_edges >= MIN_EDGES && is_better(best, contrast_near(frames, 1, 1)))
            g_snprintf(best->how, sizeof best->how, "of the frame %s", offset < 0 ? "before" : "after");
    }
    return TRUE;
}

gboolean ov_check_color(const OvSample *sample, OvScan *scan, double units_per_m, GError **error)
{
    static const char ADVICE[] =
        "check that each colour image is its depth image's; if depth is not registered to colour, give "
        "depth_intrinsics and depth_to_color in capture.yaml (unchecked: color imports it as it is)";
    guint n_edges;
    g_autoptr(GArray) frames = gather_frames(&n_edges, sample, scan, 0, units_per_m, error);

    if (!frames || n_edges < MIN_EDGES)
        return frames != NULL;

    Alternative best = {0};
    const double chance = MAX(try_placings(&best, frames), 0.01F), own = contrast_near(frames, 1, 1) / chance;

    if (!try_neighbours(&best, sample, scan, units_per_m, error))
        return FALSE;

    const double other = best.contrast / chance;

    if (other - 1 > MAX(CLEAR_EXCESS, BETTER * (own - 1)))
        return ov_fail(error,
                       "its colour does not line up with its depth: contrast at the depth's edges is %.2f "
                       "times that by chance, and %.2f times with the colour %s; %s",
                       own, other, best.how, ADVICE);
    return own >= MIN_LIFT || ov_fail(error,
                                      "its colour does not line up with its depth: contrast at the depth's "
                                      "edges is %.2f times that by chance, where %.2f is the least; %s",
                                      own, MIN_LIFT, ADVICE);
}
