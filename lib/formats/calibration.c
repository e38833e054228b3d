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

static gboolean intrinsics_from_json(OvCamera *camera, const json_t *tree, GError **error)
{
    double matrix[9], size[2];

    if (!ov_tree_numbers(matrix, 9, json_object_get(tree, "intrinsic_matrix")) ||
        !ov_tree_number(&size[0], json_object_get(tree, "width")) ||
        !ov_tree_number(&size[1], json_object_get(tree, "height")))
        return ov_fail(error, "expected width, height and an intrinsic_matrix of 9 numbers");
    return ov_intrinsics_from_numbers(camera, matrix, 9, error) &&
           set_intrinsics(camera, size, (double[]){camera->fx, camera->fy},
                          (double[]){camera->cx, camera->cy}, error);
}

gboolean ov_intrinsics_read(OvCamera *camera, const char *path, GError **error)
{
    if (ov_path_has_ending(path, ".json")) {
        g_autoptr(json_t) tree = ov_json_read(path, error);

        return tree && (intrinsics_from_json(camera, tree, error) || ov_fail_in(error, "%s", path));
    }

    g_autoptr(GArray) numbers = ov_read_numbers(path, error);

    return numbers && (ov_intrinsics_from_numbers(camera, (double *)numbers->data, numbers->len, error) ||
                       ov_fail_in(error, "%s", path));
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
