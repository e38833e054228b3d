#include "stages/import/agreement.h"

#include "base/random.h"
#include "geom/quantile.h"
#include "geom/sets.h"
#include "geom/voxel.h"
#include "stages/import/jumps.h"

#define ADVICE OV_IF_FRAMES_DISAGREE " (unchecked: frames imports it as it is)"

enum { POINTS_ACROSS = 20, ALL_PAIRS_UP_TO = 32, NEXT_VIEWS = 3, PLACES_ACROSS = 4, VIEWS_OF_A_PLACE = 32 };

/* Two readings of one surface differ by less than this share. */
static const float SAME_SURFACE = 0.03F, FAR_OFF = 0.15F;
/* Poses are no better than this, which matters close up. */
static const double SLACK_M = 0.03;
/* Views that look into the same cube of this side may overlap. */
static const float PLACE_M = 1.5F;
/* A pair with this agreeing share confirms. A run is dropped with so many conflicts for each agreeing point.
 */
static const double GOOD_PAIR = 0.9, RUN_CONFLICTS = 0.25;
/* A view is dropped if it has more conflicting than agreeing points, or if the first share of the points is
 * far off in over the second share of its pairs. */
static const double FAR_OFF_PAIR = 0.4, MAX_BAD_PAIRS = 0.25;
/* Among a few views, one with a middling pose weighs much. */
enum { FEW_VIEWS = 5 };
static const double MIN_AGREEING_OF_FEW = 0.7;
/* Frames that never overlap and are usually this far apart are no scan of a room. */
static const double APART_M = 10;

/* ---- Two views ---- */

static inline void judge_point(OvAgreement *sum, const OvDepthView *view, const float point[3], float slack)
{
    const float inverse = 1 / point[2];
    const float u = view->camera.fx * point[0] * inverse + view->camera.cx,
                v = view->camera.fy * point[1] * inverse + view->camera.cy;

    if (!(point[2] >= 1 && u >= 0 && v >= 0 && u < (float)view->camera.width - 1 &&
          v < (float)view->camera.height - 1))
        return;

    const int left = (int)u, top = (int)v;
    const float across = u - (float)left, down = v - (float)top;
    const float seen[4] = {ov_view_inverse(view, left, top), ov_view_inverse(view, left + 1, top),
                           ov_view_inverse(view, left, top + 1), ov_view_inverse(view, left + 1, top + 1)};
    const float nearest = MAX(MAX(seen[0], seen[1]), MAX(seen[2], seen[3])),
                at_pixel = seen[(across > 0.5F) + 2 * (down > 0.5F)];
    /* Exact on a plane, however slanted; the nearest pixel serves beside an edge or a hole. */
    const float between = (1 - down) * (seen[0] + across * (seen[1] - seen[0])) +
                          down * (seen[2] + across * (seen[3] - seen[2]));
    const float error = MIN(fabsf(between * point[2] - 1), fabsf(at_pixel * point[2] - 1)) / SAME_SURFACE;

    if (error < 1) {
        sum->agreeing++;
        sum->closeness += 1 - error * error;
    } else if (at_pixel && point[2] * nearest < 1 - 2 * SAME_SURFACE && (point[2] + slack) * nearest < 1) {
        sum->conflicting++;
        sum->far_off += point[2] * nearest < 1 - FAR_OFF;
    }
}

static void judge_view(OvAgreement *sum, const OvDepthView *from, const OvDepthView *to, OvRigid to_from_from,
                       double units_per_m, double slack_m, int across)
{
    const OvCamera camera = from->camera;
    const int stride = MAX(MAX(camera.width, camera.height) / across, 1);
    float m[3][4];

    for (int i = 0; i < 3; i++) { /* from (u z, v z, z, 1), in units */
        const double *row = to_from_from.m[i];

        m[i][0] = (float)(row[0] / camera.fx);
        m[i][1] = (float)(row[1] / camera.fy);
        m[i][2] = (float)row[2] - m[i][0] * camera.cx - m[i][1] * camera.cy;
        m[i][3] = (float)CLAMP(row[3] * units_per_m, -1e12, 1e12);
    }
    for (int v = stride / 2; v < camera.height; v += stride) {
        for (int u = stride / 2; u < camera.width; u += stride) {
            const uint16_t z = from->units[v * camera.width + u];
            float point[3];

            for (int i = 0; i < 3; i++)
                point[i] = (m[i][0] * (float)u + m[i][1] * (float)v + m[i][2]) * (float)z + m[i][3];
            if (z && z != UINT16_MAX)
                judge_point(sum, to, point, (float)(slack_m * units_per_m));
        }
    }
}

OvAgreement ov_compare_views(const OvDepthView *a, const OvDepthView *b, double units_per_m, double slack_m,
                             int across)
{
    const OvRigid b_from_world = ov_rigid_inverse(&b->pose),
                  b_from_a = ov_rigid_compose(&b_from_world, &a->pose);
    OvAgreement sum = {0};

    judge_view(&sum, a, b, b_from_a, units_per_m, slack_m, across);
    judge_view(&sum, b, a, ov_rigid_inverse(&b_from_a), units_per_m, slack_m, across);
    return sum;
}

