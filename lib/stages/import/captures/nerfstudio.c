/* nerfstudio's transforms.json, and Instant-NGP's, which it extends. */
#include "formats/calibration.h"
#include "formats/files.h"
#include "stages/import/captures/keyed.h"

#include <string.h>

static const char TRANSFORMS[] = "transforms.json";
static const char *const CAMERA_KEYS[] = {"w", "h", "fl_x", "fl_y", "cx", "cy"};

/* A plain folder with poses of its own stays one. */
static gboolean matches(const char *folder)
{
    static const OvCaptureSettings NONE;
    const OvCaptureFiles plain = {.path = folder, .settings = &NONE};

    return ov_is_file(folder, TRANSFORMS) &&
           !(ov_layout_plain.matches(folder) && ov_layout_plain.has_poses(&plain));
}

/* A frame's own value, or else the file's. */
static const json_t *member(const json_t *top, const json_t *frame, const char *key)
{
    const json_t *own = json_object_get(frame, key);

    return own ? own : json_object_get(top, key);
}

/* Where there are none, K.txt or capture.yaml may have them. */
static gboolean read_intrinsics(OvCamera *camera, const json_t *top, const json_t *frame, GError **error)
{
    double values[G_N_ELEMENTS(CAMERA_KEYS)];
    const size_t first = member(top, frame, "w") ? 0 : 2;

    if (!member(top, frame, "fl_x"))
        return TRUE;
    for (size_t k = first; k < G_N_ELEMENTS(CAMERA_KEYS); k++)
        if (!ov_tree_number(&values[k], member(top, frame, CAMERA_KEYS[k])))
            return ov_fail(error, "expected a number named %s", CAMERA_KEYS[k]);
    return ov_intrinsics_from_numbers(camera, values + first, G_N_ELEMENTS(CAMERA_KEYS) - first, error);
}

static gboolean read_lens(OvDistortion *lens, const json_t *top, const json_t *frame, GError **error)
{
    static const char *const MODELS[] = {"OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE",
                                         "RADIAL", "SIMPLE_RADIAL",  NULL};
    enum { K1, K2, K3, K4, P1, P2, N_TERMS };
    static const char *const TERMS[N_TERMS] = {"k1", "k2", "k3", "k4", "p1", "p2"};
    const char *model = json_string_value(member(top, frame, "camera_model"));
    const json_t *list = member(top, frame, "distortion_params");
    double t[N_TERMS] = {0};

    if (model && !g_strv_contains(MODELS, model))
        return ov_fail(error, "expected the camera_model OPENCV or OPENCV_FISHEYE, found %s", model);
    for (size_t k = 0; k < N_TERMS; k++) {
        const json_t *term = list ? json_array_get(list, k) : member(top, frame, TERMS[k]);

        if (term && !ov_tree_number(&t[k], term))
            return ov_fail(error, "expected a number as %s", TERMS[k]);
    }
    if (g_strcmp0(model, "OPENCV_FISHEYE") == 0 || json_is_true(member(top, frame, "is_fisheye"))) {
        *lens = (OvDistortion){{t[K1], t[K2], t[K3], t[K4]}, true};
        return TRUE;
    }
    *lens = (OvDistortion){{t[K1], t[K2], t[P1], t[P2], t[K3]}, false};
    /* nerfstudio multiplies r^8 by it, where OpenCV divides by 1 + k4 r^2. */
    return t[K4] == 0 || ov_fail(error, "expected k4 only with OPENCV_FISHEYE");
}

/* The path below the capture, or the absolute one, under a frame's key; or NULL. */
static const char *named_file(OvScan *scan, const json_t *frame, const char *key)
{
    const char *given = json_string_value(json_object_get(frame, key));
    g_autofree char *path = given && *given ? g_strdelimit(g_strdup(given), "\\", '/') : NULL;

    return path ? ov_scan_text(scan, "%s", path + (g_str_has_prefix(path, "./") ? 2 : 0)) : NULL;
}

/* The file that is meant, if it is there. Instant-NGP lets an image's ending be left out. */
static const char *find_file(OvScan *scan, const char *folder, const char *name)
{
    static const char *const ENDINGS[] = {"", ".png", ".jpg", ".exr", ".npy"};

    for (size_t k = 0; name && k < G_N_ELEMENTS(ENDINGS); k++) {
        g_autofree char *path =
            g_strconcat(*name == '/' ? "" : folder, *name == '/' ? "" : "/", name, ENDINGS[k], NULL);

        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return ov_scan_text(scan, "%s", path);
    }
    return NULL;
}

