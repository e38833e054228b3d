#include "stages/import/captures/settings.h"

#include "base/text.h"
#include "base/tree.h"
#include "formats/calibration.h"

#include <math.h>
#include <string.h>

const char *const ov_settings_files[] = {"capture.yaml", "capture.yml", NULL};

static const char *const DIRECTIONS[] = {"", "camera-to-world", "world-to-camera", "none", NULL};
static const char *const AXES[] = {"", "opencv", "opengl", "ros", "pytorch3d", "unity", "unreal", NULL};
static const char *const ORDERS[] = {"", "xyzw", "wxyz", NULL};
static const char *const DEPTH_KINDS[] = {"", "z", "ray", "inverse", NULL};
static const char *const LENS_MODELS[] = {"", "opencv", "fisheye", NULL};
static const char *const CHECKS[] = {"", "frames", "sizes", "depth", "color", "up", NULL};
static const char *const EDGES[] = {"", "top", "right", "bottom", "left", NULL};
static const char *const CAMERA_KEYS[] = {"width", "height", "fx", "fy", "cx", "cy", NULL};

/* In the order in which they are read. */
typedef enum {
    INTRINSICS,
    INTRINSICS_FILE,
    DISTORTION_MODEL,
    DISTORTION,
    DEPTH_INTRINSICS,
    DEPTH_DISTORTION,
    DEPTH_TO_COLOR,
    DEPTH_KIND,
    DEPTH_SCALE,
    MAX_DEPTH,
    POSES,
    POSE_SCALE,
    CAMERA_AXES,
    QUATERNION,
    CAMERA_TO_BODY,
    UP,
    IMAGE_UP,
    COLOR_FOLDER,
    DEPTH_FOLDER,
    POSE_FILE,
    UNCHECKED,
    N_SETTINGS
} Setting;

static const struct {
    const char *key;
    unsigned topics;
} SETTINGS[N_SETTINGS] = {
    [INTRINSICS] = {"intrinsics", OV_ABOUT_FRAMES},
    [INTRINSICS_FILE] = {"intrinsics_file", OV_ABOUT_FRAMES},
    [DISTORTION] = {"distortion", OV_ABOUT_FRAMES},
    [DISTORTION_MODEL] = {"distortion_model", OV_ABOUT_FRAMES},
    [DEPTH_INTRINSICS] = {"depth_intrinsics", OV_ABOUT_FRAMES},
    [DEPTH_DISTORTION] = {"depth_distortion", OV_ABOUT_FRAMES},
    [DEPTH_TO_COLOR] = {"depth_to_color", OV_ABOUT_FRAMES},
    [DEPTH_SCALE] = {"depth_scale", 0},
    [DEPTH_KIND] = {"depth_kind", OV_ABOUT_FRAMES},
    [MAX_DEPTH] = {"max_depth", OV_ABOUT_FRAMES},
    [POSES] = {"poses", OV_ABOUT_FRAMES},
    [POSE_SCALE] = {"pose_scale", OV_ABOUT_POSES},
    [CAMERA_AXES] = {"camera_axes", OV_ABOUT_POSES},
    [QUATERNION] = {"quaternion", OV_ABOUT_POSES | OV_ABOUT_QUATERNIONS},
    [CAMERA_TO_BODY] = {"camera_to_body", OV_ABOUT_POSES},
    [UP] = {"up", 0},
    [IMAGE_UP] = {"image_up", OV_ABOUT_FRAMES},
    [COLOR_FOLDER] = {"color_folder", OV_ABOUT_FOLDERS},
    [DEPTH_FOLDER] = {"depth_folder", OV_ABOUT_FOLDERS},
    [POSE_FILE] = {"pose_file", OV_ABOUT_POSE_FILE},
    [UNCHECKED] = {"unchecked", OV_ABOUT_FRAMES},
};

/* How many numbers a list, or a string of them, holds; 0 if it is anything else or more than a matrix. */
static size_t read_numbers(double values[16], const json_t *node)
{
    g_autoptr(GArray) numbers = json_is_string(node) ? ov_text_numbers(json_string_value(node), NULL) : NULL;

    if (numbers && numbers->len && numbers->len <= 16) {
        memcpy(values, numbers->data, numbers->len * sizeof *values);
        return numbers->len;
    }
    for (size_t n = 16; n > 1; n--)
        if (ov_tree_numbers(values, n, node))
            return n;
    return 0;
}

