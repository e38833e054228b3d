/* From the frames that a layout lists to frames in metres, in a world whose z is up: what is not known is
 * chosen, and the outcome is checked. */
#include "base/log.h"
#include "formats/files.h"
#include "geom/quantile.h"
#include "stages/import/captures/capture.h"
#include "stages/import/captures/check.h"
#include "stages/import/captures/convention.h"
#include "stages/import/captures/readings.h"
#include "stages/import/source.h"

typedef struct {
    const OvCapture *capture;
    OvScan *scan;
    OvConvention convention, usual;
    double given_units_per_m; /* of inverse depth, whose convention is that of the z made from it */
    OvSample sample;
} Frames;

static void clear_frames(Frames *frames)
{
    ov_sample_clear(&frames->sample);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Frames, clear_frames)

static gboolean checks(const Frames *frames, OvCheck part)
{
    return !(frames->capture->settings.unchecked & part);
}

static OvVector vector_of(const double values[3])
{
    return (OvVector){values[0], values[1], values[2]};
}

static gboolean ask_for_up(GError **error)
{
    return ov_fail_in(error, "cannot tell which way is up");
}

/* ---- Depth ---- */

static gboolean sample_as(Frames *frames, OvDepthKind kind, GError **error)
{
    frames->convention.depth_kind = kind;
    for (size_t i = 0; i < frames->scan->shots->len; i++) {
        ov_scan_shot(frames->scan, i)->depth_kind = kind;
        ov_scan_shot(frames->scan, i)->inverse_product = (float)(frames->given_units_per_m * MILLIMETRES);
    }
    return ov_sample_take(&frames->sample, frames->scan, error);
}

/* Calibrates the shots, starts the convention from what is given or fixed, and samples the depth as z. */
static gboolean prepare_depth(Frames *frames, const OvConvention *fixed, GError **error)
{
    const OvCapture *capture = frames->capture;
    OvConvention given = capture->settings.convention;
    OvDepthKind shown;

    if (!ov_capture_calibrate(frames->scan, capture, error))
        return FALSE;
    given.depth_gain = ov_scan_shot(frames->scan, 0)->depth_gain;
    if (given.units_per_m && given.depth_gain != 1) /* which then makes millimetres of it */
        given.units_per_m = MILLIMETRES;
    frames->convention = ov_convention_merged(&given, fixed);
    frames->usual = ov_convention_merged(
        &(OvConvention){.units_per_m = given.depth_gain != 1 ? MILLIMETRES : 0}, &capture->layout->usual);
    if (given.depth_kind == OV_DEPTH_INVERSE) {
        frames->given_units_per_m = given.units_per_m;
        frames->convention.units_per_m = MILLIMETRES;
        frames->convention.depth_gain = MILLIMETRES / capture->settings.convention.units_per_m;
    }
    if (!sample_as(frames, frames->convention.depth_kind, error))
        return FALSE;
    if (!ov_readings_measure(frames->sample.views).median)
        return ov_fail(error, "%s: its depth images have no readings", capture->path);
    if (!checks(frames, OV_CHECK_DEPTH) || ov_check_flatness(&shown, frames->sample.views, NULL))
        return TRUE;
    if (!frames->convention.depth_kind && shown == OV_DEPTH_RAY && !sample_as(frames, shown, error))
        return FALSE;
    return ov_check_flatness(&shown, frames->sample.views, error) || ov_fail_in(error, "%s", capture->path);
}

static void apply_convention(Frames *frames)
{
    const OvConvention *convention = &frames->convention;
    const float max_depth_m = (float)frames->capture->settings.max_depth_m;
    const float saturated_m = UINT16_MAX / (float)convention->units_per_m; /* some sensors' "no reading" */

    for (size_t i = 0; i < frames->scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(frames->scan, i)->frame;

        frame->units_per_m = (float)convention->units_per_m;
        frame->max_depth_m = max_depth_m ? MIN(max_depth_m, saturated_m) : saturated_m;
        frame->world_from_cam = ov_convention_pose(convention, &frame->world_from_cam);
    }
    for (guint i = 0; i < frames->sample.views->len; i++) {
        OvRigid *pose = &g_array_index(frames->sample.views, OvDepthView, i).pose;

        *pose = ov_convention_pose(convention, pose);
    }
}

static gboolean check_sizes_and_color(Frames *frames, OvVector up, GError **error)
{
    const double units_per_m = frames->convention.units_per_m;

    return (!checks(frames, OV_CHECK_SIZES) ||
            ov_check_sizes(frames->sample.views, units_per_m, up, error)) &&
           (!checks(frames, OV_CHECK_COLOR) ||
            ov_check_color(&frames->sample, frames->scan, units_per_m, error));
}

/* Says which convention failed the check. */
static gboolean fail_with(const Frames *frames, GError **error)
{
    g_autofree char *text = ov_convention_describe(&frames->convention);

    return ov_fail_in(error, "with %s", text);
}