/* Adds a shot with its files, or skips the frame and returns NULL. */
static OvShot *add_files(OvScan *scan, const char *folder, const json_t *frame, const char *color)
{
    g_autofree char *stem = ov_path_stem(color);
    const char *named =
        named_file(scan, frame, json_object_get(frame, "depth_path") ? "depth_path" : "depth_file_path");
    const char *depth = find_file(scan, folder, named ? named : ov_scan_text(scan, "depth/%s", stem));

    if (!depth) {
        ov_scan_skip(scan, "frames without a depth image", color);
        return NULL;
    }

    OvShot *shot = ov_capture_add_shot(scan, folder, color, depth);
    const char *mask = named_file(scan, frame, "mask_path");

    shot->depth_at.file = depth;
    shot->color_at.file = find_file(scan, folder, color);
    shot->confidence_at.file = mask && *mask != '/' ? ov_scan_text(scan, "%s/%s", folder, mask) : mask;
    shot->min_confidence = 1;
    return shot;
}

static gboolean read_frame(OvScan *scan, const char *folder, const json_t *top, const json_t *frame,
                           GError **error)
{
    const char *color = named_file(scan, frame, "file_path");
    const json_t *rows = json_object_get(frame, "transform_matrix");
    const size_t n = ov_tree_numbers((double[12]){0}, 12, rows) ? 12 : 16;
    double matrix[16];

    if (!color || !ov_tree_numbers(matrix, n, rows))
        return ov_fail(error, "expected a file_path and a 4x4 transform_matrix");

    OvShot *shot = add_files(scan, folder, frame, color);

    if (!shot)
        return TRUE;
    if (!ov_pose_from_numbers(&shot->frame.world_from_cam, matrix, n, error) ||
        !read_intrinsics(&shot->frame.color, top, frame, error) ||
        !read_lens(&shot->color_lens, top, frame, error))
        return FALSE;
    shot->depth_lens = shot->color_lens;
    return TRUE;
}

/* Images of several cameras may have the same names in different folders. All are then named by their paths.
 */
static void name_apart(OvScan *scan)
{
    g_autoptr(OvNames) names = ov_names_new();

    for (size_t i = 0; i < scan->shots->len; i++)
        ov_names_add(names, ov_scan_shot(scan, i)->frame.name);
    for (size_t i = 0; i < scan->shots->len && names->n < scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;
        g_autofree char *folder = g_path_get_dirname(frame->path);

        frame->name = ov_scan_text(scan, "%s_%s", g_strdelimit(folder, "/.", '_'), frame->name);
    }
}

static gboolean read_frames(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    g_autofree char *path = g_build_filename(capture->path, TRANSFORMS, NULL);
    g_autoptr(json_t) top = ov_json_read(path, error);
    const json_t *frames = json_object_get(top, "frames");
    size_t calibrated = 0;
    double metres_per_unit;

    if (!top)
        return FALSE;
    for (size_t i = 0; i < json_array_size(frames); i++)
        if (!read_frame(scan, capture->path, top, json_array_get(frames, i), error))
            return ov_fail_in(error, "%s: frame %zu", path, i + 1);
    for (size_t i = 0; i < scan->shots->len; i++)
        calibrated += ov_scan_shot(scan, i)->frame.color.fx > 0;
    if (!scan->shots->len)
        return ov_fail(error,
                       "%s: ov3d needs depth, and none of its %zu frames has a depth_file_path that exists",
                       path, json_array_size(frames));
    if (calibrated && calibrated < scan->shots->len)
        return ov_fail(error, "%s: only %zu of its %u frames have an fl_x", path, calibrated,
                       scan->shots->len);
    if (ov_tree_number(&metres_per_unit, json_object_get(top, "integer_depth_scale")) &&
        metres_per_unit > 1e-6 && metres_per_unit < 1)
        capture->fixed.units_per_m = 1 / metres_per_unit;
    name_apart(scan);
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    g_autoptr(OvScan) scan = ov_scan_new("");
    OvCaptureFiles copy = *capture;

    ov_inputs_take(files, g_build_filename(capture->path, TRANSFORMS, NULL));
    if (!read_frames(scan, &copy, error))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvShot *shot = ov_scan_shot(scan, i);

        ov_inputs_take(files, g_strdup(shot->color_at.file));
        ov_inputs_take(files, g_strdup(shot->depth_at.file));
        ov_inputs_take(files, g_strdup(shot->confidence_at.file));
    }
    return TRUE;
}

/* Poses from structure from motion have no unit and no up, so nothing is fixed. */
const OvCaptureLayout ov_layout_nerfstudio = {.name = "nerfstudio",
                                              matches,
                                              ov_always_posed,
                                              read_frames,
                                              list_inputs,
                                              .usual = {1000, OV_CAMERA_TO_WORLD, OV_AXES_OPENGL}};