static gboolean read_camera(OvCamera *camera, const json_t *node, GError **error)
{
    double values[16];
    size_t n = 0;
    const char *key;
    const json_t *value;

    json_object_foreach ((json_t *)node, key, value)
        if (!g_strv_contains(CAMERA_KEYS, key))
            return ov_fail(error,
                           "expected only fx, fy, cx, cy, width and height, found %s; distortion is a "
                           "setting of its own",
                           key);
    if (!json_is_object(node))
        return ov_intrinsics_from_numbers(camera, values, read_numbers(values, node), error);
    for (size_t i = json_object_get(node, "width") || json_object_get(node, "height") ? 0 : 2; CAMERA_KEYS[i];
         i++)
        if (!ov_tree_number(&values[n++], json_object_get(node, CAMERA_KEYS[i])))
            return ov_fail(error, "expected a number as %s", CAMERA_KEYS[i]);
    return ov_intrinsics_from_numbers(camera, values, n, error);
}

static gboolean read_word(int *index, const json_t *node, const char *const *words, GError **error)
{
    g_autofree char *word =
        g_strdelimit(g_strdup(json_is_string(node) ? json_string_value(node) : ""), "_ ", '-');
    g_autofree char *choices = g_strjoinv(", ", (char **)words + 1);

    for (*index = 1; words[*index]; ++*index)
        if (g_ascii_strcasecmp(word, words[*index]) == 0)
            return TRUE;
    return ov_fail(error, "expected one of %s; found '%s'", choices, word);
}

static gboolean read_up(double up[3], const json_t *node, GError **error)
{
    double values[16];
    const char *text = json_is_string(node) ? json_string_value(node) : "";
    OvVector given =
        read_numbers(values, node) == 3 ? (OvVector){values[0], values[1], values[2]} : (OvVector){0};

    if (!isnormal(ov_length(given)) && !ov_up_parse(&given, text, error))
        return FALSE;
    given = ov_unit(given);
    memcpy(up, &given, sizeof given);
    return TRUE;
}

static gboolean read_positive(double *value, const json_t *node, GError **error)
{
    return (ov_tree_number(value, node) && *value >= 1e-6 && *value <= 1e6) ||
           ov_fail(error, "expected a positive number");
}

static gboolean read_transform(OvRigid *transform, const json_t *node, double longest_m, GError **error)
{
    double values[16];

    return ov_pose_from_numbers(transform, values, read_numbers(values, node), error) &&
           (ov_rigid_is_valid(transform) || ov_fail(error, "expected a rotation and a shift")) &&
           (hypot(hypot(transform->m[0][3], transform->m[1][3]), transform->m[2][3]) < longest_m ||
            ov_fail(error, "the shift is over %g m; give it in metres", longest_m));
}

/* Camera makers give metres per unit, as 0.001; no sensor counts in more than a metre. */
static gboolean read_depth_scale(OvConvention *convention, const json_t *node, GError **error)
{
    if (!read_positive(&convention->units_per_m, node, error))
        return FALSE;
    if (convention->units_per_m < 1 && convention->depth_kind != OV_DEPTH_INVERSE)
        convention->units_per_m = 1 / convention->units_per_m;
    return TRUE;
}

static gboolean read_lens(OvDistortion *lens, gboolean is_fisheye, const json_t *node, GError **error)
{
    double values[16];

    if (json_is_string(node) && g_ascii_strcasecmp(json_string_value(node), "none") == 0)
        return TRUE;
    return ov_distortion_from_numbers(lens, is_fisheye, values, read_numbers(values, node), error);
}

static gboolean read_path(const char **path, const json_t *node, GError **error)
{
    return ((*path = json_string_value(node)) && **path) || ov_fail(error, "expected a path");
}

static gboolean read_checks(unsigned *checks, const json_t *node, GError **error)
{
    for (size_t i = 0; i < (json_is_array(node) ? json_array_size(node) : 1); i++) {
        int check;

        if (!read_word(&check, json_is_array(node) ? json_array_get(node, i) : node, CHECKS, error))
            return FALSE;
        *checks |= 1U << (check - 1);
    }
    return TRUE;
}

