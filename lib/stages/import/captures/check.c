#include "stages/import/captures/check.h"

#include "stages/import/agreement.h"
#include "stages/import/captures/convention.h"
#include "stages/import/captures/readings.h"
#include "stages/import/frame_choice.h"

enum { ANCHORS = 12 };

/* An anchor's partner is the next frame that has moved this far. */
static const double PARTNER_MOTION_M = 0.4;
/* Another kind of depth must straighten this share of the lines, and so many times those that it bends. */
static const double MIN_STRAIGHTENED = 0.04, STRAIGHTENED_PER_BENT = 2;
static const double CEILING_M[2] = {1.6, 10}, SHORTEST_ROOM_M = 1.2;

/* ---- The sample ---- */

gboolean ov_sample_take(OvSample *sample, OvScan *scan, GError **error)
{
    const size_t n = scan->shots->len;
    g_autofree gboolean *taken = g_new0(gboolean, n + 1);

    ov_sample_clear(sample);
    *sample = (OvSample){ov_views_new(), g_array_new(FALSE, FALSE, sizeof(guint))};
    for (size_t a = 0; a < ANCHORS && n; a++) {
        size_t anchor = a * n / ANCHORS, end = (a + 1) * n / ANCHORS, partner = anchor + 1;

        while (partner + 1 < end &&
               ov_motion_between(&ov_scan_shot(scan, anchor)->frame.world_from_cam,
                                 &ov_scan_shot(scan, partner)->frame.world_from_cam) < PARTNER_MOTION_M)
            partner++;
        /* Some apps save colour for only every sixth frame. */
        for (size_t i = anchor; i < end && !ov_scan_shot(scan, anchor)->color_at.file; i++)
            anchor = ov_scan_shot(scan, i)->color_at.file ? i : anchor;
        taken[anchor] = taken[partner] = TRUE;
    }
    for (guint i = 0; i < n; i++) {
        OvShot *shot = ov_scan_shot(scan, i);
        uint16_t *units = taken[i] ? ov_shot_load_depth(shot, error) : NULL;

        if (!taken[i])
            continue;
        if (!units)
            return FALSE;
        ov_shot_unload(shot);
        g_array_append_vals(sample->views,
                            &(OvDepthView){shot->frame.depth, shot->frame.world_from_cam, units}, 1);
        g_array_append_val(sample->shots, i);
    }
    return TRUE;
}

void ov_sample_clear(OvSample *sample)
{
    g_clear_pointer(&sample->views, g_array_unref);
    g_clear_pointer(&sample->shots, g_array_unref);
}

/* ---- The parts of the check ---- */

gboolean ov_check_flatness(OvDepthKind *kind, const GArray *views, GError **error)
{
    static const char *const ADVICE[] = {
        [OV_DEPTH_Z] = "as z, where they were taken as the ray's length; give depth_kind: z",
        [OV_DEPTH_RAY] = "as the ray's length; give depth_kind: ray",
        [OV_DEPTH_INVERSE] = "inverted, as disparity is; give depth_kind: inverse, with the reading at 1 m "
                             "as depth_scale, or else depth_kind: z"};
    double best = MIN_STRAIGHTENED, bent_by_best = 0;

    *kind = OV_DEPTH_UNKNOWN;
    for (OvDepthKind other = OV_DEPTH_Z; other <= OV_DEPTH_INVERSE; other++) {
        double bent, straightened;

        ov_views_straightness(&bent, &straightened, views, other);
        if (straightened > best && straightened > STRAIGHTENED_PER_BENT * bent) {
            best = straightened;
            bent_by_best = bent;
            *kind = other;
        }
    }
    return !*kind ||
           ov_fail(error,
                   "its surfaces are curved: %.0f%% of lines are straight only as the depth is read, and "
                   "%.0f%% only with the readings %s in capture.yaml (unchecked: depth imports it as it is)",
                   100 * bent_by_best, 100 * best, ADVICE[*kind]);
}

