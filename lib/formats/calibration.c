#include "formats/calibration.h"

#include "base/path.h"
#include "base/text.h"
#include "formats/files.h"

#include <math.h>

/* How far the principal point may be from the middle, as a share of the image's side. */
static const double CENTRED = 0.06, OFF_CENTRE_LIMIT = 0.15;

static gboolean set_intrinsics(OvCamera *camera, const double size[2], const double focal[2],
                               const double centre[2], GError **error)
{
    enum { MIN_FOCAL_PIXELS = 4 };

    for (int k = 0; k < 2; k++) {
        if (!(focal[k] >= MIN_FOCAL_PIXELS && focal[k] < G_MAXINT32 && fabs(centre[k]) < G_MAXINT32))
            return ov_fail(error,
                           "expected focal lengths and a centre in pixels, found fx %g, fy %g, cx %g, cy %g",
                           focal[0], focal[1], centre[0], centre[1]);
        if (size && !(size[k] >= 1 && size[k] <= OV_CAMERA_MAX_SIDE && size[k] == floor(size[k])))
            return ov_fail(error, "expected an image's width and height, found %g and %g", size[0], size[1]);
    }
    *camera = (OvCamera){size ? (int)size[0] : 0, size ? (int)size[1] : 0, (float)focal[0],
                         (float)focal[1],         (float)centre[0],        (float)centre[1]};
    return TRUE;
}

gboolean ov_intrinsics_from_numbers(OvCamera *camera, const double *values, size_t n, GError **error)
{
    const double *v = values;

    if (n == 4)
        return set_intrinsics(camera, NULL, v, v + 2, error);
    if (n == 6)
        return set_intrinsics(camera, v, v + 2, v + 4, error);
    if (n != 9 && n != 12 && n != 16)
        return ov_fail(error,
                       "expected intrinsics as a 3x3 or 4x4 matrix or as fx fy cx cy, found %zu numbers", n);

    size_t row = n == 9 ? 3 : 4;
    gboolean by_columns = v[2] == 0 && v[row + 2] == 0;
    double centre[2] = {by_columns ? v[2 * row] : v[2], by_columns ? v[2 * row + 1] : v[row + 2]};

    if (v[2 * row + 2] != 1)
        return ov_fail(error, "expected an intrinsic matrix with 1 in its third row and column, found %g",
                       v[2 * row + 2]);
    return set_intrinsics(camera, NULL, (double[]){v[0], v[row + 1]}, centre, error);
}

gboolean ov_distortion_from_numbers(OvDistortion *lens, gboolean is_fisheye, const double *values, size_t n,
                                    GError **error)
{
    const double largest = 1000;
    const size_t used = is_fisheye ? 4 : G_N_ELEMENTS(lens->k);

    *lens = (OvDistortion){.fisheye = is_fisheye};
    if (n < 4 || (!is_fisheye && n != 4 && n != 5 && n != 8 && n != 12 && n != 14))
        return ov_fail(error, "expected the distortion as %s, found %zu numbers",
                       is_fisheye ? "k1 k2 k3 k4" : "k1 k2 p1 p2 [k3 [k4 k5 k6]]", n);
    for (size_t i = 0; i < n; i++) {
        if (i < used ? !(fabs(values[i]) < largest) : values[i] != 0)
            return ov_fail(error, "expected %s as distortion coefficient %zu, found %g",
                           i < used ? "a small number" : "0", i + 1, values[i]);
        if (i < used)
            lens->k[i] = values[i];
    }
    return TRUE;
}

/* Under the first of the NULL-terminated keys that is there, in any letter case. */
static const json_t *find_member(const json_t *tree, const char *const *keys)
{
    const char *key;
    const json_t *member;

    for (; *keys; keys++)
        json_object_foreach ((json_t *)tree, key, member)
            if (g_ascii_strcasecmp(key, *keys) == 0 && !json_is_null(member))
                return member;
    return NULL;
}
#define MEMBER(tree, ...) find_member(tree, (const char *const[]){__VA_ARGS__, NULL})

/* How many numbers a list holds, or one of OpenCV's matrices; 0 if it is anything else. */
static size_t list_numbers(double values[16], const json_t *node)
{
    for (size_t n = 16; n > 0; n--)
        if (ov_tree_numbers(values, n, json_is_object(node) ? MEMBER(node, "data") : node))
            return n;
    return 0;
}

static gboolean lens_from_tree(OvDistortion *lens, const json_t *tree, GError **error)
{
    static const char *const TERMS[2][9] = {{"k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"},
                                            {"k1", "k2", "k3", "k4"}};
    const json_t *list = MEMBER(tree, "distortion_coefficients", "distortion_coeffs", "dist_coeffs",
                                "dist_coeff", "distCoeffs", "distortion", "dist", "coeffs", "d");
    const char *model = json_string_value(MEMBER(tree, "distortion_model", "camera_model", "model"));
    const gboolean is_fisheye =
        model && g_regex_match_simple("fisheye|equidistant|kannala", model, G_REGEX_CASELESS, 0);
    double values[16] = {0};
    size_t n = 0;

    if (json_is_array(list) && !json_array_size(list))
        return TRUE;
    for (const json_t *terms = json_is_object(list) ? list : tree; TERMS[is_fisheye][n]; n++)
        if (MEMBER(terms, TERMS[is_fisheye][n]) &&
            !ov_tree_number(&values[n], MEMBER(terms, TERMS[is_fisheye][n])))
            return ov_fail(error, "expected a number as %s", TERMS[is_fisheye][n]);
    if (list && !MEMBER(list, "k1"))
        n = list_numbers(values, list);
    return ov_distortion_from_numbers(lens, is_fisheye, values, n, error) &&
           (!model || is_fisheye || ov_distortion_is_none(lens) ||
            g_regex_match_simple("plumb|rational|radtan|radial|opencv|pinhole|brown", model, G_REGEX_CASELESS,
                                 0) ||
            ov_fail(error, "expected OpenCV's or its fisheye model of distortion, found %s", model));
}