static gboolean read_setting(OvCaptureSettings *settings, Setting setting, const json_t *value,
                             GError **error)
{
    OvConvention *convention = &settings->convention;
    int model = 0;

    switch (setting) {
    case INTRINSICS:
        return read_camera(&settings->intrinsics, value, error);
    case INTRINSICS_FILE:
        return read_path(&settings->intrinsics_file, value, error) &&
               (!settings->intrinsics.fx || ov_fail(error, "give either this or intrinsics, not both"));
    case DISTORTION_MODEL:
        if (!read_word(&model, value, LENS_MODELS, error))
            return FALSE;
        settings->is_fisheye = model > 1;
        return json_object_get(settings->given, SETTINGS[DISTORTION].key) ||
               json_object_get(settings->given, SETTINGS[DEPTH_DISTORTION].key) ||
               ov_fail(error, "expected distortion too");
    case DISTORTION:
        return settings->has_lens = read_lens(&settings->lens, settings->is_fisheye, value, error);
    case DEPTH_INTRINSICS:
        return read_camera(&settings->depth_intrinsics, value, error);
    case DEPTH_DISTORTION:
        return settings->has_depth_lens =
                   read_lens(&settings->depth_lens, settings->is_fisheye, value, error);
    case DEPTH_TO_COLOR:
        return settings->has_color_from_depth = read_transform(&settings->color_from_depth, value, 1, error);
    case DEPTH_KIND:
        return read_word((int *)&convention->depth_kind, value, DEPTH_KINDS, error) &&
               (convention->depth_kind != OV_DEPTH_INVERSE ||
                json_object_get(settings->given, SETTINGS[DEPTH_SCALE].key) ||
                ov_fail(error, "inverse needs depth_scale: the reading at 1 m"));
    case DEPTH_SCALE:
        return read_depth_scale(convention, value, error);
    case MAX_DEPTH:
        return read_positive(&settings->max_depth_m, value, error);
    case POSES:
        return read_word((int *)&convention->direction, value, DIRECTIONS, error);
    case POSE_SCALE:
        return read_positive(&convention->pose_units_per_m, value, error);
    case CAMERA_AXES:
        return read_word((int *)&convention->axes, value, AXES, error);
    case QUATERNION:
        return read_word((int *)&convention->order, value, ORDERS, error);
    case CAMERA_TO_BODY:
        convention->body_from_camera = &settings->body_from_camera;
        return read_transform(&settings->body_from_camera, value, 10, error);
    case UP:
        return read_up(settings->up, value, error);
    case IMAGE_UP:
        return read_word((int *)&settings->image_up, value, EDGES, error);
    case COLOR_FOLDER:
        return read_path(&settings->color_folder, value, error);
    case DEPTH_FOLDER:
        return read_path(&settings->depth_folder, value, error);
    case POSE_FILE:
        return read_path(&settings->pose_file, value, error);
    default:
        return read_checks(&settings->unchecked, value, error);
    }
}

static char *plain_key(const char *spelling)
{
    g_autofree char *lower = g_strdelimit(g_ascii_strdown(spelling, -1), "- ", '_');
    GString *key = g_string_new(lower);

    g_string_replace(key, "colour", "color", 0);
    return g_string_free(key, FALSE);
}

static gboolean check_key(const char *key, const char *const *own_keys, GError **error)
{
    g_autoptr(GString) keys = g_string_new(NULL);

    for (Setting setting = 0; setting < N_SETTINGS; setting++) {
        if (g_str_equal(key, SETTINGS[setting].key))
            return TRUE;
        g_string_append_printf(keys, "%s%s", setting ? ", " : "", SETTINGS[setting].key);
    }
    for (; own_keys && *own_keys; own_keys++)
        g_string_append_printf(keys, ", %s", *own_keys);
    return ov_fail(error, "expected one of the settings %s", keys->str);
}

/* Into `own` and `given`. Loose fx, fy, cx and cy become intrinsics. */
static gboolean sort_keys(OvCaptureSettings *settings, json_t *tree, const char *const *own_keys,
                          GError **error)
{
    g_autoptr(json_t) camera = json_object();
    const char *spelling;
    json_t *value;

    json_object_foreach (tree, spelling, value) {
        g_autofree char *key = plain_key(spelling);
        json_t *kind = g_strv_contains(CAMERA_KEYS, key)            ? camera
                       : own_keys && g_strv_contains(own_keys, key) ? settings->own
                                                                    : settings->given;

        if (kind == settings->given && !check_key(key, own_keys, error))
            return ov_fail_in(error, "%s", spelling);
        if (json_object_get(kind, key))
            return ov_fail(error, "%s is given twice", key);
        json_object_set(kind, key, value);
    }
    if (json_object_size(camera) && json_object_get(settings->given, SETTINGS[INTRINSICS].key))
        return ov_fail(error, "give either intrinsics or fx, fy, cx and cy, not both");
    if (json_object_size(camera))
        json_object_set(settings->given, SETTINGS[INTRINSICS].key, camera);
    return TRUE;
}

