#include "stages/import/captures/search.h"

enum { POINTS_ACROSS = 16, SCAN_POINTS_ACROSS = 8, REFINEMENTS = 6 };

/* No share of conflicts counts as less than this. With under this share of another's support, a candidate is
 * out. */
static const double LEAST_CONFLICTS = 0.003, LEAST_SUPPORT = 0.05;
/* A candidate with this share of the best score is not ruled out. */
static const double RIVAL_SHARE = 0.7;
/* With this agreeing share at a usual ratio, no other form is tried at unusual ones. */
static const double CONVINCING = 0.9;
/* The scan over ratios: the median reading in the poses' unit, and the factor between steps. */
static const double SCANNED[2] = {0.01, 20000}, SCAN_STEP = 1.15;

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

OvConvention ov_candidate_convention(const Search *search, const Candidate *candidate)
{
    OvConvention convention = candidate->form;
    const double pose_units_per_m = search->known->pose_units_per_m ? search->known->pose_units_per_m : 1;

    convention.units_per_m =
        search->known->units_per_m ? search->known->units_per_m : candidate->ratio * pose_units_per_m;
    convention.pose_units_per_m = convention.units_per_m / candidate->ratio;
    return convention;
}

void ov_candidate_score(Candidate *candidate, const Search *search, gboolean neighbours_only)
{
    const OvConvention convention = ov_candidate_convention(search, candidate);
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
        ov_candidate_score(candidate_at(search, i), search, FALSE);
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

        ov_candidate_score(&trial, search, TRUE);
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
            ov_candidate_score(&trials[k], search, FALSE);
            *best = trials[k].error < best->error && trials[k].support > least_support ? trials[k] : *best;
        }
        step = sqrt(step);
    }
}

gboolean ov_convention_allows(const OvConvention *known, const OvConvention *form)
{
    return (!known->direction || known->direction == form->direction) &&
           (!known->axes || known->axes == form->axes) && (!known->order || known->order == form->order);
}

Candidate *ov_search_best(const Search *search, const OvConvention *known)
{
    Candidate *best = NULL;

    for (guint i = 0; i < search->candidates->len; i++)
        if (ov_convention_allows(known, &candidate_at(search, i)->form) &&
            (!best || beats(candidate_at(search, i), best)))
            best = candidate_at(search, i);
    return best;
}

/* What is known takes the place of a usual ratio near it, so that a calibrated 1002 is no rival of 1000. */
static void add_usual_ratios(Search *search, OvConvention form)
{
    const double pose_scale = search->known->pose_units_per_m ? search->known->pose_units_per_m : 1;
    const double first = search->known->units_per_m ? search->known->units_per_m : search->usual->units_per_m;

    for (size_t s = 0; s <= G_N_ELEMENTS(SCALES); s++) {
        const double scale = s ? SCALES[s - 1] : first;

        if (s ? !is_near(scale, first) && is_within(search->readings.median / scale, ROOM_MEDIAN_M)
              : scale > 0)
            g_array_append_vals(search->candidates, &(Candidate){.form = form, scale / pose_scale}, 1);
    }
}

gboolean ov_candidate_convinces(const Candidate *candidate)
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
    for (int pass = 0; pass < 2 && !ov_candidate_convinces(ov_search_best(search, &(OvConvention){0}));
         pass++) {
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

Candidate ov_search_fit_ratio(const Search *search, const OvConvention *form)
{
    Candidate fit = scan_ratios(search, *form);

    ov_candidate_score(&fit, search, FALSE);
    if (!beats(&fit, ov_search_best(search, form)))
        fit = *ov_search_best(search, form);
    refine_ratio(&fit, search);
    return fit;
}

gboolean ov_candidate_rivals(const Search *search, const Candidate *candidate, const Candidate *best)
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

gboolean ov_refuse_known(const OvConvention *shown, const Candidate *best, const Candidate *allowed,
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

Search ov_search_run(const OvConvention *known, const OvConvention *usual, const GArray *views)
{
    Search search = {known,
                     usual,
                     views,
                     ov_views_in_convention(views, &(OvConvention){0}, OV_AGREEMENT_SIDE),
                     ov_readings_measure(views),
                     shows_one_plane(views),
                     g_array_new(FALSE, TRUE, sizeof(Candidate))};

    try_candidates(&search);
    return search;
}

void ov_search_clear(Search *search)
{
    g_array_unref(search->small);
    g_array_unref(search->candidates);
}
