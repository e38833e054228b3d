/* Agreement between frames shows the poses' form (direction, axes, order of quaternions) and the ratio of the
 * depth's unit to theirs. Which units those are follows from the usual ones and from the sizes of rooms. */
#include "stages/import/captures/convention.h"

#include "stages/import/agreement.h"

enum { READINGS_APART = 21, MILLIMETRES = 1000, SATURATED = UINT16_MAX };
enum { POINTS_ACROSS = 16, SCAN_POINTS_ACROSS = 8, SURFACE_SIDE = 90, REFINEMENTS = 6 };

/* Millimetres; TUM; RealSense L515 and D405; Replica; KITTI's kind; centimetres. */
static const double SCALES[] = {MILLIMETRES, 5000, 4000, 10000, 6553.5, 256, 100};
static const double POSE_SCALES[] = {MILLIMETRES, 100};

const double ov_median_depth_m[2] = {0.1, 15};
/* Medians: in the first range readings are millimetres and nothing finer; the second is usual, in metres. */
static const double SURELY_MILLIMETRES[2] = {500, 3500}, USUAL_MEDIAN_M[2] = {0.7, 6};
/* What makes a size likely: the height of the ceiling and the longer side of the room. */
static const double LIKELY_HEIGHT_M[2] = {2, 5}, LIKELY_WIDTH_M = 2;
static const double MANY_WALLS = 0.35; /* as a share of the surfaces */

/* No share of conflicts counts as less than this. With under this share of another's support, a candidate is
 * out. */
static const double LEAST_CONFLICTS = 0.003, LEAST_SUPPORT = 0.05;
/* A candidate with this share of the best score is not ruled out. Nor is a ratio this near the best: real
 * sensors are up to 4% off their trackers. */
static const double RIVAL_SHARE = 0.7, SAME_RATIO = 1.06;
/* Nor is one whose error is under this factor of the best one's, plus the second. */
static const double RIVAL_ERROR = 1.5, LEAST_ERROR = 0.01;
/* With this agreeing share at a usual ratio, no other form is tried at unusual ones. */
static const double CONVINCING = 0.9;
/* Under this one nothing is chosen. It allows for as many wrong poses as can be dropped. */
static const double HOPELESS = 0.4;
/* The scan over ratios: the median reading in the poses' unit, and the factor between steps. */
static const double SCANNED[2] = {0.01, 20000}, SCAN_STEP = 1.15;

typedef struct {
    OvConvention form; /* without units */
    double ratio;      /* units of depth in one of the poses' */
    OvAgreement agreement;
    double support, score;
    double error; /* 1 - closeness, on average; unlike the score it does not favour more overlap */
} Candidate;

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

        for (int at = 0; at < view->camera.width * view->camera.height; at += READINGS_APART)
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

