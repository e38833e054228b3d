#include "store/frame_check.h"

#include "geom/nms.h"
#include "geom/quantile.h"

#include <math.h>

enum {
    MAX_SCENES = 24,
    MAX_BOXES = 50,
    MAX_POINTS = 60000,
    MAX_THINNING = 8,
    MAX_VOTERS = 300,
    MIN_LEAD = 5
};
enum { CELLS = 8, LOW_LAYERS = 3, MIN_CELL_CHANGE = 8 };

#define MAX_USUAL_SIDE_M 20.0f
#define CLEAR_RATIO 1.15
#define SURFACE_MARGIN_M 0.02f

gboolean ov_boxes_check_yaws(const OvBoxes *boxes, GError **error)
{
    size_t beyond = 0;
    float largest = 0;

    for (size_t row = 0; row < boxes->n; row++) {
        beyond += fabsf(boxes->box[row].yaw) > OV_MAX_YAW;
        largest = fmaxf(largest, fabsf(boxes->box[row].yaw));
    }
    return !beyond ||
           ov_fail(error, "expected yaw in radians, found %zu of %zu beyond 3 pi, up to %g, as in degrees",
                   beyond, boxes->n, largest);
}

gboolean ov_boxes_check_sizes(const OvBoxes *boxes, GError **error)
{
    g_autofree float *longest = g_new(float, boxes->n);

    for (size_t row = 0; row < boxes->n; row++)
        longest[row] = fmaxf(fmaxf(boxes->box[row].l, boxes->box[row].w), boxes->box[row].h);

    const float median = boxes->n ? ov_quantile(longest, boxes->n, 0.5f) : 0;

    return median <= MAX_USUAL_SIDE_M ||
           ov_fail(error, "expected sizes in metres, found a median longest side of %g, as in cm or mm",
                   median);
}

/* ---- Other readings of the same numbers ---- */

static const struct {
    const char *meaning, *remedy;
} READINGS[OV_BOX_READINGS] = {
    {"their place is the bottom's, not the centre's", "call the vertical column z_bottom (or y_bottom)"},
    {"yaw is clockwise", "call that column yaw_cw"},
    {"l and w are swapped", "swap those two names in the header"},
    {"w and h are swapped", "swap those two names in the header"},
    {"yaw is in degrees", "call that column yaw_deg"}};

static OvBox read_otherwise(OvBox b, size_t reading)
{
    const OvBox readings[OV_BOX_READINGS] = {{b.x, b.y, b.z + b.h / 2, b.l, b.w, b.h, b.yaw},
                                             {b.x, b.y, b.z, b.l, b.w, b.h, -b.yaw},
                                             {b.x, b.y, b.z, b.w, b.l, b.h, b.yaw},
                                             {b.x, b.y, b.z, b.l, b.h, b.w, b.yaw},
                                             {b.x, b.y, b.z, b.l, b.w, b.h, b.yaw * (float)(G_PI / 180)}};

    return readings[reading];
}

/* How well the box is filled: of its CELLS^3 cells, the occupied ones, but at most half of a layer. A floor
 * or a table's top that cuts through it then counts for little. The lowest layer is left out.
 * `low` gets the occupied cells of the lowest layers, that one included. */
static int count_filled(int *low, const OvBox *box, const float *xyz, size_t n)
{
    const float c = cosf(box->yaw), s = sinf(box->yaw), size[] = {box->l, box->w, box->h};
    uint64_t layers[CELLS] = {0};
    int filled = 0;

    *low = 0;
    for (const float *p = xyz; p < xyz + 3 * n; p += 3) {
        const float dx = p[0] - box->x, dy = p[1] - box->y;
        const float local[] = {c * dx + s * dy, c * dy - s * dx, p[2] - box->z};
        int cell[3], k = 0;

        for (; k < 3 && fabsf(local[k]) <= size[k] / 2 + SURFACE_MARGIN_M; k++)
            cell[k] = (int)CLAMP((local[k] / size[k] + 0.5f) * CELLS, 0, CELLS - 1);
        if (k == 3)
            layers[cell[2]] |= (uint64_t)1 << (cell[0] * CELLS + cell[1]);
    }
    for (int layer = 1; layer < CELLS; layer++)
        filled += MIN(__builtin_popcountll(layers[layer]), CELLS * CELLS / 2);
    for (int layer = 0; layer < LOW_LAYERS; layer++)
        *low += __builtin_popcountll(layers[layer]);
    return filled;
}

