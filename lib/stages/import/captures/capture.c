#include "stages/import/captures/capture.h"

#include "base/log.h"
#include "formats/files.h"
#include "geom/gravity.h"
#include "stages/import/captures/convention.h"
#include "stages/import/source.h"

#include <string.h>

static const char *const SETTINGS_FILES[] = {"capture.yaml", "capture.yml", NULL};
static const char *const INTRINSICS_FILES[] = {
    "K.txt",           "intrinsics.txt",        "intrinsic.txt",          "camera-intrinsics.txt",
    "calibration.txt", "camera_matrix.csv",     "intrinsics.json",        "intrinsic.json",
    "camera.json",     "camera_intrinsic.json", "camera_primesense.json", NULL};

/* In root/below, or the nearest folder above it in the source; with `beside_root`, also one further. Goes by
 * the names, since captures are often links. */
static char *find_upwards(const char *root, const char *below, gboolean beside_root, const char *const *names)
{
    g_autofree char *folder = g_build_filename(root, below, NULL), *above = g_path_get_dirname(below);
    char *path = ov_find_path(folder, names);

    if (path || (!*below && !beside_root))
        return path;
    if (*below)
        return find_upwards(root, g_str_equal(above, ".") ? "" : above, beside_root, names);

    g_autofree char *parent = g_build_filename(root, "..", NULL);

    return ov_find_path(parent, names);
}

/* A sequence of the original download, or of 3DMatch's copy, such as 7-scenes-redkitchen/seq-01. */
static gboolean is_seven_scenes(const char *sequence)
{
    g_autofree char *absolute = g_canonicalize_filename(sequence, NULL),
                    *scene = g_path_get_dirname(absolute), *name = g_path_get_basename(scene);

    return ov_is_file(sequence, "../TrainSplit.txt") || g_str_has_prefix(name, "7-scenes-");
}

OvCapture *ov_capture_open(const OvCaptureLayout *layout, const char *root, const char *below,
                           const char *settings_path, GError **error)
{
    g_autoptr(OvCapture) capture = g_new(OvCapture, 1);
    g_autofree char *path = g_build_filename(root, below, NULL);
    /* The sequences of 7-Scenes and 3DMatch share the files beside them. */
    gboolean shares = layout == &ov_layout_numbered && !*below;
    g_autofree char *top = g_file_test(root, G_FILE_TEST_IS_DIR) ? g_strdup(root) : g_path_get_dirname(root);

    *capture = (OvCapture){.layout = layout, g_strdup(path), g_strdup(below)};
    capture->settings_path =
        settings_path ? g_strdup(settings_path) : find_upwards(top, below, shares, SETTINGS_FILES);
    capture->intrinsics_path = layout ? find_upwards(top, below, shares, INTRINSICS_FILES) : NULL;
    capture->is_seven_scenes = layout == &ov_layout_numbered && is_seven_scenes(path);
    if (!ov_capture_settings_read(&capture->settings, capture->settings_path,
                                  layout ? layout->own_settings : NULL, error))
        return NULL;
    if (!layout)
        return g_steal_pointer(&capture);
    capture->files = (OvCaptureFiles){.path = capture->path, &capture->settings, .fixed = layout->fixed};
    memcpy(capture->files.fixed_up, layout->fixed_up, sizeof layout->fixed_up);
    capture->files.posed =
        capture->settings.convention.direction != OV_POSES_NONE && layout->has_poses(&capture->files);
    if (!capture->files.posed) {
        capture->loose_frames = ov_scan_new(below);
        if (!layout->read(capture->loose_frames, &capture->files, error))
            return NULL;
    }
    return g_steal_pointer(&capture);
}

void ov_capture_free(OvCapture *capture)
{
    g_free(capture->path);
    g_free(capture->below);
    g_free(capture->settings_path);
    g_free(capture->intrinsics_path);
    ov_capture_settings_clear(&capture->settings);
    ov_scan_free(capture->loose_frames);
    g_free(capture);
}

static gboolean has_intrinsics(const OvCapture *capture, const OvShot *first)
{
    return capture->settings.intrinsics.fx || first->frame.color.fx || capture->intrinsics_path;
}

/* ---- Depth scale, poses and gravity ---- */

static void apply_convention(OvScan *scan, const OvConvention *convention, const OvCaptureSettings *settings)
{
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;
        float saturated_m = UINT16_MAX / (float)convention->units_per_m; /* some sensors' "no reading" */

        frame->units_per_m = (float)convention->units_per_m;
        frame->max_depth_m =
            settings->max_depth_m ? MIN((float)settings->max_depth_m, saturated_m) : saturated_m;
        frame->world_from_cam = ov_convention_pose(convention, &frame->world_from_cam);
    }
}

static OvVector vector_of(const double values[3])
{
    return (OvVector){values[0], values[1], values[2]};
}

static gboolean ask_for_up(const OvCapture *capture, GError **error)
{
    return ov_fail_in(error, "%s: cannot tell which way is up", capture->path);
}

/* Left alone unless clearly sideways: to a camera that looks straight down, any way is upright. */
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
    return down > clear_rise ? 2 : 0;
}

static void stand_upright(OvScan *scan, OvVector up)
{
    OvRigid world_from_source = ov_level_rotation(up);

    if (scan->shots->len) {
        OvRigid first = ov_rigid_compose(&world_from_source, &ov_scan_shot(scan, 0)->frame.world_from_cam);

        for (int k = 0; k < 3; k++)
            world_from_source.m[k][3] = 0 - ov_near_origin(first.m[k][3]);
    }

    ov_scan_place(scan, &world_from_source);
    for (size_t i = 0, turns = (size_t)quarter_turns(scan); i < scan->shots->len; i++)
        ov_scan_shot(scan, i)->quarter_turns = (int)turns;
}