/* ---- Which views to compare ---- */

typedef struct {
    guint a, b; /* a < b */
    OvAgreement agreement;
} Pair;

static void add_pair(GArray *pairs, guint first_of_b, guint a, guint b)
{
    for (guint i = first_of_b; i < pairs->len; i++)
        if (g_array_index(pairs, Pair, i).a == a)
            return;
    if (a != b)
        g_array_append_vals(pairs, &(Pair){.a = a, b}, 1);
}

/* A sample of the views that have looked into a cube. */
typedef struct {
    guint count, views[VIEWS_OF_A_PLACE];
} Place;

static Place *place_of(OvVoxels *cubes, GArray *places, const float point[3])
{
    const guint cube = (guint)ov_voxels_add(cubes, ov_voxel_key(point, 1 / PLACE_M));

    return &g_array_index(g_array_set_size(places, (guint)cubes->count), Place, cube);
}

/* Each view meets those just before it, and others that look where it does: at its surfaces, or half way. */
static GArray *choose_pairs(const GArray *views, double units_per_m)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    g_autoptr(OvVoxels) cubes = ov_voxels_new(0);
    g_autoptr(GArray) places = g_array_new(FALSE, TRUE, sizeof(Place));
    OvRandom random = ov_random(0, "pairs", 0);

    for (guint b = 0; b < views->len; b++) {
        const OvDepthView *view = &g_array_index(views, OvDepthView, b);
        const guint first = pairs->len;

        for (guint back = 1; back <= b && (back <= NEXT_VIEWS || views->len <= ALL_PAIRS_UP_TO); back++)
            add_pair(pairs, first, b - back, b);
        for (int k = 0; k < 2 * PLACES_ACROSS * PLACES_ACROSS && views->len > ALL_PAIRS_UP_TO; k++) {
            const int u = (2 * (k / 2 % PLACES_ACROSS) + 1) * view->camera.width / (2 * PLACES_ACROSS);
            const int v = (2 * (k / 2 / PLACES_ACROSS) + 1) * view->camera.height / (2 * PLACES_ACROSS);
            const float inverse = ov_view_inverse(view, u, v) * (float)units_per_m * (float)(1 + k % 2);
            float point[3];

            ov_camera_unproject(point, &view->camera, (float)u, (float)v, inverse ? 1 / inverse : 0);
            ov_rigid_apply(point, &view->pose, point);

            Place *place = place_of(cubes, places, point);
            const size_t slot =
                place->count < VIEWS_OF_A_PLACE ? place->count : ov_random_below(&random, place->count + 1);

            if (place->count)
                add_pair(pairs, first,
                         place->views[ov_random_below(&random, MIN(place->count, VIEWS_OF_A_PLACE))], b);
            if (slot < VIEWS_OF_A_PLACE)
                place->views[slot] = b;
            place->count++;
        }
    }
    return pairs;
}

/* ---- Which views to drop ---- */

static gboolean overlaps(const Pair *pair)
{
    return pair->agreement.agreeing + pair->agreement.conflicting >= OV_AGREEMENT_POINTS;
}

static gboolean confirms(const Pair *pair)
{
    return overlaps(pair) && ov_agreeing_share(pair->agreement) > GOOD_PAIR;
}

/* How a run of views fares against all others. */
typedef struct {
    OvAgreement sum;
    double size, n_pairs, n_far_off;
    gboolean spared;
} Record;

/* Over 1 is too bad. What is added below the lines lets many contradictions outweigh a single one. */
static double badness(const Record *record)
{
    if (record->size > 1)
        return record->sum.conflicting /
               (RUN_CONFLICTS * record->sum.agreeing + OV_AGREEMENT_POINTS + record->size);
    return MAX(record->n_far_off / (record->n_pairs + 1) / MAX_BAD_PAIRS,
               record->sum.conflicting / (record->sum.agreeing + OV_AGREEMENT_POINTS));
}