gboolean ov_capture_settings_read(OvCaptureSettings *settings, const char *path, const char *const *own_keys,
                                  GError **error)
{
    g_autoptr(json_t) tree = path ? ov_yaml_read(path, error) : json_null();

    *settings =
        (OvCaptureSettings){.color_from_depth = OV_RIGID_IDENTITY, .own = json_object(), json_object(), path};
    if (!tree)
        return FALSE;
    if (!json_is_object(tree) && !json_is_null(tree))
        return ov_fail(error, "%s: expected lines of setting: value", path);
    if (!sort_keys(settings, tree, own_keys, error))
        return ov_fail_in(error, "%s", path);
    for (Setting setting = 0; setting < N_SETTINGS; setting++) {
        const json_t *value = json_object_get(settings->given, SETTINGS[setting].key);

        if (value && !read_setting(settings, setting, value, error))
            return ov_fail_in(error, "%s: %s", path, SETTINGS[setting].key);
    }
    return TRUE;
}

void ov_capture_settings_clear(OvCaptureSettings *settings)
{
    json_decref(settings->own);
    json_decref(settings->given);
}

gboolean ov_capture_settings_refuse(const OvCaptureSettings *settings, unsigned topics, const char *because,
                                    GError **error)
{
    for (Setting setting = 0; setting < N_SETTINGS; setting++)
        if (SETTINGS[setting].topics & topics && json_object_get(settings->given, SETTINGS[setting].key))
            return ov_fail(error, "%s: %s cannot be used, since %s", settings->path, SETTINGS[setting].key,
                           because);
    return TRUE;
}

/* ---- Conventions ---- */

OvConvention ov_convention_merged(const OvConvention *first, const OvConvention *second)
{
#define EITHER(part) first->part ? first->part : second->part
    return (OvConvention){EITHER(units_per_m), EITHER(direction),        EITHER(axes),
                          EITHER(order),       EITHER(pose_units_per_m), EITHER(depth_kind),
                          EITHER(depth_gain),  EITHER(body_from_camera)};
}

char *ov_convention_describe(const OvConvention *convention)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "depth_scale: %.5g",
                    convention->units_per_m / (convention->depth_gain ? convention->depth_gain : 1));
    if (convention->depth_kind > OV_DEPTH_Z)
        g_string_append_printf(text, ", depth_kind: %s", DEPTH_KINDS[convention->depth_kind]);
    g_string_append_printf(text, ", poses: %s", DIRECTIONS[convention->direction]);
    if (convention->pose_units_per_m && convention->pose_units_per_m != 1)
        g_string_append_printf(text, ", pose_scale: %.4g", convention->pose_units_per_m);
    if (convention->axes > OV_AXES_OPENCV)
        g_string_append_printf(text, ", camera_axes: %s", AXES[convention->axes]);
    if (convention->order > OV_ORDER_XYZW)
        g_string_append_printf(text, ", quaternion: %s", ORDERS[convention->order]);
    return g_string_free(text, FALSE);
}

OvRigid ov_convention_pose(const OvConvention *convention, const OvRigid *given)
{
    static const OvRigid AXES_FROM_CAM[] = {
        [OV_AXES_OPENGL] = {{{1, 0, 0}, {0, -1, 0}, {0, 0, -1}}},
        [OV_AXES_ROS] = {{{0, 0, 1}, {-1, 0, 0}, {0, -1, 0}}},
        [OV_AXES_PYTORCH3D] = {{{-1, 0, 0}, {0, -1, 0}, {0, 0, 1}}},
        [OV_AXES_UNITY] = {{{1, 0, 0}, {0, -1, 0}, {0, 0, 1}}},
        [OV_AXES_UNREAL] = {{{0, 0, 1}, {1, 0, 0}, {0, -1, 0}}},
    };
    const double scale = convention->pose_units_per_m ? convention->pose_units_per_m : 1;
    const double shift[3] = {given->m[0][3] / scale, given->m[1][3] / scale, given->m[2][3] / scale};
    OvRigid pose = *given;
    float q[4];

    for (int k = 0; k < 3; k++)
        pose.m[k][3] = shift[k];
    if (convention->order == OV_ORDER_WXYZ) {
        ov_rigid_quaternion(q, given);
        pose = ov_pose_from_quaternion((double[]){q[1], q[2], q[3], q[0]}, shift);
    }
    if (convention->direction == OV_WORLD_TO_CAMERA)
        pose = ov_rigid_inverse(&pose);
    if (convention->body_from_camera)
        pose = ov_rigid_compose(&pose, convention->body_from_camera);
    if (convention->axes > OV_AXES_OPENCV)
        pose = ov_rigid_compose(&pose, &AXES_FROM_CAM[convention->axes]);
    for (int k = 0; k < 4 && convention->axes >= OV_AXES_UNITY; k++)
        pose.m[0][k] = -pose.m[0][k];
    return pose;
}
