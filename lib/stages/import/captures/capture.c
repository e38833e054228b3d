/* Finding the files that describe a capture. */
#include "stages/import/captures/capture.h"

#include "formats/files.h"

#include <string.h>

static const char *const INTRINSICS_FILES[] = {"K.txt",
                                               "intrinsics.txt",
                                               "intrinsic.txt",
                                               "camera-intrinsics.txt",
                                               "calibration.txt",
                                               "camera_matrix.csv",
                                               "intrinsics.json",
                                               "intrinsic.json",
                                               "camera.json",
                                               "camera_intrinsic.json",
                                               "camera_primesense.json",
                                               "camera_info.yaml",
                                               "calibration.yaml",
                                               "calibration.yml",
                                               "intrinsics.yaml",
                                               "camera.yaml",
                                               "calibration.json",
                                               "camera_info.json",
                                               "camera_matrix.txt",
                                               "cam_K.txt",
                                               NULL};
static const char *const DISTORTION_FILES[] = {
    "distortion.txt", "dist.txt", "dist_coeffs.txt", "distortion_coefficients.txt", "D.txt", NULL};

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

static char *find_for(const OvCapture *capture, const char *top, const char *const *names)
{
    /* The sequences of 7-Scenes and 3DMatch share the files beside them. */
    const gboolean shares = capture->layout == &ov_layout_numbered && !*capture->below;
    char *path = ov_find_path_in_any_case(capture->path, names);

    return path ? path : find_upwards(top, capture->below, shares, names);
}

/* A setting is used or refused, never ignored. */
static gboolean check_settings_apply(const OvCapture *capture, GError **error)
{
    const OvCaptureSettings *settings = &capture->settings;
    const OvPoseDirection direction = settings->convention.direction;

    if (!capture->layout)
        return ov_capture_settings_refuse(settings, ~0U, "a point cloud takes only depth_scale and up",
                                          error);
    if (!ov_capture_settings_refuse(settings,
                                    (OV_ABOUT_FOLDERS | OV_ABOUT_POSE_FILE) & ~capture->layout->topics,
                                    "the capture's format names its own files", error))
        return FALSE;
    return capture->files.posed ||
           (ov_capture_settings_refuse(settings, OV_ABOUT_POSES | OV_ABOUT_POSE_FILE,
                                       "the capture has no poses", error) &&
            (!direction || direction == OV_POSES_NONE ||
             ov_fail(error, "%s: gives poses, but %s has none; name their file with pose_file",
                     settings->path, capture->path)));
}

OvCapture *ov_capture_open(const OvCaptureLayout *layout, const char *root, const char *below,
                           const char *settings_path, GError **error)
{
    g_autoptr(OvCapture) capture = g_new(OvCapture, 1);
    g_autofree char *top = g_file_test(root, G_FILE_TEST_IS_DIR) ? g_strdup(root) : g_path_get_dirname(root);
    const OvCaptureSettings *settings = &capture->settings;

    *capture = (OvCapture){.layout = layout, g_build_filename(root, below, NULL), g_strdup(below)};
    capture->settings_path =
        settings_path ? g_strdup(settings_path) : find_for(capture, top, ov_settings_files);
    if (!ov_capture_settings_read(&capture->settings, capture->settings_path,
                                  layout ? layout->own_settings : NULL, error))
        return NULL;
    if (layout) {
        capture->intrinsics_path =
            settings->intrinsics_file
                ? ov_capture_path(g_file_test(capture->path, G_FILE_TEST_IS_DIR) ? capture->path : top,
                                  settings->intrinsics_file)
                : find_for(capture, top, INTRINSICS_FILES);
        capture->distortion_path = find_for(capture, top, DISTORTION_FILES);
        capture->is_seven_scenes = layout == &ov_layout_numbered && is_seven_scenes(capture->path);
        capture->files = (OvCaptureFiles){.path = capture->path, settings, .fixed = layout->fixed};
        memcpy(capture->files.fixed_up, layout->fixed_up, sizeof layout->fixed_up);
        capture->files.posed =
            settings->convention.direction != OV_POSES_NONE && layout->has_poses(&capture->files);
    }
    if (!check_settings_apply(capture, error))
        return NULL;
    if (layout && !capture->files.posed) {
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
    g_free(capture->distortion_path);
    ov_capture_settings_clear(&capture->settings);
    ov_scan_free(capture->loose_frames);
    g_free(capture);
}
