#include "stages/import/captures/convention.h"

#include "stages/import/frame_choice.h"

#include <math.h>

enum { ANCHORS = 12, SAMPLES_ACROSS = 20, MILLIMETRES = 1000, SATURATED = UINT16_MAX };
enum { MAX_CANDIDATES = 32, MIN_AGREEING = 30 };

/* Millimetres; TUM; RealSense L515 and D405; Replica; KITTI's kind; centimetres. */
static const double SCALES[] = {MILLIMETRES, 5000, 4000, 10000, 6553.5, 256, 100};

/* An anchor's partner is the next frame that has moved this far. */
static const double PARTNER_MOTION_M = 0.4;
/* Two readings of one surface differ by less than this share. */
static const float SAME_SURFACE = 0.03F;
/* A point that floats in front of what another view sees weighs this much against one that agrees. */
static const double CONFLICT_WEIGHT = 3;
/* Another convention that scores this share of the best is not ruled out. */
static const double RIVAL_SHARE = 0.7;
/* Indoors the median reading lies in the first range. In the second, it is millimetres and nothing finer. */
static const double INDOOR_M[2] = {0.15, 15}, SURELY_MILLIMETRES[2] = {500, 3500};

typedef struct {
    OvConvention convention;
    size_t agreeing, conflicting;
} Candidate;

/* ---- Views ---- */

static void clear_view(void *view)
{
    g_free(((OvDepthView *)view)->units);
}

GArray *ov_sample_views(OvScan *scan, GError **error)
{
    size_t n = scan->shots->len;
    g_autofree gboolean *taken = g_new0(gboolean, n + 1);
    g_autoptr(GArray) views = g_array_new(FALSE, FALSE, sizeof(OvDepthView));

    g_array_set_clear_func(views, clear_view);
    for (size_t a = 0; a < ANCHORS && n; a++) {
        size_t anchor = a * n / ANCHORS, end = (a + 1) * n / ANCHORS, partner = anchor + 1;

        while (partner + 1 < end &&
               ov_motion_between(&ov_scan_shot(scan, anchor)->frame.world_from_cam,
                                 &ov_scan_shot(scan, partner)->frame.world_from_cam) < PARTNER_MOTION_M)
            partner++;
        taken[anchor] = taken[partner] = TRUE;
    }
    for (size_t i = 0; i < n; i++) {
        OvShot *shot = ov_scan_shot(scan, i);
        uint16_t *units = taken[i] ? ov_shot_load_depth(shot, error) : NULL;

        if (taken[i] && !units)
            return NULL;
        if (units)
            g_array_append_vals(views, &(OvDepthView){shot->frame.depth, shot->frame.world_from_cam, units},
                                1);
    }
    return g_steal_pointer(&views);
}

/* A grid of the view's points, in its camera's frame and the sensor's units: a GArray of float[3]. */
static GArray *sample_points(const OvDepthView *view)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(float[3]));
    int stride = MAX(view->camera.width / SAMPLES_ACROSS, 1);

    for (int v = stride / 2; v < view->camera.height; v += stride) {
        for (int u = stride / 2; u < view->camera.width; u += stride) {
            uint16_t units = view->units[v * view->camera.width + u];
            float point[3];

            ov_camera_unproject(point, &view->camera, (float)u, (float)v, units);
            if (units && units != SATURATED)
                g_array_append_vals(points, point, 1);
        }
    }
    return points;
}

/* ---- The size of the readings ---- */

typedef struct {
    double median; /* 0 without a reading */
    unsigned step; /* the greatest number that divides them all */
} Readings;

static Readings measure_readings(const GArray *views)
{
    g_autofree size_t *counts = g_new0(size_t, SATURATED + 1);
    Readings readings = {0};
    size_t total = 0, below = 0;

    for (guint i = 0; i < views->len; i++) {
        const OvDepthView *view = &g_array_index(views, OvDepthView, i);

        for (int at = 0; at < view->camera.width * view->camera.height; at += SAMPLES_ACROSS + 1)
            counts[view->units[at]]++;
    }
    for (unsigned units = 1; units < SATURATED; units++)
        total += counts[units];
    for (unsigned units = 1; units < SATURATED; units++) {
        if (2 * below < total)
            readings.median = units;
        below += counts[units];
        for (unsigned other = counts[units] ? units : 0, rest; other; other = rest) {
            rest = readings.step % other;
            readings.step = other;
        }
    }
    return readings;
}

