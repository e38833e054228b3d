/* Three iPhone apps. All pass on what ARKit gives: camera-to-world poses with OpenGL's axes in a world with y
 * up, and for each frame the intrinsics of its colour image, which change with the focus. */
#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "stages/import/captures/keyed.h"

#include <math.h>

#define ARKIT .fixed = {1000, OV_CAMERA_TO_WORLD, OV_AXES_OPENGL}, .fixed_up = {0, 1, 0}

static const char *const JSON[] = {".json", NULL};

typedef gboolean (*Describe)(OvFrame *frame, const json_t *tree, GError **error);

/* Hands each shot's camera file to `describe`. */
static gboolean describe_shots(OvScan *scan, const OvCaptureFiles *capture, const OvKeyedFiles *files,
                               Describe describe, GError **error)
{
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvShot *shot = ov_scan_shot(scan, i);
        g_autofree char *path = ov_keyed_camera_path(capture, files, shot);
        g_autoptr(json_t) tree = ov_json_read(path, error);

        if (!tree || !(describe(&shot->frame, tree, error) || ov_fail_in(error, "%s", path)))
            return FALSE;
    }
    return TRUE;
}

/* ---- 3D Scanner App: frame_N.json, depth_N.png, conf_N.png, and frame_N.jpg for some N ---- */

static const OvKeyedFiles SCANNER = {"frame_", "depth_", "conf_", 2, "frame_", ".json"};
static const OvKeyedFiles SCANNER_OPTIMIZED = {"frame_", "depth_", NULL, 0, "optimized_poses/frame_",
                                               ".json"};

/* With info.json, an export without depth is known too, so that its refusal names the cause. */
static gboolean scanner_matches(const char *folder)
{
    return ov_keyed_exists(folder, SCANNER.camera, JSON) &&
           (ov_is_file(folder, "info.json") || ov_keyed_exists(folder, SCANNER.depth, NULL));
}

static gboolean scanner_pose(OvFrame *frame, const json_t *tree, GError **error)
{
    double matrix[16];

    if (!ov_tree_numbers(matrix, 16, json_object_get(tree, "cameraPoseARFrame")))
        return ov_fail(error, "expected 16 numbers named cameraPoseARFrame");
    return ov_pose_from_numbers(&frame->world_from_cam, matrix, 16, error);
}

static gboolean scanner_camera(OvFrame *frame, const json_t *tree, GError **error)
{
    double matrix[9];

    if (!ov_tree_numbers(matrix, 9, json_object_get(tree, "intrinsics")))
        return ov_fail(error, "expected 9 numbers named intrinsics");
    return ov_intrinsics_from_numbers(&frame->color, matrix, 9, error) && scanner_pose(frame, tree, error);
}

/* With no colour image to measure, OpenGL's projection has the size: its diagonal starts 2 fx / w, 2 fy / h.
 */
static gboolean scanner_sized_camera(OvFrame *frame, const json_t *tree, GError **error)
{
    const OvCamera *camera = &frame->color;
    double projection[16];

    if (!scanner_camera(frame, tree, error))
        return FALSE;
    return !ov_tree_numbers(projection, 16, json_object_get(tree, "projectionMatrix")) ||
           ov_intrinsics_from_numbers(&frame->color,
                                      (double[]){round(2 * camera->fx / projection[0]),
                                                 round(2 * camera->fy / projection[5]), camera->fx,
                                                 camera->fy, camera->cx, camera->cy},
                                      6, error);
}

/* Optimised poses drift apart from ARKit's, so they serve only if every frame has one. */
static gboolean scanner_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    gboolean has_color = FALSE, optimized = TRUE;

    if (!ov_keyed_add_shots(scan, capture, &SCANNER, error))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len; i++) {
        g_autofree char *path = ov_keyed_camera_path(capture, &SCANNER_OPTIMIZED, ov_scan_shot(scan, i));

        has_color |= ov_scan_shot(scan, i)->color_at.file != NULL;
        optimized &= g_file_test(path, G_FILE_TEST_EXISTS);
    }
    return describe_shots(scan, capture, &SCANNER, has_color ? scanner_camera : scanner_sized_camera,
                          error) &&
           (!optimized || describe_shots(scan, capture, &SCANNER_OPTIMIZED, scanner_pose, error));
}

static gboolean scanner_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    g_autofree char *optimized = g_build_filename(capture->path, "optimized_poses", NULL);

    return ov_keyed_inputs(files, capture, &SCANNER, error) &&
           ov_inputs_add_folder(files, optimized, JSON, error);
}

const OvCaptureLayout ov_layout_scanner_app = {.name = "3D Scanner App",
                                               scanner_matches,
                                               ov_always_posed,
                                               scanner_read,
                                               scanner_inputs,
                                               ARKIT,
                                               .own_settings = ov_confidence_settings};

/* ---- Polycam's raw data: keyframes/KIND/TIME.* ---- */

#define POLYCAM(below, version)                                                                              \
    {                                                                                                        \
        below version "images/", below "depth/", below "confidence/", 255, below version "cameras/", ".json" \
    }

/* The corrected images and cameras, which are undistorted and loop-closed, come first. The capture may be
 * keyframes/ itself. */
static const OvKeyedFiles POLYCAM_FILES[] = {POLYCAM("keyframes/", "corrected_"), POLYCAM("keyframes/", ""),
                                             POLYCAM("", "corrected_"), POLYCAM("", "")};