/* ---- Up ---- */

/* Clockwise, that stand the images upright; -1 where that is unclear: to a camera that looks straight down,
 * any way is upright. */
static int quarter_turns(const OvScan *scan)
{
    const double clear_rise = 0.4;
    double right = 0, down = 0; /* how far the images' x and y rise */

    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvRigid *pose = &ov_scan_shot(scan, i)->frame.world_from_cam;

        right += ov_rigid_is_valid(pose) ? pose->m[2][0] / scan->shots->len : 0;
        down += ov_rigid_is_valid(pose) ? pose->m[2][1] / scan->shots->len : 0;
    }
    if (fabs(right) > MAX(fabs(down), clear_rise))
        return right < 0 ? 1 : 3;
    return down > clear_rise ? 2 : down < -clear_rise ? 0 : -1;
}

/* The origin goes by the cameras' median, which a few wrong poses do not move. */
static gboolean stand_upright(OvScan *scan, OvVector up, const OvCaptureSettings *settings, GError **error)
{
    static const OvImageEdge TOP_AFTER_TURNS[] = {OV_EDGE_TOP, OV_EDGE_LEFT, OV_EDGE_BOTTOM, OV_EDGE_RIGHT};
    const size_t n = scan->shots->len;
    OvRigid world_from_source = ov_level_rotation(up);
    g_autofree float *positions = g_new(float, n);

    for (int k = 0; k < 3; k++) {
        for (size_t i = 0; i < n; i++)
            positions[i] =
                (float)ov_rigid_compose(&world_from_source, &ov_scan_shot(scan, i)->frame.world_from_cam)
                    .m[k][3];
        world_from_source.m[k][3] = 0 - ov_near_origin(ov_quantile(positions, n, 0.5F));
    }
    ov_scan_place(scan, &world_from_source);

    int turns = quarter_turns(scan);

    if (settings->image_up && turns >= 0 && TOP_AFTER_TURNS[turns] != settings->image_up)
        return ov_fail(error, "image_up in %s is not the edge of its images that is up", settings->path);
    for (int k = 0; k < 4 && turns < 0; k++)
        turns = TOP_AFTER_TURNS[k] == settings->image_up ? k : turns;
    for (size_t i = 0; i < n; i++)
        ov_scan_shot(scan, i)->quarter_turns = MAX(turns, 0);
    return TRUE;
}

static gboolean find_up(OvVector *up, const Frames *frames, const double fixed_up[3], GError **error)
{
    const OvCapture *capture = frames->capture;
    const GArray *views = frames->sample.views;
    const double units_per_m = frames->convention.units_per_m;

    *up = vector_of(ov_length(vector_of(capture->settings.up)) > 0 ? capture->settings.up : fixed_up);
    if (ov_length(*up) > 0)
        return !checks(frames, OV_CHECK_UP) || ov_check_up(*up, views, units_per_m, error) ||
               ov_fail_in(error, "check up in capture.yaml (unchecked: up imports it as it is)");
    if (!ov_up_from_views(up, views, units_per_m, capture->settings.image_up,
                          vector_of(capture->layout->usual_up), error))
        return ask_for_up(error);
    *up = ov_snap_to_axis(*up);
    return TRUE;
}

/* ---- Frames with poses ---- */

static gboolean is_at_origin(const OvRigid *pose)
{
    for (int k = 0; k < 3; k++)
        if (fabs(pose->m[k][k] - 1) + fabs(pose->m[k][3]) > 1e-6)
            return FALSE;
    return TRUE;
}

static gboolean place_frames(OvVector *up, Frames *frames, const OvCaptureFiles *files, GError **error)
{
    OvConvention *convention = &frames->convention;

    if (!files->bare_quaternions)
        convention->order = OV_ORDER_XYZW;
    if ((checks(frames, OV_CHECK_FRAMES) || !convention->units_per_m || !convention->direction) &&
        !ov_find_convention(convention, &frames->usual, frames->sample.views, error))
        return FALSE;

    g_autofree gboolean *is_identity = g_new(gboolean, frames->scan->shots->len);

    for (size_t i = 0; i < frames->scan->shots->len; i++)
        is_identity[i] = is_at_origin(&ov_scan_shot(frames->scan, i)->frame.world_from_cam);
    apply_convention(frames);
    if (checks(frames, OV_CHECK_FRAMES) &&
        !(ov_check_track(frames->scan, is_identity, error) &&
          ov_check_agreement(&frames->sample, frames->scan, convention->units_per_m, error)))
        return fail_with(frames, error);
    return find_up(up, frames, files->fixed_up, error) &&
           (check_sizes_and_color(frames, *up, error) || fail_with(frames, error)) &&
           stand_upright(frames->scan, *up, &frames->capture->settings, error);
}

