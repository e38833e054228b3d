#include "stages/detect3d/level.h"

#include "geom/point_view.h"

#include <string.h>

enum { SAMPLE = 2048 };

static const double MAX_SPREAD_M = 50; /* of half of the points, about one of them */
static const double NEAR_VOXELS = 2500, SHIFT_VOXELS = 128;
static const double WIDEST_TANGENT = 1.8;          /* of a camera's view, from its axis */
static const double SAME_UP = 0.99;                /* a cosine */
static const double AHEAD = 0.9, EACH_SIDE = 0.05; /* shares of the points */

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

/* One view seldom proves which of its edges is up. The top is also taken if no other edge could be. */
static gboolean up_of_view(OvVector *up, const GArray *views)
{
    const OvDepthView *view = (OvDepthView *)views->data;
    OvVector other;

    if (ov_up_from_views(up, views, OV_POINT_VIEW_UNITS_PER_M, OV_EDGE_UNKNOWN, (OvVector){0}, NULL))
        return TRUE;
    if (!ov_up_in_frame(up, view, OV_POINT_VIEW_UNITS_PER_M, OV_EDGE_TOP, FALSE))
        return FALSE;
    for (OvImageEdge edge = OV_EDGE_RIGHT; edge <= OV_EDGE_LEFT; edge++)
        if (ov_up_in_frame(&other, view, OV_POINT_VIEW_UNITS_PER_M, edge, FALSE) &&
            ov_dot(other, *up) < SAME_UP)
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
    g_autoptr(GArray) views = ov_views_new();
    g_autoptr(OvPoints) points = ov_cloud_moved(cloud, &OV_RIGID_IDENTITY, FALSE);
    OvDepthView view;

    if (ov_view_of_points(&view, (const float(*)[3])points->xyz, points->n))
        g_array_append_val(views, view);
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