static const OvKeyedFiles *polycam_files(const char *folder)
{
    const OvKeyedFiles *corrected = &POLYCAM_FILES[ov_is_folder(folder, "keyframes") ? 0 : 2],
                       *raw = corrected + 1;

    return ov_keyed_exists(folder, corrected->camera, JSON) &&
                   (ov_keyed_exists(folder, corrected->color, NULL) ||
                    !ov_keyed_exists(folder, raw->color, NULL))
               ? corrected
               : raw;
}

/* A plain folder may have cameras/ too, so this looks into the first file. */
static gboolean polycam_matches(const char *folder)
{
    g_autofree char *cameras = g_build_filename(folder, polycam_files(folder)->camera, NULL);
    g_auto(GStrv) names = ov_list_folder(cameras, JSON, NULL);

    if (!names || !names[0])
        return FALSE;

    g_autofree char *path = g_build_filename(cameras, names[0], NULL);
    g_autoptr(json_t) first = ov_json_read(path, NULL);

    return ov_is_folder(folder, "keyframes") || json_object_get(first, "t_00");
}

static gboolean polycam_camera(OvFrame *frame, const json_t *tree, GError **error)
{
    static const char *const KEYS[] = {"width", "height", "fx",   "fy",   "cx",   "cy",   "t_00",
                                       "t_01",  "t_02",   "t_03", "t_10", "t_11", "t_12", "t_13",
                                       "t_20",  "t_21",   "t_22", "t_23", NULL};
    double values[G_N_ELEMENTS(KEYS)];

    return ov_members_numbers(values, tree, KEYS, error) &&
           ov_intrinsics_from_numbers(&frame->color, values, 6, error) &&
           ov_pose_from_numbers(&frame->world_from_cam, values + 6, 12, error);
}

static gboolean polycam_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const OvKeyedFiles *files = polycam_files(capture->path);

    return ov_keyed_add_shots(scan, capture, files, error) &&
           describe_shots(scan, capture, files, polycam_camera, error);
}

static gboolean polycam_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    return ov_keyed_inputs(files, capture, polycam_files(capture->path), error);
}

const OvCaptureLayout ov_layout_polycam = {.name = "Polycam",
                                           polycam_matches,
                                           ov_always_posed,
                                           polycam_read,
                                           polycam_inputs,
                                           ARKIT,
                                           .own_settings = ov_confidence_settings};

/* ---- Record3D's "EXR + JPG sequence": rgb/N.jpg, depth/N.exr, and lists by N in metadata.json ---- */

static const OvKeyedFiles RECORD3D = {.color = "rgb/", .depth = "depth/"};
static const char METADATA[] = "metadata.json";

/* Other captures have a metadata.json too. One that cannot be parsed is this layout's, beside depth/0.exr. */
static gboolean record3d_matches(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, METADATA, NULL);

    if (!ov_is_file(folder, METADATA) || !ov_is_folder(folder, RECORD3D.depth))
        return FALSE;

    g_autoptr(json_t) tree = ov_json_read(path, NULL);

    return tree ? json_object_get(tree, "K") && json_object_get(tree, "poses")
                : ov_is_file(folder, "depth/0.exr");
}

static gboolean record3d_frame(OvFrame *frame, const json_t *tree, GError **error)
{
    const json_t *poses = json_object_get(tree, "poses"),
                 *cameras = json_object_get(tree, "perFrameIntrinsicCoeffs");
    double pose[7], camera[6], matrix[9]; /* qx qy qz qw x y z; w h fx fy cx cy; by columns */
    const OvCamera *k = &frame->color;
    gint64 n;

    if (!ov_text_integer(&n, frame->name, 0, G_MAXINT32) ||
        !ov_tree_numbers(pose, 7, json_array_get(poses, (size_t)n)))
        return ov_fail(error, "expected 7 numbers for frame %s among its %zu poses", frame->name,
                       json_array_size(poses));
    frame->world_from_cam = ov_pose_from_quaternion(pose, pose + 4);
    if (!ov_members_numbers(camera, tree, (const char *[]){"w", "h", NULL}, error))
        return FALSE;
    if (!json_array_size(cameras)) {
        if (!ov_tree_numbers(matrix, 9, json_object_get(tree, "K")))
            return ov_fail(error, "expected 9 numbers named K");
        return ov_intrinsics_from_numbers(&frame->color, matrix, 9, error) &&
               ov_intrinsics_from_numbers(
                   &frame->color, (double[]){camera[0], camera[1], k->fx, k->fy, k->cx, k->cy}, 6, error);
    }
    if (!ov_tree_numbers(camera + 2, 4, json_array_get(cameras, (size_t)n)))
        return ov_fail(error, "expected 4 numbers for frame %s in perFrameIntrinsicCoeffs", frame->name);
    return ov_intrinsics_from_numbers(&frame->color, camera, 6, error);
}

static gboolean record3d_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    g_autofree char *path = g_build_filename(capture->path, METADATA, NULL);
    g_autoptr(json_t) tree = ov_json_read(path, error);

    if (!tree || !ov_keyed_add_shots(scan, capture, &RECORD3D, error))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len; i++)
        if (!record3d_frame(&ov_scan_shot(scan, i)->frame, tree, error))
            return ov_fail_in(error, "%s", path);
    return TRUE;
}

static gboolean record3d_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    ov_inputs_take(files, g_build_filename(capture->path, METADATA, NULL));
    return ov_keyed_inputs(files, capture, &RECORD3D, error);
}

const OvCaptureLayout ov_layout_record3d = {
    .name = "Record3D", record3d_matches, ov_always_posed, record3d_read, record3d_inputs, ARKIT};