/* The views' mean error, 1 - closeness, with their focal lengths times `factor`. */
static double error_at_focal(double *points, const GArray *views, double units_per_m, float factor)
{
    enum { POINTS_ACROSS = 12 };
    g_autofree OvDepthView *view = g_memdup2(views->data, views->len * sizeof *view);
    OvAgreement sum = {0};

    for (guint b = 0; b < views->len; b++) {
        view[b].camera.fx *= factor;
        view[b].camera.fy *= factor;
        for (guint a = 0; a < b; a++)
            ov_agreement_add(&sum, ov_compare_views(&view[a], &view[b], units_per_m, 0, POINTS_ACROSS));
    }
    *points = sum.agreeing + sum.conflicting;
    return 1 - sum.closeness / MAX(*points, 1);
}

/* Agreement is too blunt to calibrate by, but shows focal lengths that are far off. */
static gboolean check_focal(const GArray *views, double units_per_m, GError **error)
{
    static const float FACTORS[] = {0.7F, 0.8F, 0.88F, 1.14F, 1.25F, 1.43F};
    const double least_points = 300, better = 0.6, least_gain = 0.05;
    double points, other_points, own = error_at_focal(&points, views, units_per_m, 1),
                                 best = MIN(better * own, own - least_gain), factor = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(FACTORS) && points > least_points && best > 0; i++) {
        const double other = error_at_focal(&other_points, views, units_per_m, FACTORS[i]);

        if (other < best && other_points > least_points) {
            best = other;
            factor = FACTORS[i];
        }
    }
    return !factor ||
           ov_fail(
               error,
               "its frames agree better with %.2g times its focal lengths (an error of %.2f, against %.2f); "
               "check intrinsics and distortion in capture.yaml (unchecked: frames imports it as it is)",
               factor, best, own);
}

static void leave_sample(OvSample *sample, guint view)
{
    g_array_remove_index(sample->views, view);
    g_array_remove_index(sample->shots, view);
}

gboolean ov_check_agreement(OvSample *sample, OvScan *scan, double units_per_m, GError **error)
{
    scan->check_frames = scan->shots->len > sample->shots->len;
    for (guint i = sample->shots->len; i-- > 0;)
        if (ov_scan_shot(scan, g_array_index(sample->shots, guint, i))->contradicts)
            leave_sample(sample, i);

    g_autoptr(GArray) small = ov_views_in_convention(sample->views, &(OvConvention){0}, OV_AGREEMENT_SIDE);
    g_autofree gboolean *keep = g_new(gboolean, small->len);

    if (!ov_find_consensus(keep, small, units_per_m, error))
        return FALSE;
    for (guint i = small->len; i-- > 0;) {
        if (keep[i])
            continue;
        ov_scan_shot(scan, g_array_index(sample->shots, guint, i))->contradicts = !scan->check_frames;
        leave_sample(sample, i);
        g_array_remove_index(small, i);
    }
    return check_focal(small, units_per_m, error);
}

gboolean ov_check_sizes(const GArray *views, double units_per_m, OvVector up, GError **error)
{
    static const char ADVICE[] = "check depth_scale and pose_scale (units per metre) in capture.yaml "
                                 "(unchecked: sizes imports it as it is)";
    const double median_m = ov_readings_measure(views).median / units_per_m;

    if (!is_within(median_m, ROOM_MEDIAN_M))
        return ov_fail(error, "its median depth is %.3g m, which is not a room's; %s", median_m, ADVICE);
    if (ov_length(up) == 0)
        return TRUE;

    g_auto(OvSurfaces) surfaces = ov_surfaces_find((const OvDepthView *)views->data, views->len, units_per_m);
    const OvEnclosure room = ov_surfaces_enclosure(&surfaces, up);

    if (room.height && (room.height < CEILING_M[0] || room.height > CEILING_M[1]))
        return ov_fail(error, "its ceiling is %.2g m above its floor; %s", room.height, ADVICE);
    return !room.length || room.length >= SHORTEST_ROOM_M ||
           ov_fail(error, "its room is %.2g m long; %s", room.length, ADVICE);
}