static gboolean calibration_from_tree(OvCamera *camera, OvDistortion *lens, const json_t *tree,
                                      GError **error)
{
    const json_t *matrix =
        MEMBER(tree, "intrinsic_matrix", "camera_matrix", "cameraMatrix", "intrinsics", "k", "mtx");
    const json_t *width = MEMBER(tree, "width", "image_width", "w");
    double values[16], size[2];

    if (!matrix &&
        !(ov_tree_number(&values[0], MEMBER(tree, "fx")) && ov_tree_number(&values[1], MEMBER(tree, "fy")) &&
          ov_tree_number(&values[2], MEMBER(tree, "cx", "ppx")) &&
          ov_tree_number(&values[3], MEMBER(tree, "cy", "ppy"))))
        return ov_fail(error, "expected an intrinsic_matrix or camera_matrix, or fx, fy, cx and cy");
    if (width && !(ov_tree_number(&size[0], width) &&
                   ov_tree_number(&size[1], MEMBER(tree, "height", "image_height", "h"))))
        return ov_fail(error, "expected numbers as the width and the height");
    return ov_intrinsics_from_numbers(camera, values, matrix ? list_numbers(values, matrix) : 4, error) &&
           (!width || set_intrinsics(camera, size, (double[]){camera->fx, camera->fy},
                                     (double[]){camera->cx, camera->cy}, error)) &&
           lens_from_tree(lens, tree, error);
}

/* Coefficients follow a 3x3 matrix, which has zeros, or fx fy cx cy, which has none. */
static gboolean calibration_from_numbers(OvCamera *camera, OvDistortion *lens, const double *values, size_t n,
                                         GError **error)
{
    const gboolean is_list = n >= 8 && values[1] > 1 && values[2] > 1 && values[3] > 1;
    const size_t n_camera = is_list ? 4 : n == 9 + 4 || n == 9 + 5 || n == 9 + 8 ? 9 : n;

    return ov_intrinsics_from_numbers(camera, values, n_camera, error) &&
           (n == n_camera || ov_distortion_from_numbers(lens, FALSE, values + n_camera, n - n_camera, error));
}

gboolean ov_calibration_read(OvCamera *camera, OvDistortion *lens, const char *path, GError **error)
{
    const gboolean is_json = ov_path_has_ending(path, ".json");

    *lens = (OvDistortion){0};
    if (is_json || ov_path_has_ending(path, ".yaml") || ov_path_has_ending(path, ".yml")) {
        g_autoptr(json_t) tree = (is_json ? ov_json_read : ov_opencv_yaml_read)(path, error);

        return tree && (calibration_from_tree(camera, lens, tree, error) || ov_fail_in(error, "%s", path));
    }

    g_autoptr(GArray) numbers = ov_read_numbers(path, error);

    return numbers && (calibration_from_numbers(camera, lens, (double *)numbers->data, numbers->len, error) ||
                       ov_fail_in(error, "%s", path));
}

gboolean ov_intrinsics_read(OvCamera *camera, const char *path, GError **error)
{
    OvDistortion lens;

    return ov_calibration_read(camera, &lens, path, error) &&
           (ov_distortion_is_none(&lens) ||
            ov_fail(error, "%s: expected no distortion in this layout", path));
}

json_t *ov_opencv_yaml_read(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read_within(path, OV_YAML_MAX_MB, error);

    if (text && g_str_has_prefix(text, "%YAML:"))
        *text = '#';
    return text ? ov_yaml_parse(text, path, error) : NULL;
}

OvCamera ov_camera_resized(const OvCamera *camera, int width, int height)
{
    float x = (float)width / (float)camera->width, y = (float)height / (float)camera->height;

    return (OvCamera){width,
                      height,
                      camera->fx * x,
                      camera->fy * y,
                      camera->cx * x + (x - 1) / 2,
                      camera->cy * y + (y - 1) / 2};
}

gboolean ov_camera_find_size(OvCamera *camera, const int (*sizes)[2], size_t n, GError **error)
{
    double least = OFF_CENTRE_LIMIT;

    if (camera->width)
        return TRUE;
    for (size_t i = 0; i < n && least > CENTRED; i++) {
        double off =
            fmax(fabs((camera->cx + 0.5) / sizes[i][0] - 0.5), fabs((camera->cy + 0.5) / sizes[i][1] - 0.5));

        if (off < least) {
            least = off;
            camera->width = sizes[i][0];
            camera->height = sizes[i][1];
        }
    }
    return camera->width ||
           ov_fail(error, "the principal point (%g, %g) is far from the middle of a %dx%d image", camera->cx,
                   camera->cy, sizes[0][0], sizes[0][1]);
}

gboolean ov_pose_from_numbers(OvRigid *pose, const double *values, size_t n, GError **error)
{
    if (n != 12 && n != 16)
        return ov_fail(error, "expected a 4x4 or 3x4 matrix, found %zu numbers", n);

    gboolean by_columns = n == 16 && values[3] == 0 && values[7] == 0 && values[11] == 0 &&
                          (values[12] != 0 || values[13] != 0 || values[14] != 0);

    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            pose->m[i][j] = values[by_columns ? 4 * j + i : 4 * i + j];
    return TRUE;
}

gboolean ov_pose_read(OvRigid *pose, const char *path, GError **error)
{
    g_autoptr(GArray) numbers = ov_read_numbers(path, error);

    return numbers && (ov_pose_from_numbers(pose, (double *)numbers->data, numbers->len, error) ||
                       ov_fail_in(error, "%s", path));
}