static gboolean find_up(OvVector *up, const OvCapture *capture, const double fixed_up[3], GArray *views,
                        const OvConvention *convention, GError **error)
{
    *up = vector_of(capture->settings.up);
    if (ov_length(*up) == 0)
        *up = vector_of(fixed_up);
    if (ov_length(*up) > 0)
        return TRUE;
    for (guint i = 0; i < views->len; i++) {
        OvRigid *pose = &g_array_index(views, OvDepthView, i).pose;

        *pose = ov_convention_pose(convention, pose);
    }
    if (!ov_up_from_views(up, views, convention->units_per_m, capture->settings.image_up,
                          vector_of(capture->layout->usual_up), error))
        return ask_for_up(capture, error);
    *up = ov_snap_to_axis(*up);
    return TRUE;
}

static gboolean read_posed(OvScan *scan, const OvCapture *capture, GError **error)
{
    const OvCaptureLayout *layout = capture->layout;
    OvConvention convention = capture->settings.convention;
    OvCaptureFiles files = capture->files;
    gboolean doubtful;
    OvVector up;

    if (!layout->read(scan, &files, error))
        return FALSE;
    if (layout == &ov_layout_arkit && scan->shots->len && !has_intrinsics(capture, ov_scan_shot(scan, 0))) {
        ov_scan_skip(scan, "videos without lowres_wide_intrinsics", NULL);
        g_array_set_size(scan->shots, 0);
    }
    if (!scan->shots->len)
        return TRUE;
    ov_scan_drop_lost(scan);
    if (!scan->shots->len)
        return ov_fail(error, "%s: none of its poses is a rotation and a shift", capture->path);

    g_autoptr(GArray) views =
        ov_capture_calibrate(scan, capture, error) ? ov_sample_views(scan, error) : NULL;

    if (!views)
        return FALSE;
    if (!ov_find_convention(&convention, &doubtful, files.fixed.direction ? &files.fixed : &layout->usual,
                            views, error))
        return ov_fail_in(error, "%s", capture->path);
    if (!find_up(&up, capture, files.fixed_up, views, &convention, error))
        return FALSE;
    apply_convention(scan, &convention, &capture->settings);
    stand_upright(scan, up);

    g_autofree char *found = ov_convention_describe(&convention), *found_up = ov_up_describe(up);

    ov_note("%s (%s): %s, up: %s", scan->name, layout->name, found, found_up);
    if (doubtful)
        ov_warn("%s: its frames' depth does not confirm %s", capture->path, found);
    return !layout->annotate || layout->annotate(scan, capture->path, error);
}

gboolean ov_capture_read(OvScan *scan, const OvCapture *capture, GError **error)
{
    if (*capture->below && ov_is_file(capture->path, OV_BOXES_FILE))
        scan->boxes_file = ov_scan_text(scan, "%s/" OV_BOXES_FILE, capture->path);
    return (capture->layout ? read_posed : ov_capture_read_cloud)(scan, capture, error);
}

/* ---- Frames without poses ---- */

gboolean ov_capture_prepare_frames(OvCapture *capture, GError **error)
{
    OvScan *frames = capture->loose_frames;
    OvConvention convention = {capture->settings.convention.units_per_m, OV_POSES_NONE, OV_AXES_OPENCV};
    g_autoptr(GArray) views =
        ov_capture_calibrate(frames, capture, error) ? ov_sample_views(frames, error) : NULL;

    if (!views)
        return FALSE;
    if (!ov_find_depth_scale(&convention, &capture->layout->usual, views, error))
        return ov_fail_in(error, "%s", capture->path);
    capture->loose_edge = capture->settings.image_up;
    if (!capture->loose_edge && ov_length(vector_of(capture->settings.up)) == 0 &&
        !ov_edge_of_frames(&capture->loose_edge, views, convention.units_per_m, error))
        return ask_for_up(capture, error);
    apply_convention(frames, &convention, &capture->settings);
    for (size_t i = 0; i < frames->shots->len; i++)
        ov_shot_unload(ov_scan_shot(frames, i));

    g_autofree char *found = ov_convention_describe(&convention);

    ov_note("%s (%s): %s; each frame is a scene", capture->path, capture->layout->name, found);
    return TRUE;
}

gboolean ov_capture_read_frame(OvScan *scan, const OvCapture *capture, size_t frame, GError **error)
{
    OvVector up = vector_of(capture->settings.up);

    scan->is_frame = TRUE;
    *ov_scan_add_shot(scan) = *ov_scan_shot(capture->loose_frames, frame);
    if (ov_length(up) == 0) {
        g_autoptr(GArray) views = ov_sample_views(scan, error);

        if (!views)
            return FALSE;
        if (!ov_up_in_frame(&up, (const OvDepthView *)views->data, ov_scan_shot(scan, 0)->frame.units_per_m,
                            capture->loose_edge, capture->settings.image_up != OV_EDGE_UNKNOWN)) {
            ov_scan_skip(scan, "frames that do not show which way is up (capture.yaml can give it)", NULL);
            ov_scan_keep_shots(scan, &(gboolean){FALSE});
            return TRUE;
        }
    }
    stand_upright(scan, up);
    return TRUE;
}