/* One round, over the runs that `run` numbers. Of two that contradict each other, only the worse can go. */
static gboolean drop_worst(gboolean *keep, const int32_t *run, size_t n, const Pair *pairs, size_t n_pairs)
{
    g_autofree Record *records = g_new0(Record, n);
    gboolean any = FALSE;

    for (size_t i = 0; i < n; i++)
        records[run[i]].size++;
    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++) {
        for (int k = 0;
             k < 2 && keep[pair->a] && keep[pair->b] && run[pair->a] != run[pair->b] && overlaps(pair); k++) {
            Record *record = &records[run[k ? pair->b : pair->a]];

            if (record->size >
                2 * records[run[k ? pair->a : pair->b]].size) /* a few frames do not outvote many */
                continue;
            record->n_far_off += pair->agreement.far_off >
                                 FAR_OFF_PAIR * (pair->agreement.agreeing + pair->agreement.conflicting);
            record->n_pairs++;
            ov_agreement_add(&record->sum, pair->agreement);
        }
    }
    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++) {
        Record *a = &records[run[pair->a]], *b = &records[run[pair->b]];

        if (keep[pair->a] && keep[pair->b] && a != b && overlaps(pair) && !confirms(pair)) {
            /* Between two that are both too bad, the longer stays. */
            const gboolean by_size = a->size != b->size && MIN(badness(a), badness(b)) > 1;

            ((by_size ? a->size < b->size : badness(a) > badness(b)) ? b : a)->spared = TRUE;
        }
    }
    for (size_t i = 0; i < n; i++) {
        if (keep[i] && badness(&records[run[i]]) > 1 && !records[run[i]].spared) {
            keep[i] = FALSE;
            any = TRUE;
        }
    }
    return any;
}

/* When a tracker jumps, its frames still agree with each other, and only some of them meet the rest. So whole
 * stretches are judged first, by how often they disagree; then runs of frames that each confirm the one
 * before, by how badly; and then single frames. */
static void drop_contradicting(gboolean *keep, size_t n, const Pair *pairs, size_t n_pairs)
{
    g_autofree int32_t *runs = ov_sets_new(n), *singles = ov_sets_new(n);
    g_autoptr(GArray) overlapping = g_array_new(FALSE, FALSE, sizeof(OvOverlap));

    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++)
        if (overlaps(pair))
            g_array_append_vals(overlapping, &(OvOverlap){pair->a, pair->b, !confirms(pair)}, 1);
    ov_drop_displaced(keep, (guint)n, overlapping);
    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++)
        if (pair->a + 1 == pair->b && confirms(pair))
            ov_sets_join(runs, (int32_t)pair->a, (int32_t)pair->b);
    ov_sets_number(runs, n);
    while (drop_worst(keep, runs, n, pairs, n_pairs))
        ;
    while (drop_worst(keep, singles, n, pairs, n_pairs))
        ;
}

static double distance_between(const OvDepthView *a, const OvDepthView *b)
{
    const double(*p)[4] = a->pose.m, (*q)[4] = b->pose.m;

    return ov_length((OvVector){p[0][3] - q[0][3], p[1][3] - q[1][3], p[2][3] - q[2][3]});
}

static double usual_step_m(const GArray *views)
{
    const OvDepthView *view = (const OvDepthView *)views->data;
    g_autofree float *steps = g_new(float, views->len);

    for (guint i = 1; i < views->len; i++)
        steps[i - 1] = (float)distance_between(&view[i - 1], &view[i]);
    return ov_quantile(steps, views->len - 1, 0.5F);
}

gboolean ov_find_consensus(gboolean *keep, const GArray *views, double units_per_m, GError **error)
{
    g_autoptr(GArray) chosen = choose_pairs(views, units_per_m);
    const OvDepthView *view = (const OvDepthView *)views->data;
    Pair *pairs = (Pair *)chosen->data;
    OvAgreement all = {0}, kept = {0};
    guint n_dropped = 0;

#pragma omp parallel for
    for (guint i = 0; i < chosen->len; i++)
        pairs[i].agreement =
            ov_compare_views(&view[pairs[i].a], &view[pairs[i].b], units_per_m, SLACK_M, POINTS_ACROSS);
    for (guint i = 0; i < views->len; i++)
        keep[i] = TRUE;
    if (chosen->len)
        drop_contradicting(keep, views->len, pairs, chosen->len);
    for (guint i = 0; i < views->len; i++)
        n_dropped += !keep[i];
    for (guint i = 0; i < chosen->len; i++) {
        ov_agreement_add(&all, pairs[i].agreement);
        if (keep[pairs[i].a] && keep[pairs[i].b])
            ov_agreement_add(&kept, pairs[i].agreement);
    }
    if (all.agreeing + all.conflicting < OV_AGREEMENT_POINTS && views->len > 2 &&
        usual_step_m(views) > APART_M)
        return ov_fail(error,
                       "its frames do not overlap, and lie %.3g m apart; check pose_scale (units per metre) "
                       "in capture.yaml (unchecked: frames imports it as it is)",
                       usual_step_m(views));
    if (n_dropped > OV_MAX_CONTRADICTING * views->len)
        return ov_fail(
            error,
            "%u of %u frames contradict the others, and %.0f%% of the overlapping depth agrees; " ADVICE,
            n_dropped, views->len, 100 * ov_agreeing_share(all));

    const double least = views->len > FEW_VIEWS ? OV_MIN_AGREEING : MIN_AGREEING_OF_FEW;

    return kept.conflicting < OV_AGREEMENT_POINTS || ov_agreeing_share(kept) >= least ||
           ov_fail(error, "only %.0f%% of its frames' overlapping depth agrees, where %.0f%% must; " ADVICE,
                   100 * ov_agreeing_share(kept), 100 * least);
}
