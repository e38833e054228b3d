/* 7-Scenes and 3DMatch: frame-NNNNNN.color.png, .depth.png and .pose.txt. */
#include "formats/calibration.h"
#include "formats/files.h"
#include "stages/import/captures/layouts.h"

#include <string.h>

static const char NUMBERED_DEPTH[] = ".depth.png", NUMBERED_POSE[] = ".pose.txt";

static gboolean has_file_ending(const char *folder, const char *ending)
{
    g_auto(GStrv) names = ov_list_folder(folder, (const char *const[]){ending, NULL}, NULL);

    return names && names[0];
}

static gboolean numbered_matches(const char *folder)
{
    return has_file_ending(folder, NUMBERED_DEPTH);
}

static gboolean numbered_has_poses(const OvCaptureFiles *capture)
{
    return has_file_ending(capture->path, NUMBERED_POSE);
}

static gboolean numbered_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_auto(GStrv) depths = ov_list_folder(folder, (const char *const[]){NUMBERED_DEPTH, NULL}, error);
    const char *color_kind = has_file_ending(folder, ".color.jpg")   ? "jpg"
                             : has_file_ending(folder, ".color.png") ? "png"
                                                                     : NULL;

    for (size_t i = 0; depths && depths[i]; i++) {
        const char *name =
            ov_scan_text(scan, "%.*s", (int)(strlen(depths[i]) - strlen(NUMBERED_DEPTH)), depths[i]);
        OvShot *shot = ov_capture_add_shot(
            scan, folder, color_kind ? ov_scan_text(scan, "%s.color.%s", name, color_kind) : NULL, depths[i]);

        shot->frame.name = name;
        if (capture->posed &&
            !ov_pose_read(&shot->frame.world_from_cam,
                          ov_scan_text(scan, "%s/%s%s", folder, name, NUMBERED_POSE), error))
            return FALSE;
    }
    return depths != NULL;
}

static gboolean numbered_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    return ov_inputs_add_folder(
        files, folder, (const char *const[]){".color.jpg", ".color.png", NUMBERED_DEPTH, NUMBERED_POSE, NULL},
        error);
}

const OvCaptureLayout ov_layout_numbered = {.name = "7-Scenes or 3DMatch",
                                            numbered_matches,
                                            numbered_has_poses,
                                            numbered_read,
                                            numbered_inputs,
                                            .usual = {1000, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV}};
