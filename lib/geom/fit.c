#include "geom/fit.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

enum { SIDES = 8 }; /* of the octagon of extreme points */

typedef struct {
    double x, y;
} Point;

OvBox ov_box_fit(const float *xyz, size_t count, float yaw, float min_size)
{
    const float c = cosf(yaw), s = sinf(yaw);
    float low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};

    for (size_t i = 0; i < count; i++) {
        const float *p = xyz + 3 * i;
        const float local[3] = {c * p[0] + s * p[1], c * p[1] - s * p[0], p[2]};

        for (int k = 0; k < 3; k++) {
            low[k] = MIN(low[k], local[k]);
            high[k] = MAX(high[k], local[k]);
        }
    }
    const float u = (low[0] + high[0]) / 2, v = (low[1] + high[1]) / 2;

    return (OvBox){.x = c * u - s * v,
                   .y = s * u + c * v,
                   .z = (low[2] + high[2]) / 2,
                   .l = MAX(high[0] - low[0], min_size),
                   .w = MAX(high[1] - low[1], min_size),
                   .h = MAX(high[2] - low[2], min_size),
                   .yaw = yaw};
}

float ov_principal_yaw(const float *xyz, size_t count)
{
    double x = 0, y = 0, xx = 0, xy = 0, yy = 0;

    for (size_t i = 0; i < count; i++) {
        const double dx = xyz[3 * i] - xyz[0], dy = xyz[3 * i + 1] - xyz[1];

        x += dx;
        y += dy;
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    const double n = (double)count;

    return (float)(atan2(2 * (xy - x * y / n), xx - yy - (x * x - y * y) / n) / 2);
}

float ov_quarter_yaw(float yaw)
{
    return remainderf(yaw, (float)G_PI_2);
}

/* Positive where c lies to the left of the line from a to b. */
static inline double turn(Point a, Point b, Point c)
{
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/* Copies the points that are not strictly inside the octagon of extreme ones, which spares most of the sort.
 */
static size_t outer_points(const float *xyz, size_t count, Point *outer)
{
    static const Point towards[SIDES] = {{1, 0},  {1, 1},   {0, 1},  {-1, 1},
                                         {-1, 0}, {-1, -1}, {0, -1}, {1, -1}};
    Point extreme[SIDES];
    size_t kept = 0;

    for (int k = 0; k < SIDES; k++) {
        double furthest = -INFINITY;
        size_t best = 0;

        for (size_t i = 0; i < count; i++) {
            const double reach = towards[k].x * (double)xyz[3 * i] + towards[k].y * (double)xyz[3 * i + 1];

            if (reach > furthest) {
                furthest = reach;
                best = i;
            }
        }
        outer[kept++] = extreme[k] = (Point){xyz[3 * best], xyz[3 * best + 1]};
    }
    for (size_t i = 0; i < count; i++) {
        const Point p = {xyz[3 * i], xyz[3 * i + 1]};
        bool outside = false;

        for (int k = 0; k < SIDES; k++)
            outside |= turn(extreme[k], extreme[(k + 1) % SIDES], p) < 0;
        if (outside)
            outer[kept++] = p;
    }
    return kept;
}

static int left_first(const void *left, const void *right)
{
    const Point *a = left, *b = right;

    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

/* Andrew's monotone chain. hull (2 * count) gets the outline, its first point repeated at the end. */
static size_t convex_hull(Point *points, size_t count, Point *hull)
{
    size_t size = 0, chain_start = 0;

    qsort(points, count, sizeof *points, left_first);
    for (size_t k = 0; k < 2 * count - 1; k++) {
        const Point p = points[k < count ? k : 2 * count - 2 - k];

        if (k == count)
            chain_start = size - 1;
        while (size >= chain_start + 2 && turn(hull[size - 2], hull[size - 1], p) <= 0)
            size--;
        hull[size++] = p;
    }
    return size;
}

float ov_min_area_yaw(const float *xyz, size_t count)
{
    g_autofree Point *outer = g_new(Point, count + SIDES);
    const size_t outer_count = outer_points(xyz, count, outer);
    g_autofree Point *hull = g_new(Point, 2 * outer_count);
    const size_t size = convex_hull(outer, outer_count, hull);
    double least = INFINITY;
    Point best = {1, 0};

    /* The best rectangle has a side along an edge of the hull. */
    for (size_t k = 0; k + 1 < size; k++) {
        const Point edge = {hull[k + 1].x - hull[k].x, hull[k + 1].y - hull[k].y};
        const double length_squared = edge.x * edge.x + edge.y * edge.y;
        double behind = 0, ahead = 0, across = 0;

        for (size_t i = 0; i < size; i++) {
            const double along = edge.x * (hull[i].x - hull[k].x) + edge.y * (hull[i].y - hull[k].y);

            behind = MIN(behind, along);
            ahead = MAX(ahead, along);
            across = MAX(across, turn(hull[k], hull[k + 1], hull[i]));
        }
        if (length_squared > 0 && (ahead - behind) * across / length_squared < least) {
            least = (ahead - behind) * across / length_squared;
            best = edge;
        }
    }
    return ov_quarter_yaw((float)atan2(best.y, best.x));
}