static gboolean is_within(double value, const double range[2])
{
    return value >= range[0] && value <= range[1];
}

/* Sensors that count finer than millimetres often just multiply them, which the step shows. */
static gboolean is_millimetres(Readings readings)
{
    return is_within(readings.median, SURELY_MILLIMETRES) && readings.step == 1;
}

static gboolean check_readings(Readings readings, double units_per_m, GError **error)
{
    if (!readings.median)
        return ov_fail(error, "its depth images have no readings");
    return !units_per_m || is_within(readings.median / units_per_m, INDOOR_M) ||
           ov_fail(error,
                   "at depth_scale %g (units per metre) its median depth is %g m, which is not a room's",
                   units_per_m, readings.median / units_per_m);
}

gboolean ov_find_depth_scale(OvConvention *convention, const OvConvention *usual, const GArray *views,
                             GError **error)
{
    Readings readings = measure_readings(views);

    if (!convention->units_per_m)
        convention->units_per_m = is_millimetres(readings) && usual->units_per_m <= MILLIMETRES ? MILLIMETRES
                                  : is_millimetres(readings)                                    ? 0
                                                             : usual->units_per_m;
    return check_readings(readings, convention->units_per_m, error) &&
           (convention->units_per_m ||
            ov_fail(error,
                    "without poses the depth scale cannot be told from a median reading of %g; give "
                    "depth_scale (units per metre) in capture.yaml",
                    readings.median));
}

/* ---- Agreement between views ---- */

static void compare_views(Candidate *candidate, const GArray *points, const OvDepthView *from,
                          const OvDepthView *to)
{
    const OvCamera camera = to->camera;
    OvRigid world_from_a = ov_convention_pose(&candidate->convention, &from->pose);
    OvRigid world_from_b = ov_convention_pose(&candidate->convention, &to->pose);
    OvRigid b_from_world = ov_rigid_inverse(&world_from_b),
            b_from_a = ov_rigid_compose(&b_from_world, &world_from_a);

    for (int k = 0; k < 3; k++)
        b_from_a.m[k][3] *= candidate->convention.units_per_m;
    for (size_t i = 0; i < points->len; i++) {
        float point[3], uv[2];

        ov_rigid_apply(point, &b_from_a, (const float *)points->data + 3 * i);
        if (!(point[2] >= 1))
            continue;
        ov_camera_project(uv, &camera, point);
        if (!(uv[0] >= 0 && uv[1] >= 0 && uv[0] < (float)camera.width - 1 &&
              uv[1] < (float)camera.height - 1))
            continue;

        float seen = to->units[(int)(uv[1] + 0.5F) * camera.width + (int)(uv[0] + 0.5F)];

        /* A point behind what is seen may be hidden by it, and says nothing. */
        candidate->agreeing += fabsf(point[2] - seen) < SAME_SURFACE * seen;
        candidate->conflicting += seen < SATURATED && point[2] < (1 - 2 * SAME_SURFACE) * seen;
    }
}

static double score_of(const Candidate *candidate)
{
    return (double)candidate->agreeing - CONFLICT_WEIGHT * (double)candidate->conflicting;
}

/* What is `given` takes the place of a scale near it, so that a calibrated 1002 is no rival of 1000. */
static size_t list_candidates(Candidate *candidates, double given, Readings readings)
{
    const double near = 1.1;
    size_t n = 0;

    for (size_t s = 0; s <= G_N_ELEMENTS(SCALES); s++) {
        double scale = s ? SCALES[s - 1] : given;

        if (!scale || (s && scale < given * near && scale > given / near) ||
            !is_within(readings.median / scale, INDOOR_M))
            continue;
        for (int k = 0; k < 4; k++)
            candidates[n++] =
                (Candidate){.convention = {scale, k % 2 ? OV_WORLD_TO_CAMERA : OV_CAMERA_TO_WORLD,
                                           k / 2 ? OV_AXES_OPENGL : OV_AXES_OPENCV}};
    }
    return n;
}

static void score_candidates(Candidate *candidates, size_t n, const GArray *views)
{
    const OvDepthView *view = (const OvDepthView *)views->data;

    for (guint a = 0; a < views->len; a++) {
        g_autoptr(GArray) points = sample_points(&view[a]);

#pragma omp parallel for
        for (size_t c = 0; c < n; c++)
            for (guint b = 0; b < views->len; b++)
                if (b != a)
                    compare_views(&candidates[c], points, &view[a], &view[b]);
    }
}