static gboolean has_intrinsics(const OvCapture *capture, const OvShot *first)
{
    return capture->settings.intrinsics.fx || first->frame.color.fx || capture->intrinsics_path;
}

static gboolean read_posed(OvScan *scan, const OvCapture *capture, GError **error)
{
    const OvCaptureLayout *layout = capture->layout;
    OvCaptureFiles files = capture->files;
    g_auto(Frames) frames = {.capture = capture, scan};
    OvVector up;

    if (!layout->read(scan, &files, error) ||
        (!files.bare_quaternions &&
         !ov_capture_settings_refuse(&capture->settings, OV_ABOUT_QUATERNIONS,
                                     "the poses are matrices, or their file names its columns", error)))
        return FALSE;
    if (layout == &ov_layout_arkit && scan->shots->len && !has_intrinsics(capture, ov_scan_shot(scan, 0))) {
        ov_scan_skip(scan, "videos without lowres_wide_intrinsics", NULL);
        g_array_set_size(scan->shots, 0);
    }
    if (!scan->shots->len)
        return TRUE;
    ov_scan_drop_lost(scan);
    if (!scan->shots->len)
        return ov_fail(error,
                       "%s: none of its poses is a rotation and a shift; check their columns, and that they "
                       "have no scale or mirror",
                       capture->path);
    if (!prepare_depth(&frames, &files.fixed, error))
        return FALSE;
    if (!place_frames(&up, &frames, &files, error))
        return ov_fail_in(error, "%s", capture->path);

    g_autofree char *found = ov_convention_describe(&frames.convention), *found_up = ov_up_describe(up);

    ov_note("%s (%s): %s, up: %s", scan->name, layout->name, found, found_up);
    return !layout->annotate || layout->annotate(scan, capture->path, error);
}

gboolean ov_capture_read(OvScan *scan, const OvCapture *capture, GError **error)
{
    if (*capture->below && ov_is_file(capture->path, OV_BOXES_FILE))
        scan->boxes_file = ov_scan_text(scan, "%s/" OV_BOXES_FILE, capture->path);
    return (capture->layout ? read_posed : ov_capture_read_cloud)(scan, capture, error);
}

/* ---- Frames without poses ---- */

static gboolean place_loose_frames(OvImageEdge *edge, Frames *frames, GError **error)
{
    const OvCaptureSettings *settings = &frames->capture->settings;
    OvConvention *convention = &frames->convention;

    *convention = (OvConvention){convention->units_per_m, OV_POSES_NONE, .depth_kind = convention->depth_kind,
                                 convention->depth_gain};
    if (convention->depth_gain != 1)
        convention->units_per_m = MILLIMETRES;
    if (!ov_find_depth_scale(convention, &frames->usual, frames->sample.views, error))
        return FALSE;
    apply_convention(frames);
    if (!check_sizes_and_color(frames, (OvVector){0}, error))
        return fail_with(frames, error);
    *edge = settings->image_up;
    return *edge || ov_length(vector_of(settings->up)) > 0 ||
           ov_edge_of_frames(edge, frames->sample.views, convention->units_per_m, error) || ask_for_up(error);
}

gboolean ov_capture_prepare_frames(OvCapture *capture, GError **error)
{
    g_auto(Frames) frames = {.capture = capture, capture->loose_frames};

    if (!prepare_depth(&frames, &capture->files.fixed, error))
        return FALSE;
    if (!place_loose_frames(&capture->loose_edge, &frames, error))
        return ov_fail_in(error, "%s", capture->path);

    g_autofree char *found = ov_convention_describe(&frames.convention);

    ov_note("%s (%s): %s; each frame is a scene", capture->path, capture->layout->name, found);
    return TRUE;
}

gboolean ov_capture_read_frame(OvScan *scan, const OvCapture *capture, size_t frame, GError **error)
{
    OvVector up = vector_of(capture->settings.up);
    OvShot *shot = ov_scan_add_shot(scan);

    scan->is_frame = TRUE;
    *shot = *ov_scan_shot(capture->loose_frames, frame);
    if (ov_length(up) == 0) {
        g_autofree uint16_t *units = ov_shot_load_depth(shot, error);

        if (!units)
            return FALSE;
        if (!ov_up_in_frame(&up, &(OvDepthView){shot->frame.depth, shot->frame.world_from_cam, units},
                            shot->frame.units_per_m, capture->loose_edge,
                            capture->settings.image_up != OV_EDGE_UNKNOWN)) {
            ov_scan_skip(scan, "frames that do not show which way is up (capture.yaml can give it)", NULL);
            ov_scan_keep_shots(scan, &(gboolean){FALSE});
            return TRUE;
        }
    }
    shot->frame.world_from_cam = OV_RIGID_IDENTITY;
    return stand_upright(scan, up, &capture->settings, error) || ov_fail_in(error, "%s", capture->path);
}