double ov_median_reading(const GArray *views)
{
    return measure_readings(views).median;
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

gboolean ov_find_depth_scale(OvConvention *convention, const OvConvention *usual, const GArray *views,
                             GError **error)
{
    Readings readings = measure_readings(views);

    if (!convention->units_per_m)
        convention->units_per_m = is_millimetres(readings) && usual->units_per_m <= MILLIMETRES ? MILLIMETRES
                                  : is_millimetres(readings)                                    ? 0
                                                             : usual->units_per_m;
    return convention->units_per_m ||
           ov_fail(error,
                   "without poses the depth scale cannot be told from a median reading of %g; give "
                   "depth_scale (units per metre) in capture.yaml",
                   readings.median);
}

GArray *ov_views_in_convention(const GArray *views, const OvConvention *convention, int side)
{
    GArray *copies = ov_views_new();

    for (guint i = 0; i < views->len; i++) {
        OvDepthView copy = ov_view_shrunk(&g_array_index(views, OvDepthView, i), side);

        copy.pose = ov_convention_pose(convention, &copy.pose);
        g_array_append_val(copies, copy);
    }
    return copies;
}

/* ---- Scoring candidates ---- */

typedef struct {
    const OvConvention *known, *usual;
    const GArray *views;
    GArray *small; /* the views, shrunk */
    Readings readings;
    gboolean one_plane; /* each view shows little else, so that wrong conventions agree too */
    GArray *candidates;
} Search;

static void clear_search(Search *search)
{
    g_array_unref(search->small);
    g_array_unref(search->candidates);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, clear_search)

static Candidate *candidate_at(const Search *search, guint i)
{
    return &g_array_index(search->candidates, Candidate, i);
}

/* With the depth's unit, if that is known, or else with the poses'. */
static OvConvention with_units(const Search *search, const Candidate *candidate)
{
    OvConvention convention = candidate->form;
    const double pose_units_per_m = search->known->pose_units_per_m ? search->known->pose_units_per_m : 1;

    convention.units_per_m =
        search->known->units_per_m ? search->known->units_per_m : candidate->ratio * pose_units_per_m;
    convention.pose_units_per_m = convention.units_per_m / candidate->ratio;
    return convention;
}

/* support = the sum over pairs of closeness * agreeing share^6, so that a few frames with wrong poses cost
 * only their own pairs. score = sqrt(support) / share of conflicts, since a wrong convention can make more
 * overlap than the right one. */
static void score(Candidate *candidate, const Search *search, gboolean neighbours_only)
{
    const OvConvention convention = with_units(search, candidate);
    const guint n = search->small->len;
    g_autofree OvDepthView *views = g_memdup2(search->small->data, n * sizeof *views);
    double points = 0;

    candidate->agreement = (OvAgreement){0};
    candidate->support = 0;
    for (guint b = 0; b < n; b++) {
        views[b].pose = ov_convention_pose(&convention, &views[b].pose);
        for (guint a = neighbours_only && b ? b - 1 : 0; a < b; a++) {
            const OvAgreement pair = ov_compare_views(&views[a], &views[b], convention.units_per_m, 0,
                                                      neighbours_only ? SCAN_POINTS_ACROSS : POINTS_ACROSS);

            ov_agreement_add(&candidate->agreement, pair);
            candidate->support += pair.closeness * pow(ov_agreeing_share(pair), 6);
            points += (pair.agreeing + pair.conflicting) * pow(ov_agreeing_share(pair), 6);
        }
    }
    candidate->error = 1 - candidate->support / (points + 1);
    candidate->score =
        sqrt(candidate->support) /
        (LEAST_CONFLICTS + (candidate->agreement.conflicting + 2) /
                               (candidate->agreement.agreeing + candidate->agreement.conflicting + 2));
}

static void score_from(Search *search, guint first)
{
#pragma omp parallel for schedule(dynamic)
    for (guint i = first; i < search->candidates->len; i++)
        score(candidate_at(search, i), search, FALSE);
}

static gboolean beats(const Candidate *a, const Candidate *b)
{
    return b->support < LEAST_SUPPORT * a->support ||
           (a->score > b->score && a->support >= LEAST_SUPPORT * b->support);
}

/* The best of all ratios, roughly. */
static Candidate scan_ratios(const Search *search, OvConvention form)
{
    Candidate best = {form, search->readings.median, .score = -1};

    for (int step = 0; SCANNED[0] * pow(SCAN_STEP, step) < SCANNED[1]; step++) {
        Candidate trial = {.form = form, search->readings.median / (SCANNED[0] * pow(SCAN_STEP, step))};

        score(&trial, search, TRUE);
        best = beats(&trial, &best) ? trial : best;
    }
    return best;
}

static void refine_ratio(Candidate *best, const Search *search)
{
    const double least_support = RIVAL_SHARE * best->support;
    double step = SCAN_STEP;

    for (int round = 0; round < REFINEMENTS; round++) {
        Candidate trials[2] = {{.form = best->form, best->ratio / step},
                               {.form = best->form, best->ratio * step}};

        for (int k = 0; k < 2; k++) {
            score(&trials[k], search, FALSE);
            *best = trials[k].error < best->error && trials[k].support > least_support ? trials[k] : *best;
        }
        step = sqrt(step);
    }
}

static gboolean allows(const OvConvention *known, const OvConvention *form)
{
    return (!known->direction || known->direction == form->direction) &&
           (!known->axes || known->axes == form->axes) && (!known->order || known->order == form->order);
}

/* NULL if `known` allows none. */
static Candidate *best_allowed(const Search *search, const OvConvention *known)
{
    Candidate *best = NULL;

    for (guint i = 0; i < search->candidates->len; i++)
        if (allows(known, &candidate_at(search, i)->form) && (!best || beats(candidate_at(search, i), best)))
            best = candidate_at(search, i);
    return best;
}

static gboolean is_near(double a, double b)
{
    return a < b * SAME_RATIO && b < a * SAME_RATIO;
}

/* What is known takes the place of a usual ratio near it, so that a calibrated 1002 is no rival of 1000. */
static void add_usual_ratios(Search *search, OvConvention form)
{
    const double pose_scale = search->known->pose_units_per_m ? search->known->pose_units_per_m : 1;
    const double first = search->known->units_per_m ? search->known->units_per_m : search->usual->units_per_m;

    for (size_t s = 0; s <= G_N_ELEMENTS(SCALES); s++) {
        const double scale = s ? SCALES[s - 1] : first;

        if (s ? !is_near(scale, first) && is_within(search->readings.median / scale, ov_median_depth_m)
              : scale > 0)
            g_array_append_vals(search->candidates, &(Candidate){.form = form, scale / pose_scale}, 1);
    }
}

static gboolean is_convincing(const Candidate *candidate)
{
    return candidate && candidate->support >= OV_AGREEMENT_POINTS &&
           ov_agreeing_share(candidate->agreement) >= CONVINCING;
}

/* The common forms at the usual ratios; failing those, every form at every ratio. */
static void try_candidates(Search *search)
{
    const OvConvention *known = search->known;
    g_autoptr(GArray) forms = g_array_new(FALSE, FALSE, sizeof(OvConvention));

    for (OvQuaternionOrder order = OV_ORDER_XYZW;
         order <= (known->order == OV_ORDER_XYZW ? OV_ORDER_XYZW : OV_ORDER_WXYZ); order++)
        for (OvCameraAxes axes = OV_AXES_OPENCV; axes <= OV_AXES_UNREAL; axes++)
            for (OvPoseDirection direction = OV_CAMERA_TO_WORLD; direction <= OV_WORLD_TO_CAMERA; direction++)
                g_array_append_vals(forms,
                                    &(OvConvention){0, direction, axes, order, 0, known->depth_kind,
                                                    known->depth_gain, known->body_from_camera},
                                    1);
    for (int pass = 0; pass < 2 && !is_convincing(best_allowed(search, &(OvConvention){0})); pass++) {
        const guint first = search->candidates->len;

        for (guint i = 0; i < forms->len; i++) {
            const OvConvention *form = &g_array_index(forms, OvConvention, i);
            const gboolean is_common = form->axes <= OV_AXES_ROS || form->axes == known->axes;

            if (is_common != pass)
                add_usual_ratios(search, *form);
        }

        const guint scanned = search->candidates->len, n_scanned = pass ? forms->len : 0;

        g_array_set_size(search->candidates, scanned + n_scanned);
#pragma omp parallel for schedule(dynamic)
        for (guint i = 0; i < n_scanned; i++)
            *candidate_at(search, scanned + i) = scan_ratios(search, g_array_index(forms, OvConvention, i));
        score_from(search, first);
    }
}

/* The form's best ratio of all. */
static Candidate fit_ratio(const Search *search, const OvConvention *form)
{
    Candidate fit = scan_ratios(search, *form);

    score(&fit, search, FALSE);
    if (!beats(&fit, best_allowed(search, form)))
        fit = *best_allowed(search, form);
    refine_ratio(&fit, search);
    return fit;
}

static gboolean rivals(const Search *search, const Candidate *candidate, const Candidate *best)
{
    const double slack = 0.005, factor = 2.5;

    if (search->one_plane || best->support < OV_AGREEMENT_POINTS)
        return candidate->agreement.conflicting < OV_AGREEMENT_POINTS / 3.0 ||
               1 - ov_agreeing_share(candidate->agreement) <=
                   factor * (1 - ov_agreeing_share(best->agreement)) + slack;
    return candidate->score >= RIVAL_SHARE * best->score &&
           candidate->support >= LEAST_SUPPORT * best->support;
}

static gboolean shows_one_plane(const GArray *views)
{
    const double same_normal = cos(15 * G_PI / 180), most = 0.9;
    size_t n = 0, on_plane = 0;

    for (guint i = 0; i < views->len; i++) {
        g_auto(OvSurfaces) surfaces = ov_surfaces_find(&g_array_index(views, OvDepthView, i), 1, 1);
        const OvVector *normals = (const OvVector *)surfaces.normals->data;
        OvVector sum = {0};

        for (guint k = 0; k < surfaces.normals->len; k++)
            sum = ov_add_scaled(sum, normals[k], 1);
        sum = ov_unit(sum);
        for (guint k = 0; k < surfaces.normals->len; k++)
            on_plane += ov_dot(sum, normals[k]) > same_normal;
        n += surfaces.normals->len;
    }
    return (double)on_plane > most * (double)n;
}

/* ---- The form ---- */

static gboolean has_rival(const Search *search, const OvConvention *known, const Candidate *best)
{
    for (guint i = 0; i < search->candidates->len; i++)
        if (allows(known, &candidate_at(search, i)->form) && rivals(search, candidate_at(search, i), best))
            return TRUE;
    return FALSE;
}

/* Takes `part` for known, unless the data rules it out. */
static void prefer(OvConvention *known, OvConvention part, const Search *search, const Candidate *best)
{
    const OvConvention trial = ov_convention_merged(known, &part);

    if (has_rival(search, &trial, best))
        *known = trial;
}

/* Whether the images then stand upright on an axis of the world. */
static gboolean is_level(const Search *search, const OvConvention *form)
{
    g_autoptr(GArray) views = ov_views_in_convention(search->small, form, 1);

    return ov_views_are_level(views);
}

/* The direction in which alone they do; or none. */
static OvPoseDirection upright_direction(const Search *search, OvConvention form)
{
    OvConvention backward = form;

    form.direction = OV_CAMERA_TO_WORLD;
    backward.direction = OV_WORLD_TO_CAMERA;
    if (is_level(search, &form) != is_level(search, &backward))
        return is_level(search, &form) ? form.direction : backward.direction;
    return search->one_plane ? form.direction : OV_POSES_UNKNOWN;
}

/* Whether the form is what is known or usual, with upright images unless all of it is. */
static gboolean is_expected(const Search *search, const OvConvention *form)
{
    const OvConvention stated = ov_convention_merged(search->known, search->usual);

    return allows(&stated, form) &&
           (stated.direction || (form->direction == OV_CAMERA_TO_WORLD && is_level(search, form))) &&
           (stated.axes || form->axes == OV_AXES_OPENCV);
}

/* Whether a form other than this one is not ruled out. */
static gboolean has_other_rival(const Search *search, const OvConvention *form, const Candidate *best)
{
    for (guint i = 0; i < search->candidates->len; i++)
        if (allows(search->known, &candidate_at(search, i)->form) &&
            !allows(form, &candidate_at(search, i)->form) && rivals(search, candidate_at(search, i), best))
            return TRUE;
    return FALSE;
}

static gboolean refuse_known(const OvConvention *shown, const Candidate *best, const Candidate *allowed,
                             GError **error)
{
    g_autofree char *text = ov_convention_describe(shown);

    return ov_fail(error,
                   "its frames' depth agrees with %s (%.0f%% of %.0f points), and not with what capture.yaml "
                   "or its format gives (%.0f%% of %.0f)",
                   text, 100 * ov_agreeing_share(best->agreement),
                   best->agreement.agreeing + best->agreement.conflicting,
                   100 * ov_agreeing_share(allowed->agreement),
                   allowed->agreement.agreeing + allowed->agreement.conflicting);
}

static gboolean choose_form(OvConvention *form, const Search *search, GError **error)
{
    const Candidate *best = best_allowed(search, &(OvConvention){0});
    OvConvention shown = best->form;

    shown.units_per_m = best->ratio * (search->known->pose_units_per_m ? search->known->pose_units_per_m : 1);
    shown.pose_units_per_m = search->known->pose_units_per_m;
    *form = *search->known;
    if (!has_rival(search, form, best) && ov_agreeing_share(best->agreement) >= OV_MIN_AGREEING)
        return refuse_known(&shown, best, best_allowed(search, form), error);
    best = best_allowed(search, form);
    prefer(form, (OvConvention){.direction = search->usual->direction}, search, best);
    prefer(form, (OvConvention){.axes = search->usual->axes}, search, best);
    prefer(form, (OvConvention){.order = OV_ORDER_XYZW}, search, best);
    for (OvCameraAxes axes = OV_AXES_OPENCV; axes <= OV_AXES_UNREAL; axes++)
        prefer(form, (OvConvention){.axes = axes}, search, best);
    prefer(form, (OvConvention){.order = OV_ORDER_WXYZ}, search, best);

    OvConvention forward = *form, backward = *form;

    forward.direction = OV_CAMERA_TO_WORLD;
    backward.direction = OV_WORLD_TO_CAMERA;
    if (!form->direction && has_rival(search, &forward, best) != has_rival(search, &backward, best))
        *form = has_rival(search, &forward, best) ? forward : backward;
    if (!form->direction && !(form->direction = upright_direction(search, *form)))
        return ov_fail(error, "its frames' overlap does not tell the poses' direction; give poses: "
                              "camera-to-world or world-to-camera in capture.yaml");
    if (search->one_plane && !is_expected(search, form) && has_other_rival(search, form, best))
        return ov_fail(error, "its frames show little but one plane, which does not tell what the poses "
                              "mean; give poses, camera_axes and depth_scale in capture.yaml");
    if (form->axes >= OV_AXES_UNITY && !search->known->axes && is_convincing(best))
        return ov_fail(error,
                       "its poses are left-handed, or its depth images are flipped; if the former, give "
                       "camera_axes: %s in capture.yaml, which negates the world's x",
                       form->axes == OV_AXES_UNITY ? "unity" : "unreal");
    *form = best_allowed(search, form)->form;
    return TRUE;
}

/* ---- The units ---- */

/* In units of depth; zero where up is unclear. */
static OvEnclosure measure_enclosure(const Search *search, const OvConvention *form)
{
    const double usual_median_m = 2, units_per_m = search->readings.median / usual_median_m;
    g_autoptr(GArray) views = ov_views_in_convention(search->views, form, SURFACE_SIDE);
    g_auto(OvSurfaces) surfaces = ov_surfaces_find((const OvDepthView *)views->data, views->len, 1);
    OvVector up;

    return ov_up_from_views(&up, views, units_per_m, OV_EDGE_UNKNOWN, (OvVector){0}, NULL)
               ? ov_surfaces_enclosure(&surfaces, up)
               : (OvEnclosure){0};
}

static gboolean is_likely_room(OvEnclosure room, double units_per_m)
{
    return (!room.height || is_within(room.height / units_per_m, LIKELY_HEIGHT_M)) &&
           (!room.width || room.width / units_per_m >= LIKELY_WIDTH_M);
}

/* Either the poses are in metres and the depth has the ratio's unit, or the depth is in millimetres and the
 * poses have no unit, as those from structure from motion. `is_usual` if the ratio is a sensor's unit. */
static gboolean weigh_units(double *units_per_m, const Search *search, const Candidate *fit, double ratio,
                            gboolean is_usual, GError **error)
{
    const Readings readings = search->readings;

    *units_per_m = ratio;
    if (is_usual && (ratio == MILLIMETRES || ratio == search->usual->units_per_m || readings.step > 1 ||
                     readings.median > USUAL_MEDIAN_M[1] * MILLIMETRES))
        return TRUE;

    const OvEnclosure room = measure_enclosure(search, &fit->form);
    const gboolean is_exact = is_usual && fabs(log(ratio / fit->ratio)) < log(SAME_RATIO) / 2;
    /* A camera that really is near things mostly looks down on a floor or a table. */
    const gboolean in_metres =
        is_likely_room(room, ratio) &&
        (is_within(readings.median / ratio, USUAL_MEDIAN_M) ||
         (is_usual && room.upright_share < MANY_WALLS && readings.median / ratio < USUAL_MEDIAN_M[1]));
    const gboolean in_millimetres =
        room.height ? readings.step == 1 && is_likely_room(room, MILLIMETRES) : is_millimetres(readings);

    if (is_usual && ((in_metres && is_exact && ratio > MILLIMETRES) || !in_millimetres))
        return TRUE;
    *units_per_m = MILLIMETRES;
    return (in_millimetres && !in_metres && (room.height || room.length || !is_exact)) ||
           ov_fail(error,
                   "%.0f%% of its frames' overlapping depth agrees if one unit of the poses is %.0f of the "
                   "depth's, which leaves its size open; in capture.yaml give depth_scale: 1000 if "
                   "the depth is in millimetres (a median of %.2g m), or pose_scale: 1 if the poses are in "
                   "metres (%.2g m)",
                   100 * ov_agreeing_share(fit->agreement), ratio, readings.median / MILLIMETRES,
                   readings.median / ratio);
}

/* Whether the frames fit this ratio about as well as their best. */
static gboolean fits_ratio(const Search *search, const Candidate *fit, double ratio)
{
    Candidate trial = {.form = fit->form, ratio};

    score(&trial, search, FALSE);
    return is_near(ratio, fit->ratio) ||
           (rivals(search, &trial, fit) &&
            (search->one_plane || trial.error < RIVAL_ERROR * fit->error + LEAST_ERROR));
}

/* The sensors' units that fit poses with this scale: how many, and the best of them. */
static size_t count_usual_scales(double *best, const Search *search, const Candidate *fit, double pose_scale)
{
    size_t n = 0;

    for (size_t s = 0; s < G_N_ELEMENTS(SCALES); s++)
        if (is_within(search->readings.median / SCALES[s], ov_median_depth_m) &&
            fits_ratio(search, fit, SCALES[s] / pose_scale) && !n++)
            *best = SCALES[s];
    return n;
}

/* Metres, millimetres or centimetres if they fit; otherwise 0. */
static double usual_pose_scale(const Search *search, const Candidate *fit, double units_per_m)
{
    if (fits_ratio(search, fit, units_per_m))
        return 1;
    for (size_t s = 0; s < G_N_ELEMENTS(POSE_SCALES); s++)
        if (is_near(units_per_m / POSE_SCALES[s], fit->ratio))
            return POSE_SCALES[s];
    return 0;
}

static gboolean find_pose_scale(OvConvention *convention, const Search *search, const Candidate *fit,
                                GError **error)
{
    const double given = convention->pose_units_per_m, units_per_m = convention->units_per_m;
    Candidate as_given = {.form = fit->form, units_per_m / (given ? given : 1)};
    const OvConvention shown = with_units(search, fit);
    double other = 0;

    if (given ? fits_ratio(search, fit, as_given.ratio)
              : (convention->pose_units_per_m = usual_pose_scale(search, fit, units_per_m)) > 0)
        return TRUE;
    if (count_usual_scales(&other, search, fit, 1) &&
        is_within(search->readings.median / other, USUAL_MEDIAN_M) &&
        is_likely_room(measure_enclosure(search, &fit->form), other)) {
        return ov_fail(error,
                       "its frames' depth agrees with depth_scale: %g, and not with what capture.yaml or its "
                       "format gives; give that, or pose_scale: %.4g if the poses are not in metres",
                       other / search->known->depth_gain, units_per_m / fit->ratio);
    }
    if (!given) {
        convention->pose_units_per_m = units_per_m / fit->ratio;
        return TRUE;
    }
    score(&as_given, search, FALSE);
    return refuse_known(&shown, fit, &as_given, error);
}

static gboolean find_units(OvConvention *convention, const Search *search, GError **error)
{
    const Candidate fit = fit_ratio(search, convention);
    const Readings readings = search->readings;
    const double usual = search->usual->units_per_m, given_pose_scale = search->known->pose_units_per_m,
                 pose_scale = given_pose_scale ? given_pose_scale : 1;
    /* A camera just over a bare floor reads less than a room's millimetres. */
    const gboolean like_millimetres = is_millimetres(readings) || (search->one_plane && readings.step == 1 &&
                                                                   readings.median < SURELY_MILLIMETRES[0]);
    double scale = 0;

    convention->units_per_m = search->known->units_per_m;
    convention->pose_units_per_m = given_pose_scale;
    if (convention->units_per_m)
        return find_pose_scale(convention, search, &fit, error);
    convention->pose_units_per_m = pose_scale;
    convention->units_per_m = usual ? usual : MILLIMETRES;

    const size_t n_fitting = count_usual_scales(&scale, search, &fit, pose_scale);

    if ((usual || like_millimetres) && fits_ratio(search, &fit, convention->units_per_m / pose_scale))
        return TRUE;
    if (n_fitting > 1)
        return ov_fail(error, "the camera moves too little to tell the depth scale; give depth_scale (units "
                              "per metre) in capture.yaml");
    if (given_pose_scale) {
        convention->units_per_m = n_fitting ? scale : fit.ratio * pose_scale;
        return TRUE;
    }
    if (!n_fitting && (usual || (is_within(readings.median / MILLIMETRES, USUAL_MEDIAN_M) &&
                                 usual_pose_scale(search, &fit, MILLIMETRES)))) {
        convention->pose_units_per_m = 0;
        return find_pose_scale(convention, search, &fit, error);
    }
    if (!weigh_units(&convention->units_per_m, search, &fit, n_fitting ? scale : fit.ratio, n_fitting > 0,
                     error))
        return FALSE;
    if (convention->units_per_m != scale)
        convention->pose_units_per_m = convention->units_per_m / fit.ratio;
    return TRUE;
}

gboolean ov_find_convention(OvConvention *convention, const OvConvention *usual, const GArray *views,
                            GError **error)
{
    const OvConvention known = *convention;
    g_auto(Search) search = {&known,
                             usual,
                             views,
                             ov_views_in_convention(views, &(OvConvention){0}, OV_AGREEMENT_SIDE),
                             measure_readings(views),
                             shows_one_plane(views),
                             g_array_new(FALSE, TRUE, sizeof(Candidate))};

    try_candidates(&search);

    const Candidate *best = best_allowed(&search, &(OvConvention){0});

    if (best->support < OV_AGREEMENT_POINTS || ov_agreeing_share(best->agreement) < HOPELESS) {
        const OvConvention likely = {is_millimetres(search.readings) ? MILLIMETRES : 0,
                                     .axes = OV_AXES_OPENCV, OV_ORDER_XYZW, 1};

        *convention = ov_convention_merged(&known, usual);
        *convention = ov_convention_merged(convention, &likely);
        if (!convention->direction)
            convention->direction = upright_direction(&search, *convention);
        return (convention->units_per_m && convention->direction) ||
               ov_fail(error,
                       "its frames' depth agrees under no depth scale and pose convention (at best %.0f of "
                       "%.0f overlapping points); " OV_IF_FRAMES_DISAGREE ", or give depth_scale and poses",
                       best->agreement.agreeing, best->agreement.agreeing + best->agreement.conflicting);
    }
    return choose_form(convention, &search, error) && find_units(convention, &search, error);
}
