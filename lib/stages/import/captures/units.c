/* Agreement between frames shows only the ratio of the depth's unit to the poses'. Which units those are
 * follows from the usual ones and from the sizes of rooms. */
#include "stages/import/captures/search.h"

enum { SURFACE_SIDE = 90 };

static const double POSE_SCALES[] = {MILLIMETRES, 100};
/* What makes a size likely: the height of the ceiling and the longer side of the room. */
static const double LIKELY_HEIGHT_M[2] = {2, 5}, LIKELY_WIDTH_M = 2;
static const double SENSOR_RANGE_M = 8; /* few readings indoors are farther */
static const double MANY_WALLS = 0.35;  /* as a share of the surfaces */
/* A ratio whose error is under this factor of the best one's, plus the second, is not ruled out. */
static const double RIVAL_ERROR = 1.5, LEAST_ERROR = 0.01;

gboolean ov_find_depth_scale(OvConvention *convention, const OvConvention *usual, const GArray *views,
                             GError **error)
{
    Readings readings = ov_readings_measure(views);

    if (!convention->units_per_m)
        convention->units_per_m = ov_readings_are_millimetres(readings) && usual->units_per_m <= MILLIMETRES
                                      ? MILLIMETRES
                                  : ov_readings_are_millimetres(readings) ? 0
                                                                          : usual->units_per_m;
    return convention->units_per_m ||
           ov_fail(error,
                   "without poses the depth scale cannot be told from a median reading of %g; give "
                   "depth_scale (units per metre) in capture.yaml",
                   readings.median);
}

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

/* A camera that really is near things mostly looks down on a floor or a table. */
static gboolean is_likely_scene(OvEnclosure room, Readings readings, double units_per_m, gboolean may_be_near)
{
    const double median_m = readings.median / units_per_m;

    return is_likely_room(room, units_per_m) &&
           (is_within(median_m, USUAL_MEDIAN_M) ||
            (may_be_near && room.upright_share < MANY_WALLS && median_m < USUAL_MEDIAN_M[1]));
}

static gboolean is_likely_in_millimetres(OvEnclosure room, Readings readings)
{
    return room.height ? readings.step == 1 && is_likely_room(room, MILLIMETRES)
                       : ov_readings_are_millimetres(readings);
}

static gboolean ask_for_units(const Candidate *fit, Readings readings, double ratio, GError **error)
{
    return ov_fail(error,
                   "%.0f%% of its frames' overlapping depth agrees if one unit of the poses is %.0f of the "
                   "depth's, which leaves its size open; in capture.yaml give depth_scale: 1000 if "
                   "the depth is in millimetres (a median of %.2g m), or pose_scale: 1 if the poses are in "
                   "metres (%.2g m)",
                   100 * ov_agreeing_share(fit->agreement), ratio, readings.median / MILLIMETRES,
                   readings.median / ratio);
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
    const gboolean in_metres = is_likely_scene(room, readings, ratio, is_usual),
                   in_millimetres = is_likely_in_millimetres(room, readings);
    const gboolean too_far_for_millimetres = readings.far > SENSOR_RANGE_M * MILLIMETRES;

    if (is_usual &&
        (!in_millimetres || (in_metres && is_exact && ratio > MILLIMETRES && too_far_for_millimetres)))
        return TRUE;
    *units_per_m = MILLIMETRES;
    return (in_millimetres && !in_metres && (room.height || room.length || !is_exact)) ||
           ask_for_units(fit, readings, ratio, error);
}

/* A depth scale that is given, and that the poses bear out, can still shrink a room to a model of one. */
static gboolean check_given_scale(const Search *search, const Candidate *fit, double units_per_m,
                                  GError **error)
{
    const Readings readings = search->readings;

    if (search->known->pose_units_per_m || units_per_m <= MILLIMETRES ||
        !ov_readings_are_millimetres(readings) || !is_near(units_per_m, fit->ratio))
        return TRUE;

    const OvEnclosure room = measure_enclosure(search, &fit->form);

    return !room.width || is_likely_scene(room, readings, units_per_m, TRUE) ||
           !is_likely_in_millimetres(room, readings) || ask_for_units(fit, readings, units_per_m, error);
}

/* Whether the frames fit this ratio about as well as their best. */
static gboolean fits_ratio(const Search *search, const Candidate *fit, double ratio)
{
    Candidate trial = {.form = fit->form, ratio};

    ov_candidate_score(&trial, search, FALSE);
    return is_near(ratio, fit->ratio) ||
           (ov_candidate_rivals(search, &trial, fit) &&
            (search->one_plane || trial.error < RIVAL_ERROR * fit->error + LEAST_ERROR));
}

/* The sensors' units that fit poses with this scale: how many, and the best of them. */
static size_t count_usual_scales(double *best, const Search *search, const Candidate *fit, double pose_scale)
{
    size_t n = 0;

    for (size_t s = 0; s < G_N_ELEMENTS(SCALES); s++)
        if (is_within(search->readings.median / SCALES[s], ROOM_MEDIAN_M) &&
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
    const OvConvention shown = ov_candidate_convention(search, fit);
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
    ov_candidate_score(&as_given, search, FALSE);
    return ov_refuse_known(&shown, fit, &as_given, error);
}

gboolean ov_find_units(OvConvention *convention, const Search *search, GError **error)
{
    const Candidate fit = ov_search_fit_ratio(search, convention);
    const Readings readings = search->readings;
    const double usual = search->usual->units_per_m, given_pose_scale = search->known->pose_units_per_m,
                 pose_scale = given_pose_scale ? given_pose_scale : 1;
    /* A camera just over a bare floor reads less than a room's millimetres. */
    const gboolean like_millimetres =
        ov_readings_are_millimetres(readings) ||
        (search->one_plane && readings.step == 1 && readings.median < SURELY_MILLIMETRES[0]);
    double scale = 0;

    convention->units_per_m = search->known->units_per_m;
    convention->pose_units_per_m = given_pose_scale;
    if (convention->units_per_m)
        return check_given_scale(search, &fit, convention->units_per_m, error) &&
               find_pose_scale(convention, search, &fit, error);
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
