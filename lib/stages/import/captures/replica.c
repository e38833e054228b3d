/* Replica as iMAP rendered it, and NICE-SLAM and ConceptGraphs use it: results/frameN.jpg, results/depthN.png
 * and traj.txt, with cam_params.json beside the scenes. */
#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "stages/import/captures/keyed.h"

static const OvKeyedFiles FILES = {.color = "results/frame", .depth = "results/depth"};
static const char *const CAMERA_FILES[] = {"cam_params.json", "../cam_params.json", NULL};
static const char POSES[] = "traj.txt";

static gboolean matches(const char *folder)
{
    return !ov_is_folder(folder, "depth") && ov_keyed_exists(folder, FILES.depth, NULL);
}

static gboolean read_camera(OvScan *scan, OvCaptureFiles *capture, const char *path, GError **error)
{
    g_autoptr(json_t) tree = ov_json_read(path, error);
    double values[7];
    OvCamera camera;

    if (!tree)
        return FALSE;
    if (!ov_members_numbers(values, json_object_get(tree, "camera"),
                            (const char *[]){"w", "h", "fx", "fy", "cx", "cy", "scale", NULL}, error) ||
        !ov_intrinsics_from_numbers(&camera, values, 6, error) ||
        !(values[6] >= 1 || ov_fail(error, "expected a scale of 1 or more, found %g", values[6])))
        return ov_fail_in(error, "%s: camera", path);
    for (size_t i = 0; i < scan->shots->len; i++)
        ov_scan_shot(scan, i)->frame.color = camera;
    capture->fixed.units_per_m = values[6];
    return TRUE;
}

/* Line N is frame N's, so that frames may have been left out. Where the counts match, they pair in order. */
static gboolean read_poses(OvScan *scan, const char *path, GError **error)
{
    g_autoptr(GArray) poses = ov_trajectory_read(path, FALSE, error);

    for (size_t i = 0; poses && i < scan->shots->len; i++) {
        OvShot *shot = ov_scan_shot(scan, i);
        gint64 line = (gint64)i;

        if (poses->len != scan->shots->len &&
            !ov_text_integer(&line, ov_keyed_key(&FILES, shot), 0, poses->len - 1))
            return ov_fail(error, "%s: has %u poses, and none for %s", path, poses->len, shot->frame.name);
        shot->frame.world_from_cam = g_array_index(poses, OvStampedPose, line).pose;
    }
    return poses != NULL;
}

static gboolean read_scene(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    g_autofree char *camera = ov_find_path(capture->path, CAMERA_FILES);

    return ov_keyed_add_shots(scan, capture, &FILES, error) &&
           (!camera || read_camera(scan, capture, camera, error)) &&
           (!capture->posed || read_poses(scan, ov_scan_text(scan, "%s/%s", capture->path, POSES), error));
}

static gboolean list_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    ov_inputs_take(files, ov_find_path(capture->path, CAMERA_FILES));
    ov_inputs_take(files, g_build_filename(capture->path, POSES, NULL));
    return ov_keyed_inputs(files, capture, &FILES, error);
}

const OvCaptureLayout ov_layout_replica = {.name = "Replica",
                                           matches,
                                           ov_always_posed,
                                           read_scene,
                                           list_inputs,
                                           .usual = {6553.5, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV}};