static gboolean allows(const OvConvention *known, const OvConvention *convention)
{
    return (!known->units_per_m || known->units_per_m == convention->units_per_m) &&
           (!known->direction || known->direction == convention->direction) &&
           (!known->axes || known->axes == convention->axes);
}

static const Candidate *best_allowed(const Candidate *candidates, size_t n, const OvConvention *known)
{
    const Candidate *best = NULL;

    for (size_t c = 0; c < n; c++)
        if (allows(known, &candidates[c].convention) && (!best || score_of(&candidates[c]) > score_of(best)))
            best = &candidates[c];
    return best;
}

static gboolean fits(const Candidate *candidate)
{
    return score_of(candidate) >= MIN_AGREEING;
}

static gboolean rivals(const Candidate *candidate, const Candidate *best)
{
    return candidate && score_of(candidate) >= RIVAL_SHARE * score_of(best);
}

/* Takes each part of `usual` that is not known yet and that the data does not rule out. */
static void settle_ties(OvConvention *known, const OvConvention *usual, const Candidate *candidates, size_t n)
{
    const Candidate *best = best_allowed(candidates, n, known);

    for (int part = 0; part < 3; part++) {
        OvConvention trial = {known->units_per_m || part != 0 ? known->units_per_m : usual->units_per_m,
                              known->direction || part != 1 ? known->direction : usual->direction,
                              known->axes || part != 2 ? known->axes : usual->axes};

        if (rivals(best_allowed(candidates, n, &trial), best))
            *known = trial;
    }
}

/* Where no convention fits, only one that is given in full, or prescribed for frames that do not overlap,
 * serves. */
static gboolean fall_back(OvConvention *convention, const OvConvention *usual, const Candidate *candidates,
                          size_t n, GError **error)
{
    OvConvention assumed = {convention->units_per_m ? convention->units_per_m : usual->units_per_m,
                            convention->direction ? convention->direction : usual->direction,
                            convention->axes ? convention->axes : OV_AXES_OPENCV};
    const Candidate *candidate =
        assumed.units_per_m && assumed.direction ? best_allowed(candidates, n, &assumed) : NULL;

    if (!candidate ||
        (!(convention->units_per_m && convention->direction) && candidate->conflicting >= MIN_AGREEING))
        return ov_fail(
            error, "its frames' depth agrees under no depth scale and pose direction; check the intrinsics, "
                   "and that the poses are in metres and in the frames' order, or give depth_scale and "
                   "poses in capture.yaml");
    *convention = assumed;
    return TRUE;
}

gboolean ov_find_convention(OvConvention *convention, gboolean *doubtful, const OvConvention *usual,
                            const GArray *views, GError **error)
{
    Readings readings = measure_readings(views);
    Candidate candidates[MAX_CANDIDATES];
    size_t n = list_candidates(candidates, convention->units_per_m, readings);
    OvConvention likely = {usual->units_per_m         ? usual->units_per_m
                           : is_millimetres(readings) ? MILLIMETRES
                                                      : 0,
                           usual->direction, OV_AXES_OPENCV};

    if (!check_readings(readings, convention->units_per_m, error))
        return FALSE;
    score_candidates(candidates, n, views);

    const Candidate *best = best_allowed(candidates, n, &(OvConvention){0});

    *doubtful = !best || !fits(best);
    if (*doubtful)
        return fall_back(convention, &likely, candidates, n, error);

    g_autofree char *shown = ov_convention_describe(&best->convention);

    if (!rivals(best_allowed(candidates, n, convention), best))
        return ov_fail(error, "its frames' depth agrees with %s, and not with what capture.yaml gives",
                       shown);
    settle_ties(convention, &likely, candidates, n);
    best = best_allowed(candidates, n, convention);
    for (size_t c = 0; c < n; c++) {
        const OvConvention *other = &candidates[c].convention;

        if (&candidates[c] != best && allows(convention, other) && rivals(&candidates[c], best))
            return ov_fail(error, "the camera moves too little to tell %s in capture.yaml",
                           other->units_per_m != best->convention.units_per_m
                               ? "the depth scale; give depth_scale (units per metre)"
                           : other->direction != best->convention.direction
                               ? "the poses' direction; give poses: camera-to-world or world-to-camera"
                               : "its axes; give camera_axes: opencv or opengl");
    }
    *convention = best->convention;
    return TRUE;
}