static bool is_clearly_more(int a, int b)
{
    return a >= b + MIN_CELL_CHANGE && a >= CLEAR_RATIO * b;
}

void ov_box_votes_add(OvBoxVotes *votes, const OvBox *boxes, size_t n, const OvPoints *points)
{
    g_autofree float *near = votes->tried < MAX_VOTERS ? g_new(float, 3 * points->n) : NULL;

    for (const OvBox *box = boxes; near && box < boxes + MIN(n, MAX_BOXES) && votes->tried < MAX_VOTERS;
         box++) {
        const float reach = fmaxf(fmaxf(box->l, box->w), box->h);
        const size_t n_near = ov_box_select_points(near, box, *points->xyz, points->n, reach);
        int low, other_low;
        const int given = count_filled(&low, box, near, n_near);

        votes->tried++;
        for (size_t r = 0; r < OV_BOX_READINGS; r++) {
            const OvBox other = read_otherwise(*box, r);
            const int filled = count_filled(&other_low, &other, near, n_near);

            /* A bed's box gains too from being raised, but it has not sunk to where nothing is seen. */
            votes->better[r] += is_clearly_more(filled, given) && (other.z == box->z || 4 * low <= other_low);
            votes->worse[r] += is_clearly_more(given, filled);
        }
    }
}

/* The boxes in favour, less twice those against. */
static long lead_of(const OvBoxVotes *votes, size_t reading)
{
    return (long)votes->better[reading] - 2 * (long)votes->worse[reading];
}

gboolean ov_box_votes_check(const OvBoxVotes *votes, const char *path, GError **error)
{
    size_t best = 0;

    for (size_t r = 1; r < OV_BOX_READINGS; r++)
        best = lead_of(votes, r) > lead_of(votes, best) ? r : best;
    return lead_of(votes, best) < MAX(MIN_LEAD, (long)votes->tried / 10) ||
           ov_fail(error,
                   "%s: %zu of %zu boxes fit their points better, and %zu worse, if %s; if so, in CSV %s",
                   path, votes->better[best], votes->tried, votes->worse[best], READINGS[best].meaning,
                   READINGS[best].remedy);
}

/* ---- Against a scenes file ---- */

typedef struct {
    size_t tried, holding;
    OvBoxVotes votes;
} Tally;

static gboolean count_scene(Tally *tally, const OvBoxes *boxes, size_t s, OvScenes *scenes, GError **error)
{
    const size_t first = boxes->offsets[s], count = boxes->offsets[s + 1] - first;
    const int index = ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]);
    g_autoptr(OvScene) scene = ov_scenes_get(scenes, (size_t)index, error);
    /* A building keeps enough points for its small boxes to hold some. */
    g_autoptr(OvPoints) points =
        scene ? ov_scene_points(scene, MAX(MAX_POINTS, scene->n_stored_points / MAX_THINNING), FALSE, error)
              : NULL;
    g_autofree int32_t *order = g_new(int32_t, count);
    OvBox best[MAX_BOXES];

    if (!points)
        return FALSE;

    const size_t n = points->n ? MIN(count, MAX_BOXES) : 0;

    ov_rank_scores(boxes->score + first, count, order);
    for (size_t i = 0; i < n; i++)
        best[i] = boxes->box[first + (size_t)order[i]];
    tally->tried += n;
    tally->holding += n ? ov_boxes_with_points(best, n, *points->xyz, points->n) : 0;
    ov_box_votes_add(&tally->votes, best, n, points);
    return TRUE;
}

gboolean ov_boxes_check_frame(const OvBoxes *boxes, const char *path, OvScenes *scenes, GError **error)
{
    g_autofree size_t *shared = g_new(size_t, boxes->scenes->n);
    size_t count = 0;
    Tally tally = {0};

    for (size_t s = 0; s < boxes->scenes->n; s++)
        if (boxes->offsets[s + 1] > boxes->offsets[s] &&
            ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]) >= 0)
            shared[count++] = s;
    for (size_t i = 0; i < count; i += (count - 1) / MAX_SCENES + 1)
        if (!count_scene(&tally, boxes, shared[i], scenes, error))
            return FALSE;
    if (2 * tally.holding < tally.tried)
        return ov_fail(
            error,
            "%s: %zu of the %zu boxes tried hold no point of %s, so they are in another frame of "
            "reference or unit; if they are in the capture's own, box-cat --from-source moves them",
            path, tally.tried - tally.holding, tally.tried, ov_scenes_path(scenes));
    return ov_box_votes_check(&tally.votes, path, error);
}
