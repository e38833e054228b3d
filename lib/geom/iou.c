#include "geom/iou.h"

#include <math.h>

OvPrism ov_prism(const OvBox *box)
{
    const double c = cos((double)box->yaw), s = sin((double)box->yaw);
    const double l = (double)box->l / 2, w = (double)box->w / 2;

    return (OvPrism){.x = box->x,
                     .y = box->y,
                     .z = box->z,
                     .half_l = l,
                     .half_w = w,
                     .half_h = (double)box->h / 2,
                     .cos_yaw = c,
                     .sin_yaw = s,
                     .reach_x = fabs(c) * l + fabs(s) * w,
                     .reach_y = fabs(s) * l + fabs(c) * w};
}

/* The length shared by two intervals whose centres are `apart`; exact where one holds the other. */
static inline double shared_length(double apart, double half_a, double half_b)
{
    const double length = MIN(half_a + half_b - fabs(apart), 2 * MIN(half_a, half_b));

    return MAX(length, 0);
}

/* The integral of clamp(x, -a, a) dy along the part of an edge that has |y| <= b. */
static inline double edge_integral(double x0, double y0, double dx, double dy, double a, double b)
{
    const double y_from = CLAMP(y0, -b, b), y_to = CLAMP(y0 + dy, -b, b);

    if (y_from == y_to)
        return 0;
    const double slope = dx / dy;
    const double x_from = x0 + (y_from - y0) * slope, x_to = x0 + (y_to - y0) * slope;
    const double low = MIN(x_from, x_to), high = MAX(x_from, x_to);
    const double first = CLAMP(low, -a, a), last = CLAMP(high, -a, a);
    const double left = MAX(first - low, 0), right = MAX(high - last, 0), within = last - first;
    const double run = left + within + right;
    const double mean = run > 0 ? (left * first + within * (first + last) / 2 + right * last) / run : first;

    return mean * (y_to - y_from);
}

/* The area shared by two footprints. By Green's theorem it is the integral around b's outline, clamped to
 * a's rectangle. That is continuous in the corners, so shared edges and corners are no special case. */
static double shared_area(const OvPrism *a, const OvPrism *b)
{
    const double dx = b->x - a->x, dy = b->y - a->y;

    if (fabs(dx) >= a->reach_x + b->reach_x || fabs(dy) >= a->reach_y + b->reach_y)
        return 0;

    /* b in a's frame */
    const double x = a->cos_yaw * dx + a->sin_yaw * dy, y = a->cos_yaw * dy - a->sin_yaw * dx;
    if (a->cos_yaw == b->cos_yaw && a->sin_yaw == b->sin_yaw)
        return shared_length(x, a->half_l, b->half_l) * shared_length(y, a->half_w, b->half_w);
    const double c = a->cos_yaw * b->cos_yaw + a->sin_yaw * b->sin_yaw;
    const double s = a->cos_yaw * b->sin_yaw - a->sin_yaw * b->cos_yaw;
    const double lx = c * b->half_l, ly = s * b->half_l, wx = -s * b->half_w, wy = c * b->half_w;

    /* A separating axis gives an exact 0, where the integral would leave rounding. */
    if (fabs(x) >= a->half_l + fabs(lx) + fabs(wx) || fabs(y) >= a->half_w + fabs(ly) + fabs(wy) ||
        fabs(c * x + s * y) >= b->half_l + fabs(c) * a->half_l + fabs(s) * a->half_w ||
        fabs(c * y - s * x) >= b->half_w + fabs(s) * a->half_l + fabs(c) * a->half_w)
        return 0;

    const double area = edge_integral(x + lx + wx, y + ly + wy, -2 * lx, -2 * ly, a->half_l, a->half_w) +
                        edge_integral(x - lx + wx, y - ly + wy, -2 * wx, -2 * wy, a->half_l, a->half_w) +
                        edge_integral(x - lx - wx, y - ly - wy, 2 * lx, 2 * ly, a->half_l, a->half_w) +
                        edge_integral(x + lx - wx, y + ly - wy, 2 * wx, 2 * wy, a->half_l, a->half_w);

    return MAX(area, 0);
}

static inline double footprint_area(const OvPrism *prism)
{
    return 4 * prism->half_l * prism->half_w;
}

static inline double volume(const OvPrism *prism)
{
    return footprint_area(prism) * (2 * prism->half_h);
}

static inline double over_union(double shared, double a, double b)
{
    return shared > 0 ? MIN(shared / (a + b - shared), 1) : 0;
}

double ov_prism_intersection(const OvPrism *a, const OvPrism *b)
{
    const double height = shared_length(b->z - a->z, a->half_h, b->half_h);

    return height > 0 ? shared_area(a, b) * height : 0;
}

double ov_prism_iou(const OvPrism *a, const OvPrism *b)
{
    return over_union(ov_prism_intersection(a, b), volume(a), volume(b));
}

double ov_prism_iou_bev(const OvPrism *a, const OvPrism *b)
{
    return over_union(shared_area(a, b), footprint_area(a), footprint_area(b));
}

static inline double measure_pair(double (*measure)(const OvPrism *, const OvPrism *), const OvBox *a,
                                  const OvBox *b)
{
    const OvPrism first = ov_prism(a), second = ov_prism(b);

    return measure(&first, &second);
}

double ov_box_intersection(const OvBox *a, const OvBox *b)
{
    return measure_pair(ov_prism_intersection, a, b);
}

double ov_box_iou(const OvBox *a, const OvBox *b)
{
    return measure_pair(ov_prism_iou, a, b);
}

double ov_box_iou_bev(const OvBox *a, const OvBox *b)
{
    return measure_pair(ov_prism_iou_bev, a, b);
}

/* Whether the enclosing axis-aligned boxes share enough for the IoU to reach min_iou. */
static inline bool may_reach(const OvPrism *a, const OvPrism *b, double min_iou)
{
    const double rounding = 1 + 1e-9;
    const double most = shared_length(b->x - a->x, a->reach_x, b->reach_x) *
                        shared_length(b->y - a->y, a->reach_y, b->reach_y) *
                        shared_length(b->z - a->z, a->half_h, b->half_h);

    return most * (1 + min_iou) * rounding > min_iou * (volume(a) + volume(b));
}

GArray *ov_box_overlaps(const OvBox *a, size_t a_count, const OvBox *b, size_t b_count, double min_iou)
{
    GArray *overlaps = g_array_new(FALSE, FALSE, sizeof(OvOverlap));
    g_autofree OvPrism *others = g_new(OvPrism, b_count);

    for (size_t j = 0; j < b_count; j++)
        others[j] = ov_prism(&b[j]);
    for (size_t i = 0; i < a_count; i++) {
        const OvPrism prism = ov_prism(&a[i]);

        for (size_t j = 0; j < b_count; j++) {
            if (!may_reach(&prism, &others[j], min_iou))
                continue;
            const OvOverlap overlap = {(int32_t)i, (int32_t)j, ov_prism_iou(&prism, &others[j])};

            if (overlap.iou > 0 && overlap.iou >= min_iou)
                g_array_append_val(overlaps, overlap);
        }
    }
    return overlaps;
}
