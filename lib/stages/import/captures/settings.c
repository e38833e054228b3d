#include "stages/import/captures/settings.h"

#include "base/text.h"
#include "base/tree.h"
#include "formats/calibration.h"

#include <math.h>
#include <string.h>

static const char *const DIRECTIONS[] = {"", "camera-to-world", "world-to-camera", "none", NULL};
static const char *const AXES[] = {"", "opencv", "opengl", NULL};
static const char *const EDGES[] = {"", "top", "right", "bottom", "left", NULL};
static const char *const CAMERA_KEYS[] = {"width", "height", "fx", "fy", "cx", "cy", NULL};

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
    const char *text = json_is_string(node) ? json_string_value(node) : "";
    const char *axis = text + (*text == '+' || *text == '-');
    double values[16];

    if (*axis && !axis[1] && strchr("xyzXYZ", *axis)) {
        up[g_ascii_tolower(*axis) - 'x'] = *text == '-' ? -1 : 1;
        return TRUE;
    }

    double length = read_numbers(values, node) == 3 ? hypot(hypot(values[0], values[1]), values[2]) : 0;

    if (!isnormal(length))
        return ov_fail(error, "expected an axis such as +z or -y, or a vector of 3 numbers");
    for (int k = 0; k < 3; k++)
        up[k] = values[k] / length;
    return TRUE;
}

static gboolean read_positive(double *value, const json_t *node, GError **error)
{
    return (ov_tree_number(value, node) && *value >= 1e-6 && *value <= 1e6) ||
           ov_fail(error, "expected a positive number");
}

static gboolean read_transform(OvRigid *transform, const json_t *node, GError **error)
{
    double values[16];

    return ov_pose_from_numbers(transform, values, read_numbers(values, node), error) &&
           (ov_rigid_is_valid(transform) || ov_fail(error, "expected a rotation and a shift")) &&
           (hypot(hypot(transform->m[0][3], transform->m[1][3]), transform->m[2][3]) < 1 ||
            ov_fail(error, "the cameras are over a metre apart; give the shift in metres"));
}

static gboolean read_setting(OvCaptureSettings *settings, const char *key, const json_t *value,
                             GError **error)
{
    OvConvention *convention = &settings->convention;

    if (g_str_equal(key, "intrinsics"))
        return read_camera(&settings->intrinsics, value, error);
    if (g_str_equal(key, "depth_intrinsics"))
        return read_camera(&settings->depth_intrinsics, value, error);
    if (g_str_equal(key, "depth_to_color") || g_str_equal(key, "depth_to_colour"))
        return settings->has_color_from_depth = read_transform(&settings->color_from_depth, value, error);
    if (g_str_equal(key, "depth_scale"))
        return read_positive(&convention->units_per_m, value, error);
    if (g_str_equal(key, "max_depth"))
        return read_positive(&settings->max_depth_m, value, error);
    if (g_str_equal(key, "poses"))
        return read_word((int *)&convention->direction, value, DIRECTIONS, error);
    if (g_str_equal(key, "camera_axes"))
        return read_word((int *)&convention->axes, value, AXES, error);
    if (g_str_equal(key, "up"))
        return read_up(settings->up, value, error);
    if (g_str_equal(key, "image_up"))
        return read_word((int *)&settings->image_up, value, EDGES, error);
    return ov_fail(error, "expected one of the settings intrinsics, depth_intrinsics, depth_to_color, "
                          "depth_scale, max_depth, poses, camera_axes, up and image_up");
}

gboolean ov_capture_settings_read(OvCaptureSettings *settings, const char *path, const char *const *own_keys,
                                  GError **error)
{
    g_autoptr(json_t) tree = path ? ov_yaml_read(path, error) : json_null();
    g_autoptr(json_t) camera = json_object();
    const char *spelling;
    json_t *value;

    *settings = (OvCaptureSettings){.color_from_depth = OV_RIGID_IDENTITY, .own = json_object()};
    if (!tree)
        return FALSE;
    if (!json_is_object(tree) && !json_is_null(tree))
        return ov_fail(error, "%s: expected lines of setting: value", path);
    json_object_foreach (tree, spelling, value) {
        g_autofree char *key = g_strdelimit(g_ascii_strdown(spelling, -1), "- ", '_');

        if (g_strv_contains(CAMERA_KEYS, key))
            json_object_set(camera, key, value);
        else if (own_keys && g_strv_contains(own_keys, key))
            json_object_set(settings->own, key, value);
        else if (!read_setting(settings, key, value, error))
            return ov_fail_in(error, "%s: %s", path, spelling);
    }
    if (json_object_size(camera) && settings->intrinsics.fx)
        return ov_fail(error, "%s: give either intrinsics or fx, fy, cx and cy, not both", path);
    if (json_object_size(camera) && !read_camera(&settings->intrinsics, camera, error))
        return ov_fail_in(error, "%s", path);
    /* Camera makers give metres per unit, as 0.001; no sensor counts in more than a metre. */
    if (settings->convention.units_per_m && settings->convention.units_per_m < 1)
        settings->convention.units_per_m = 1 / settings->convention.units_per_m;
    return TRUE;
}

void ov_capture_settings_clear(OvCaptureSettings *settings)
{
    json_decref(settings->own);
}

char *ov_convention_describe(const OvConvention *convention)
{
    return g_strdup_printf("depth_scale: %g, poses: %s%s", convention->units_per_m,
                           DIRECTIONS[convention->direction],
                           convention->axes == OV_AXES_OPENGL ? ", camera_axes: opengl" : "");
}

OvRigid ov_convention_pose(const OvConvention *convention, const OvRigid *given)
{
    static const OvRigid opengl_from_cam = {{{1, 0, 0, 0}, {0, -1, 0, 0}, {0, 0, -1, 0}}};
    OvRigid pose = convention->direction == OV_WORLD_TO_CAMERA ? ov_rigid_inverse(given) : *given;

    return convention->axes == OV_AXES_OPENGL ? ov_rigid_compose(&pose, &opengl_from_cam) : pose;
}
