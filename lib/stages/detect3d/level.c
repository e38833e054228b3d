#include "stages/detect3d/level.h"

#include "base/text.h"
#include "geom/gravity.h"

#include <string.h>

enum { SAMPLE = 2048, MILLIMETRES = 1000, IMAGE_MAX_SIDE = 180, POINTS_A_PIXEL = 4 };

static const double MAX_SPREAD_M = 50; /* of half of the points, about one of them */
static const double NEAR_VOXELS = 2500, SHIFT_VOXELS = 128;
/* A camera sees nearly all points within this tangent of its axis, and some this far to each side. */
static const double WIDEST_TANGENT = 1.8, NARROWEST_TANGENT = 0.15, IN_VIEW = 0.99;
static const double SAME_UP = 0.99;                /* a cosine */
static const double AHEAD = 0.9, EACH_SIDE = 0.05; /* shares of the points */
/* Unlike a room seen from outside, a view has most points within this share of their pixel's mean depth. */
static const double LAYER = 0.05, IN_LAYER = 0.85;

/* A cloud's coordinates from a camera's: OpenCV's axes, a ROS link's (x forward, z up), and OpenGL's. */
static const OvRigid CAMERAS[] = {{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
                                  {{{0, 0, 1, 0}, {-1, 0, 0, 0}, {0, -1, 0, 0}}},
                                  {{{1, 0, 0, 0}, {0, -1, 0, 0}, {0, 0, -1, 0}}}};

gboolean ov_up_parse(OvVector *up, const char *text, GError **error)
{
    const char *axis = text + (*text == '+' || *text == '-');
    const double sign = *text == '-' ? -1 : 1;
    const int k = *axis && !axis[1] ? g_ascii_tolower(*axis) - 'x' : -1;
    g_autoptr(GArray) numbers = ov_text_numbers(text, NULL);

    *up = (OvVector){k == 0 ? sign : 0, k == 1 ? sign : 0, k == 2 ? sign : 0};
    if (numbers && numbers->len == 3)
        memcpy(up, numbers->data, sizeof *up);
    if (!isnormal(ov_length(*up)))
        return ov_fail(error, "expected an axis such as +z or -y, or a vector of 3 numbers; found '%.40s'",
                       text);
    *up = ov_unit(*up);
    return TRUE;
}

static OvVector point_of(const OvCloud *cloud, size_t i)
{
    return (OvVector){cloud->xyz[i][0], cloud->xyz[i][1], cloud->xyz[i][2]};
}

static size_t sample_step(const OvCloud *cloud)
{
    return cloud->n / SAMPLE | 1; /* odd, so that it meets all of an image's columns */
}

static gboolean is_reading(const double point[3])
{
    const double size = fabs(point[0]) + fabs(point[1]) + fabs(point[2]);

    return size > 0 && size < G_MAXFLOAT / 4;
}

gboolean ov_cloud_clean(OvCloud *cloud, GError **error)
{
    size_t kept = 0, sampled = 0, distant = 0;

    while (kept < cloud->n && is_reading(cloud->xyz[kept]))
        kept++;
    for (size_t i = kept; i < cloud->n; i++) {
        if (!is_reading(cloud->xyz[i]))
            continue;
        if (cloud->rgb)
            memcpy(cloud->rgb[kept], cloud->rgb[i], sizeof *cloud->rgb);
        memcpy(cloud->xyz[kept++], cloud->xyz[i], sizeof *cloud->xyz);
    }
    cloud->n = kept;
    if (kept == 0)
        return ov_fail(error, "expected points, found only ones that are zero or not finite");
    for (size_t i = 0; i < kept; i += sample_step(cloud), sampled++)
        distant += ov_length(ov_add_scaled(point_of(cloud, i), point_of(cloud, kept / 2), -1)) > MAX_SPREAD_M;
    return 2 * distant <= sampled ||
           ov_fail(error, "expected points in metres, found most of them over %g apart", MAX_SPREAD_M);
}

/* x / z, y / z and z of a point as the camera sees it. */
static OvVector ray_of(const OvCloud *cloud, size_t i, const OvRigid *cloud_from_cam)
{
    const double(*m)[4] = cloud_from_cam->m, *p = cloud->xyz[i];
    double in_cam[3];

    for (int k = 0; k < 3; k++)
        in_cam[k] = m[0][k] * p[0] + m[1][k] * p[1] + m[2][k] * p[2];
    return (OvVector){in_cam[0] / in_cam[2], in_cam[1] / in_cam[2], in_cam[2]};
}

/* The largest tangent at which a camera at the origin sees points; 0 if they do not fill a view of its. */
static double view_tangent(const OvCloud *cloud, const OvRigid *cloud_from_cam)
{
    double sides[4] = {0}, sampled = 0, seen = 0;

    for (size_t i = 0; i < cloud->n; i += sample_step(cloud), sampled++) {
        const OvVector ray = ray_of(cloud, i, cloud_from_cam);
        const double tangents[4] = {ray.x, -ray.x, ray.y, -ray.y};

        if (!(ray.z > 0 && MAX(fabs(ray.x), fabs(ray.y)) < WIDEST_TANGENT))
            continue;
        seen++;
        for (int k = 0; k < 4; k++)
            sides[k] = MAX(sides[k], tangents[k]);
    }
    if (seen < IN_VIEW * sampled || MIN(MIN(sides[0], sides[1]), MIN(sides[2], sides[3])) < NARROWEST_TANGENT)
        return 0;
    return MAX(MAX(sides[0], sides[1]), MAX(sides[2], sides[3]));
}

/* The pixel that shows the point, or -1. */
static int pixel_of(OvVector ray, const OvCamera *camera)
{
    const double u = rint(ray.x * camera->fx + camera->cx), v = rint(ray.y * camera->fy + camera->cy);

    return ray.z > 0 && u >= 0 && v >= 0 && u < camera->width && v < camera->height
               ? (int)v * camera->width + (int)u
               : -1;
}

/* Fills in the depth image that the view's camera took, if the cloud is one. */
static gboolean render(OvDepthView *view, const OvCloud *cloud)
{
    const double tangent = view_tangent(cloud, &view->pose);
    const int side = MIN((int)sqrt((double)cloud->n / POINTS_A_PIXEL), IMAGE_MAX_SIDE);

    if (tangent == 0 || side == 0)
        return FALSE;

    const float centre = (float)(side - 1) / 2, focal = (float)(side / (2 * tangent));
    const size_t pixels = (size_t)side * (size_t)side;
    g_autofree double(*sums)[2] = g_malloc0_n(pixels, sizeof *sums); /* of 1, and of 1 / z */
    size_t in_layer = 0;

    view->camera = (OvCamera){side, side, focal, focal, centre, centre};
    for (size_t i = 0; i < cloud->n; i++) {
        const OvVector ray = ray_of(cloud, i, &view->pose);
        const int pixel = pixel_of(ray, &view->camera);

        if (pixel >= 0) {
            sums[pixel][0]++;
            sums[pixel][1] += 1 / ray.z;
        }
    }
    for (size_t i = 0; i < cloud->n; i++) {
        const OvVector ray = ray_of(cloud, i, &view->pose);
        const int pixel = pixel_of(ray, &view->camera);

        in_layer += pixel >= 0 && fabs(ray.z * sums[pixel][1] / sums[pixel][0] - 1) < LAYER;
    }
    for (size_t i = 0; i < pixels; i++)
        view->units[i] =
            sums[i][0] > 0 ? (uint16_t)MIN(MILLIMETRES * sums[i][0] / sums[i][1], UINT16_MAX) : 0;
    return (double)in_layer >= IN_LAYER * (double)cloud->n;
}

/* One view seldom proves which of its edges is up. The top is also taken if no other edge could be. */
static gboolean up_of_view(OvVector *up, const GArray *views)
{
    const OvDepthView *view = (OvDepthView *)views->data;
    OvVector other;

    if (ov_up_from_views(up, views, MILLIMETRES, OV_EDGE_UNKNOWN, (OvVector){0}, NULL))
        return TRUE;
    if (!ov_up_in_frame(up, view, MILLIMETRES, OV_EDGE_TOP, FALSE))
        return FALSE;
    for (OvImageEdge edge = OV_EDGE_RIGHT; edge <= OV_EDGE_LEFT; edge++)
        if (ov_up_in_frame(&other, view, MILLIMETRES, edge, FALSE) && ov_dot(other, *up) < SAME_UP)
            return FALSE;
    return TRUE;
}

static gboolean up_of_room(OvVector *up, const OvCloud *cloud)
{
    OvRigid near = OV_RIGID_IDENTITY;

    for (int k = 0; k < 3; k++)
        near.m[k][3] = -rint(cloud->xyz[cloud->n / 2][k]);

    g_autoptr(OvPoints) points = ov_cloud_moved(cloud, &near, FALSE);

    return ov_up_from_points(up, (const float(*)[3])points->xyz, points->n, NULL);
}

gboolean ov_cloud_find_up(OvVector *up, const OvCloud *cloud, GError **error)
{
    g_autoptr(GArray) views = g_array_new(FALSE, FALSE, sizeof(OvDepthView));
    g_autofree uint16_t *units = g_new(uint16_t, (size_t)IMAGE_MAX_SIDE * IMAGE_MAX_SIDE);

    for (size_t c = 0; c < G_N_ELEMENTS(CAMERAS) && views->len == 0; c++) {
        OvDepthView view = {.pose = CAMERAS[c], .units = units};

        if (render(&view, cloud))
            g_array_append_val(views, view);
    }
    if (views->len ? up_of_view(up, views) : up_of_room(up, cloud))
        return TRUE;
    return ov_fail(
        error,
        "this cloud does not show which way is up; give --up, or wait for one with more floor and wall");
}

static OvVector row_of(const OvRigid *rigid, int k)
{
    return (OvVector){rigid->m[k][0], rigid->m[k][1], rigid->m[k][2]};
}

/* Whether, seen from above, the cloud lies in a wedge from the origin and to both sides of +y. */
static gboolean lies_ahead(const OvCloud *cloud, const OvRigid *level)
{
    double sampled = 0, sides[2] = {0};

    for (size_t i = 0; i < cloud->n; i += sample_step(cloud), sampled++) {
        const double x = ov_dot(row_of(level, 0), point_of(cloud, i)),
                     y = ov_dot(row_of(level, 1), point_of(cloud, i));

        sides[x > 0] += fabs(x) < WIDEST_TANGENT * y;
    }
    return sides[0] + sides[1] >= AHEAD * sampled && MIN(sides[0], sides[1]) >= EACH_SIDE * sampled;
}

OvRigid ov_cloud_level(const OvCloud *cloud, OvVector up, double voxel)
{
    const OvRigid quarter_turn = {{{0, -1, 0, 0}, {1, 0, 0, 0}, {0, 0, 1, 0}}};
    const OvVector point = point_of(cloud, cloud->n / 2);
    const double step = SHIFT_VOXELS * voxel;
    OvRigid level = ov_level_rotation(up);

    if (ov_length(point) > NEAR_VOXELS * voxel) {
        for (int k = 0; k < 3; k++)
            level.m[k][3] = -step * rint(ov_dot(row_of(&level, k), point) / step);
        return level;
    }
    for (int turns = 0; turns < 4 && !lies_ahead(cloud, &level); turns++)
        level = ov_rigid_compose(&quarter_turn, &level);
    return level;
}

OvPoints *ov_cloud_moved(const OvCloud *cloud, const OvRigid *target_from_cloud, gboolean with_color)
{
    const OvRigid move = *target_from_cloud;
    OvPoints *points = ov_points_new(cloud->n, with_color && cloud->rgb);

    for (size_t i = 0; i < cloud->n; i++) {
        const double *p = cloud->xyz[i];

        for (int k = 0; k < 3; k++)
            points->xyz[i][k] =
                (float)(move.m[k][0] * p[0] + move.m[k][1] * p[1] + move.m[k][2] * p[2] + move.m[k][3]);
    }
    if (points->rgb)
        memcpy(points->rgb, cloud->rgb, cloud->n * sizeof *cloud->rgb);
    return points;
}
