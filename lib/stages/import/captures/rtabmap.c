/* What `rtabmap-export --images --poses_camera` writes: NAME_rgb/, NAME_depth/ and NAME_calib/, with files
 * named by time or by node, and NAME_camera_poses.txt. */
#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "stages/import/captures/keyed.h"

#include <string.h>

static const char CALIBRATIONS[] = "_calib";
static const double SAME_MOMENT_S = 2e-6; /* names and poses both have six decimals */

typedef struct {
    OvKeyedFiles files;
    const char *poses;
    gboolean of_robot; /* the poses are its base's, and not the camera's */
} Export;

static GStrv list_exports(const char *folder, GError **error)
{
    return ov_list_folder(folder, (const char *[]){CALIBRATIONS, NULL}, error);
}

static gboolean has_part(const char *folder, const char *calibrations, const char *part)
{
    g_autofree char *name =
        g_strdup_printf("%.*s%s", (int)(strlen(calibrations) - strlen(CALIBRATIONS)), calibrations, part);

    return ov_is_folder(folder, name);
}

static gboolean matches(const char *folder)
{
    g_auto(GStrv) names = list_exports(folder, NULL);

    return names && names[0] && (has_part(folder, names[0], "_depth") || has_part(folder, names[0], "_left"));
}

/* The strings are the scan's. */
static gboolean find_export(Export *export, OvScan *scan, const char *folder, GError **error)
{
    g_auto(GStrv) names = list_exports(folder, error);

    if (!names)
        return FALSE;
    if (g_strv_length(names) != 1)
        return ov_fail(error, "%s: holds %u exports of RTAB-Map; give each a folder", folder,
                       g_strv_length(names));
    if (!has_part(folder, names[0], "_depth"))
        return ov_fail(error, "%s: is RTAB-Map's export of stereo images, which has no depth", folder);

    const char *name = ov_scan_text(scan, "%.*s", (int)(strlen(names[0]) - strlen(CALIBRATIONS)), names[0]);
    const char *camera_poses = ov_scan_text(scan, "%s/%s_camera_poses.txt", folder, name);

    export->files =
        (OvKeyedFiles){ov_scan_text(scan, "%s_rgb/", name),        ov_scan_text(scan, "%s_depth/", name),
                       ov_scan_text(scan, "%s_confidence/", name), 100,
                       ov_scan_text(scan, "%s/", names[0]),        ".yaml"};
    export->of_robot = !g_file_test(camera_poses, G_FILE_TEST_EXISTS);
    export->poses = export->of_robot ? ov_scan_text(scan, "%s/%s_poses.txt", folder, name) : camera_poses;
    return TRUE;
}

/* Lines of `time x y z qx qy qz qw`, and the node if `by_node`, which then takes the time's place. */
static GArray *read_poses(const char *path, gboolean by_node, GError **error)
{
    enum { NODE = 8 };
    g_autoptr(GPtrArray) rows = ov_read_number_rows(path, error);
    g_autoptr(GArray) poses = g_array_new(FALSE, FALSE, sizeof(OvStampedPose));

    for (guint i = 0; rows && i < rows->len; i++) {
        const GArray *row = rows->pdata[i];
        const double *v = (const double *)row->data;

        if (row->len != NODE + 1 && (by_node || row->len != NODE)) {
            ov_fail(error,
                    "%s: pose %u: expected time x y z qx qy qz qw id, found %u numbers; export with "
                    "--poses_format 11",
                    path, i + 1, row->len);
            return NULL;
        }
        if (row->len == NODE || v[NODE] >= 0) /* landmarks have negative ids */
            g_array_append_vals(
                poses, &(OvStampedPose){.time = v[by_node ? NODE : 0], ov_pose_from_quaternion(v + 4, v + 1)},
                1);
    }
    return rows ? g_steal_pointer(&poses) : NULL;
}

static gboolean match_poses(OvScan *scan, const char *folder, const Export *export, GError **error)
{
    g_autofree double *times = g_new(double, scan->shots->len);

    if (!g_file_test(export->poses, G_FILE_TEST_EXISTS))
        return ov_fail(error, "%s: found no poses; export with --poses_camera", folder);
    for (size_t i = 0; i < scan->shots->len; i++)
        times[i] = g_ascii_strtod(ov_scan_shot(scan, i)->frame.name, NULL);

    g_autoptr(GArray) poses =
        read_poses(export->poses, !strchr(ov_scan_shot(scan, 0)->frame.name, '.'), error);

    return poses && ov_trajectory_match(scan, times, poses, SAME_MOMENT_S, export->poses, error);
}

static gboolean read_matrix(double *values, size_t n, const json_t *tree, const char *key)
{
    return ov_tree_numbers(values, n, json_object_get(json_object_get(tree, key), "data"));
}

/* RTAB-Map keeps rectified images, and projects with P where it has one, so the distortion does not apply. */
static gboolean calibrate(OvFrame *frame, const json_t *tree, gboolean of_robot, GError **error)
{
    double m[12], size[2];
    const size_t n = read_matrix(m, 12, tree, "projection_matrix") && m[0] > 0 ? 12 : 9, row = n / 3;
    const size_t first =
        ov_members_numbers(size, tree, (const char *[]){"image_width", "image_height", NULL}, NULL) ? 0 : 2;

    if (n == 9 && !read_matrix(m, 9, tree, "camera_matrix"))
        return ov_fail(error, "expected a camera_matrix of 9 numbers");
    if (!ov_intrinsics_from_numbers(
            &frame->color,
            (double[]){first ? 0 : size[0], first ? 0 : size[1], m[0], m[row + 1], m[2], m[row + 2]} + first,
            6 - first, error))
        return FALSE;
    if (!of_robot)
        return TRUE;
    if (!read_matrix(m, 12, tree, "local_transform"))
        return ov_fail(
            error, "expected a local_transform, as the poses are the robot's; export with --poses_camera");

    const OvRigid robot_from_cam = ov_rigid_from_rows(m);

    frame->world_from_cam = ov_rigid_compose(&frame->world_from_cam, &robot_from_cam);
    return TRUE;
}

static gboolean read_export(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    Export export = {0};

    if (!find_export(&export, scan, capture->path, error) ||
        !ov_keyed_add_shots(scan, capture, &export.files, error) ||
        (capture->posed && !match_poses(scan, capture->path, &export, error)))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvShot *shot = ov_scan_shot(scan, i);
        g_autofree char *path = ov_keyed_camera_path(capture, &export.files, shot);
        g_autoptr(json_t) tree = ov_opencv_yaml_read(path, error);

        if (!tree || !(calibrate(&shot->frame, tree, capture->posed && export.of_robot, error) ||
                       ov_fail_in(error, "%s", path)))
            return FALSE;
    }
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    g_autoptr(OvScan) text = ov_scan_new("");
    Export export = {0};

    if (!find_export(&export, text, capture->path, error))
        return FALSE;
    ov_inputs_take(files, g_strdup(export.poses));
    return ov_keyed_inputs(files, capture, &export.files, error);
}

/* Without an IMU or wheels, the world is the first camera's, so z need not be up. */
const OvCaptureLayout ov_layout_rtabmap = {.name = "RTAB-Map",
                                           matches,
                                           ov_always_posed,
                                           read_export,
                                           list_inputs,
                                           .usual = {1000, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV},
                                           .own_settings = ov_confidence_settings};
