/* People's own scans in ScanNet's layouts, which say nothing of up: a .sens file, or either export of one. */
#include "formats/files.h"
#include "formats/scannet/parts.h"
#include "stages/import/captures/layouts.h"

#include <string.h>

static const char *const KINDS[] = {".sens", ".jpg", ".pgm", ".txt", NULL};

static gboolean is_in_folders(const char *folder)
{
    return ov_is_file(folder, "intrinsic/intrinsic_depth.txt") || ov_is_file(folder, "intrinsics_depth.txt");
}

static char *sens_path(const char *folder)
{
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL), *name = g_path_get_basename(absolute);

    return g_strdup_printf("%s/%s.sens", folder, name);
}

static gboolean matches(const char *folder)
{
    g_autofree char *sens = sens_path(folder);

    return is_in_folders(folder) || ov_is_file(folder, "_info.txt") || g_file_test(sens, G_FILE_TEST_EXISTS);
}

static gboolean has_poses(const OvCaptureFiles *capture)
{
    return !is_in_folders(capture->path) || ov_layout_plain.has_poses(capture);
}

static gboolean read_scan(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *sens = sens_path(folder);

    if (is_in_folders(folder))
        return ov_layout_plain.read(scan, capture, error) &&
               (capture->settings->intrinsics.fx || ov_scannet_calibrate(scan, folder, error));
    if (!ov_capture_settings_refuse(capture->settings, OV_ABOUT_FOLDERS | OV_ABOUT_POSE_FILE,
                                    "a .sens file or its flat export names its own files", error) ||
        !(ov_is_file(folder, "_info.txt") ? ov_scannet_read_exported(scan, folder, ".", error)
                                          : ov_sens_read(scan, sens, ".", error)))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len; i++) {
        ov_scan_shot(scan, i)->frame.path += strlen("./");
        capture->fixed.units_per_m = ov_scan_shot(scan, i)->frame.units_per_m;
    }
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    g_autofree char *intrinsics = g_build_filename(capture->path, "intrinsic", NULL);

    return ov_inputs_add_folder(files, capture->path, KINDS, error) &&
           ov_inputs_add_folder(files, intrinsics, KINDS, error) &&
           (!is_in_folders(capture->path) || ov_layout_plain.inputs(files, capture, error));
}

const OvCaptureLayout ov_layout_scannet = {.name = "ScanNet's layout",
                                           matches,
                                           has_poses,
                                           read_scan,
                                           list_inputs,
                                           .topics = OV_ABOUT_FOLDERS | OV_ABOUT_POSE_FILE};
