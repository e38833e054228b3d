/* Chooses the poses' form: their direction, their axes and the order of their quaternions. */
#include "stages/import/captures/search.h"

/* Under this agreeing share nothing is chosen. It allows for as many wrong poses as can be dropped. */
static const double HOPELESS = 0.4;

static gboolean has_rival(const Search *search, const OvConvention *known, const Candidate *best)
{
    for (guint i = 0; i < search->candidates->len; i++)
        if (ov_convention_allows(known, &candidate_at(search, i)->form) &&
            ov_candidate_rivals(search, candidate_at(search, i), best))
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

    return ov_convention_allows(&stated, form) &&
           (stated.direction || (form->direction == OV_CAMERA_TO_WORLD && is_level(search, form))) &&
           (stated.axes || form->axes == OV_AXES_OPENCV);
}

/* Whether a form other than this one is not ruled out. */
static gboolean has_other_rival(const Search *search, const OvConvention *form, const Candidate *best)
{
    for (guint i = 0; i < search->candidates->len; i++)
        if (ov_convention_allows(search->known, &candidate_at(search, i)->form) &&
            !ov_convention_allows(form, &candidate_at(search, i)->form) &&
            ov_candidate_rivals(search, candidate_at(search, i), best))
            return TRUE;
    return FALSE;
}

static gboolean choose_form(OvConvention *form, const Search *search, GError **error)
{
    const Candidate *best = ov_search_best(search, &(OvConvention){0});
    OvConvention shown = best->form;

    shown.units_per_m = best->ratio * (search->known->pose_units_per_m ? search->known->pose_units_per_m : 1);
    shown.pose_units_per_m = search->known->pose_units_per_m;
    *form = *search->known;
    if (!has_rival(search, form, best) && ov_agreeing_share(best->agreement) >= OV_MIN_AGREEING)
        return ov_refuse_known(&shown, best, ov_search_best(search, form), error);
    best = ov_search_best(search, form);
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
    if (form->axes >= OV_AXES_UNITY && !search->known->axes && ov_candidate_convinces(best))
        return ov_fail(error,
                       "its poses are left-handed, or its depth images are flipped; if the former, give "
                       "camera_axes: %s in capture.yaml, which negates the world's x",
                       form->axes == OV_AXES_UNITY ? "unity" : "unreal");
    *form = ov_search_best(search, form)->form;
    return TRUE;
}

gboolean ov_find_convention(OvConvention *convention, const OvConvention *usual, const GArray *views,
                            GError **error)
{
    const OvConvention known = *convention;
    g_auto(Search) search = ov_search_run(&known, usual, views);
    const Candidate *best = ov_search_best(&search, &(OvConvention){0});

    if (best->support < OV_AGREEMENT_POINTS || ov_agreeing_share(best->agreement) < HOPELESS) {
        const OvConvention likely = {ov_readings_are_millimetres(search.readings) ? MILLIMETRES : 0,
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
    return choose_form(convention, &search, error) && ov_find_units(convention, &search, error);
}
