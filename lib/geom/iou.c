#include "geom/iou.h"

#include "geom/vector.h"

#include <math.h>
#include <string.h>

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

/* Unlike GLib's CLAMP, it needs no branch. */
static inline double clamp(double value, double limit)
{
    const double capped = MIN(value, limit);

    return MAX(capped, -limit);
}

/* The integral of clamp(x, a) dy along the part of an edge that has |y| <= b. */
static inline double edge_integral(double x0, double y0, double dx, double dy, double a, double b)
{
    const double y_from = clamp(y0, b), y_to = clamp(y0 + dy, b);
    const double slope = dx / (y_from == y_to ? 1 : dy);
    const double x_from = x0 + (y_from - y0) * slope, x_to = x0 + (y_to - y0) * slope;
    const double low = MIN(x_from, x_to), high = MAX(x_from, x_to);
    const double first = clamp(low, a), last = clamp(high, a);
    const double left = MAX(first - low, 0), right = MAX(high - last, 0);
    const double run = left + (last - first) + right;
    const double rise = (last - first) * ((last - first) / 2 + right);

    return (first + rise / MAX(run, DBL_MIN)) * (y_to - y_from);
}

/* The area shared by two footprints. By Green's theorem it is the integral around b's outline, clamped to
 * a's rectangle. That is continuous in the corners, so shared edges and corners are no special case. */
OV_VECTORISED static double shared_area(const OvPrism *a, const OvPrism *b)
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

    static const double along[] = {1, -1, -1, 1}, across[] = {1, 1, -1, -1};
    static const double step_along[] = {-2, 0, 2, 0}, step_across[] = {0, -2, 0, 2};
    const double half_l = a->half_l, half_w = a->half_w;
    double edges[4];

#pragma omp simd
    for (int k = 0; k < 4; k++)
        edges[k] = edge_integral(x + along[k] * lx + across[k] * wx, y + along[k] * ly + across[k] * wy,
                                 step_along[k] * lx + step_across[k] * wx,
                                 step_along[k] * ly + step_across[k] * wy, half_l, half_w);
    const double area = (edges[0] + edges[1]) + (edges[2] + edges[3]);

    return MAX(area, 0);
}

static inline double volume(const OvPrism *prism)
{
    return 4 * prism->half_l * prism->half_w * (2 * prism->half_h);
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

/* Enclosing axis-aligned boxes and volumes, as columns for the vector unit. They are in float32, from a
 * nearby origin, and err on the side of overlapping. */
enum { LOW = 0, HIGH = 3, VOLUME = 6, COLUMNS, BLOCK = 256 };

static void set_bounds(float *row, size_t stride, const OvPrism *prism, const OvBox *origin)
{
    const double centre[3] = {prism->x - origin->x, prism->y - origin->y, prism->z - origin->z};
    const double reach[3] = {prism->reach_x, prism->reach_y, prism->half_h}, rounding = 1e-6;

    for (size_t k = 0; k < 3; k++) {
        const double safe = reach[k] + rounding * (reach[k] + fabs(centre[k]));

        row[(LOW + k) * stride] = (float)(centre[k] - safe);
        row[(HIGH + k) * stride] = (float)(centre[k] + safe);
    }
    row[VOLUME * stride] = (float)volume(prism);
}

/* Lists those of `count` (at most BLOCK) others that share enough with `own` for the IoU to reach min_iou. */
OV_VECTORISED static size_t shortlist(int32_t *near, const float own[COLUMNS], const float *others,
                                      size_t stride, size_t count, double min_iou)
{
    const float needed = (float)(min_iou / (1 + min_iou));
    uint8_t enough[BLOCK] = {0};
    size_t listed = 0;

    for (size_t j = 0; j < count; j++) {
        float most = 1;

        for (size_t k = 0; k < 3; k++) {
            const float low = others[(LOW + k) * stride + j], high = others[(HIGH + k) * stride + j];
            const float length = MIN(own[HIGH + k], high) - MAX(own[LOW + k], low);

            most *= MAX(length, 0);
        }
        const float other = others[VOLUME * stride + j], smaller = MIN(own[VOLUME], other);
        const float least = needed * (own[VOLUME] + other);

        enough[j] = (most > least) & (smaller * (1 + 1e-5f) >= least);
    }
    for (size_t j = 0; j < count; j += sizeof(uint64_t)) {
        uint64_t flags;

        memcpy(&flags, enough + j, sizeof flags);
        for (flags = GUINT64_FROM_LE(flags); flags != 0; flags &= flags - 1)
            near[listed++] = (int32_t)j + __builtin_ctzll(flags) / CHAR_BIT;
    }
    return listed;
}

GArray *ov_box_overlaps(const OvBox *a, size_t a_count, const OvBox *b, size_t b_count, double min_iou)
{
    g_autoptr(GArray) overlaps = g_array_new(FALSE, FALSE, sizeof(OvOverlap));
    g_autofree OvPrism *others = g_new(OvPrism, b_count);
    g_autofree float *bounds = g_malloc_n(COLUMNS * b_count, sizeof *bounds);

    for (size_t j = 0; j < b_count; j++) {
        others[j] = ov_prism(&b[j]);
        set_bounds(bounds + j, b_count, &others[j], b);
    }
    for (size_t i = 0; i < a_count && b_count > 0; i++) {
        const OvPrism prism = ov_prism(&a[i]);
        float own[COLUMNS];

        set_bounds(own, 1, &prism, b);
        for (size_t first = 0; first < b_count; first += BLOCK) {
            int32_t near[BLOCK];
            OvOverlap found[BLOCK];
            const size_t listed =
                shortlist(near, own, bounds + first, b_count, MIN(b_count - first, BLOCK), min_iou);
            guint kept = 0;

            for (size_t k = 0; k < listed; k++) {
                const size_t j = first + (size_t)near[k];
                const double iou = ov_prism_iou(&prism, &others[j]);

                found[kept] = (OvOverlap){(int32_t)i, (int32_t)j, iou};
                kept += (iou > 0) & (iou >= min_iou);
            }
            g_array_append_vals(overlaps, found, kept);
        }
        if (overlaps->len > MAX(OV_MAX_OVERLAPS, OV_OVERLAPS_A_BOX * (a_count + b_count)))
            return NULL;
    }
    return g_steal_pointer(&overlaps);
}
