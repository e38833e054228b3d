/* IoU, NMS, assignment, fitting and clustering, against brute force and known answers. */
#include "geom/assign.h"
#include "geom/fit.h"
#include "geom/iou.h"
#include "geom/nms.h"
#include "geom/quantile.h"
#include "geom/sets.h"
#include "geom/voxel.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define assert_near(a, b, tolerance) assert_true(fabs((double)(a) - (double)(b)) <= (tolerance))

static GRand *generator;

static float between(double low, double high)
{
    return (float)g_rand_double_range(generator, low, high);
}

static int below(int limit)
{
    return g_rand_int_range(generator, 0, limit);
}

static OvBox random_box(float spread)
{
    return (OvBox){between(-spread, spread), between(-spread, spread), between(-0.5, 0.5), between(0.02, 2),
                   between(0.02, 2),         between(0.1, 2),          between(-7, 7)};
}

/* On a grid and at quarter turns, so that edges and corners coincide. */
static OvBox grid_box(void)
{
    return (OvBox){below(3) / 2.0f,         below(3) / 2.0f, 0, 1 + below(2), 1 + below(2), 1,
                   below(4) * (float)G_PI_2};
}

typedef struct {
    long double x, y;
} Point;

static void outline(Point *corners, const OvBox *box)
{
    for (int k = 0; k < 4; k++) {
        const long double u = box->l * (k == 0 || k == 3 ? 0.5L : -0.5L), v = box->w * (k < 2 ? 0.5L : -0.5L);

        corners[k] = (Point){box->x + cosl(box->yaw) * u - sinl(box->yaw) * v,
                             box->y + sinl(box->yaw) * u + cosl(box->yaw) * v};
    }
}

static long double cross(Point a, Point b, Point c)
{
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/* By Sutherland and Hodgman's clipping. */
static double clipped_area(const OvBox *a, const OvBox *b)
{
    Point shape[64], next[64], window[4];
    long double area = 0;
    int count = 4;

    outline(shape, a);
    outline(window, b);
    for (int edge = 0; edge < 4; edge++) {
        int kept = 0;

        for (int i = 0; i < count; i++) {
            const Point p = shape[i], q = shape[(i + 1) % count];
            const long double here = cross(window[edge], window[(edge + 1) % 4], p);
            const long double there = cross(window[edge], window[(edge + 1) % 4], q),
                              t = here / (here - there);

            if (here >= 0)
                next[kept++] = p;
            if ((here >= 0) != (there >= 0))
                next[kept++] = (Point){p.x + t * (q.x - p.x), p.y + t * (q.y - p.y)};
        }
        memcpy(shape, next, sizeof shape);
        count = kept;
    }
    for (int i = 1; i + 1 < count; i++)
        area += cross(shape[0], shape[i], shape[i + 1]) / 2;
    return (double)area;
}

static void iou_equals_clipping(void **state)
{
    for (int trial = 0; trial < 20000; trial++) {
        const OvBox a = trial % 4 ? random_box(1) : grid_box(), b = trial % 4 ? random_box(1) : grid_box();
        const double area = clipped_area(&a, &b);
        const double height = MIN(a.z + a.h / 2.0, b.z + b.h / 2.0) - MAX(a.z - a.h / 2.0, b.z - b.h / 2.0);
        const double shared = area * MAX(height, 0);

        assert_near(ov_box_iou(&a, &b), shared / (ov_box_volume(&a) + ov_box_volume(&b) - shared), 1e-12);
    }
}

static void iou_is_exact_at_its_ends(void **state)
{
    const OvBox cube = {0, 0, 0, 1, 1, 1, 0};

    for (int trial = 0; trial < 1000; trial++) {
        const OvBox box = random_box(1000);
        const OvBox swapped = {box.x, box.y, box.z, box.w, box.l, box.h, box.yaw + (float)G_PI_2};

        assert_true(ov_box_iou(&box, &box) == 1);
        assert_true(ov_box_iou(&box, &swapped) <= 1 && ov_box_iou(&box, &swapped) > 0.9999);
    }
    assert_true(ov_box_iou(&cube, &(OvBox){1, 0, 0, 1, 1, 1, 0}) == 0);
    assert_true(ov_box_iou(&cube, &(OvBox){0, 0, 1, 1, 1, 1, 0.3f}) == 0);
    assert_true(ov_box_iou(&cube, &(OvBox){1.5f, 0, 0, 4, 1, 1, 0}) == 0.25);
    assert_true(ov_box_iou(&(OvBox){0}, &(OvBox){0}) == 0);
}

static void yaw_turns_counter_clockwise(void **state)
{
    const OvBox plank = {1, 2, 0, 4, 0.5f, 1, (float)G_PI_4};
    const OvBox around = ov_box_aligned(&plank);
    float corners[8][3];

    assert_true(ov_box_iou(&plank, &(OvBox){2, 3, 0, 0.2f, 0.2f, 1, 0}) > 0);
    assert_true(ov_box_iou(&plank, &(OvBox){2, 1, 0, 0.2f, 0.2f, 1, 0}) == 0);
    assert_true(ov_box_contains(&plank, (float[]){2, 3, 0}, 0));
    assert_false(ov_box_contains(&plank, (float[]){2, 1, 0}, 0));
    ov_box_corners(&plank, corners);
    assert_near(corners[0][0], 1 + 1.75 / G_SQRT2, 1e-6);
    assert_near(corners[4][1], 2 + 2.25 / G_SQRT2, 1e-6);
    assert_near(around.l, 4.5 / G_SQRT2, 1e-6);
    assert_int_equal(ov_box_count_points(&plank, (float *)corners, 8, 1e-5f), 8);
    assert_int_equal(ov_box_count_points(&plank, (float *)corners, 8, -1e-5f), 0);
}

static void overlaps_miss_no_pair(void **state)
{
    enum { COUNT = 300 };
    const double limits[] = {0, 0.1, 0.25, 1};
    OvBox boxes[COUNT];

    for (int trial = 0; trial < 16; trial++) {
        const double least = limits[trial % 4];
        guint next = 0;

        for (int i = 0; i < COUNT; i++) {
            boxes[i] = i % 2 ? grid_box() : random_box(2);
            boxes[i].x += trial % 3 || i == 0 ? 0 : 5000;
        }
        g_autoptr(GArray) found = ov_box_overlaps(boxes, 100, boxes, COUNT, least);

        for (int k = 0; k < 100 * COUNT; k++) {
            const double iou = ov_box_iou(&boxes[k / COUNT], &boxes[k % COUNT]);

            if (iou > 0 && iou >= least) {
                assert_true(next < found->len);
                assert_memory_equal(&g_array_index(found, OvOverlap, next++),
                                    (&(OvOverlap){k / COUNT, k % COUNT, iou}), sizeof(OvOverlap));
            }
        }
        assert_int_equal(next, found->len);
    }
}

/* A box is kept exactly if no kept box ahead of it suppresses it. */
static void nms_keeps_the_unsuppressed(void **state)
{
    enum { COUNT = 200 };
    OvBox boxes[COUNT];
    float scores[COUNT];
    int32_t labels[COUNT], kept[COUNT];

    for (int by_class = 0; by_class < 2; by_class++) {
        for (int i = 0; i < COUNT; i++) {
            boxes[i] = random_box(1);
            scores[i] = below(20);
            labels[i] = by_class * below(3);
        }
        const size_t count = ov_nms(boxes, scores, by_class ? labels : NULL, COUNT, 0.25, kept);

        for (int i = 0; i < COUNT; i++) {
            bool is_kept = false, suppressed = false;

            for (const int32_t *k = kept; k < kept + count; k++) {
                const bool ahead = scores[*k] > scores[i] || (scores[*k] == scores[i] && *k < i);

                is_kept |= *k == i;
                suppressed |= ahead && labels[*k] == labels[i] && ov_box_iou(&boxes[*k], &boxes[i]) > 0.25;
            }
            assert_true(is_kept != suppressed);
        }
    }
}

enum { MOST = 6 };

/* The least cost over every way to pair the rows from `row` on, of which `spare` may stay unpaired. */
static double least_cost(const double *cost, int rows, int columns, int row, unsigned taken, int spare)
{
    if (row == rows)
        return 0;
    double least = spare > 0 ? least_cost(cost, rows, columns, row + 1, taken, spare - 1) : INFINITY;

    for (int j = 0; j < columns; j++)
        if (!(taken >> j & 1))
            least = fmin(least, cost[row * columns + j] +
                                    least_cost(cost, rows, columns, row + 1, taken | 1u << j, spare));
    return least;
}

static double total_cost(const double *cost, int rows, int columns, const int32_t *partner, int *pairs)
{
    unsigned taken = 0;
    double total = 0;

    for (int i = 0; i < rows; i++) {
        if (partner[i] != OV_UNASSIGNED) {
            assert_false(taken >> partner[i] & 1);
            taken |= 1u << partner[i];
            total += cost[i * columns + partner[i]];
        }
    }
    *pairs = __builtin_popcount(taken);
    return total;
}

/* The sizes include empty ones, and the pairs include none at all and a single usable column. */
static void assignment_equals_brute_force(void **state)
{
    for (int trial = 0; trial < 4000; trial++) {
        const int rows = below(MOST + 1), columns = below(MOST + 1), density = below(5);
        double cost[MOST * MOST];
        OvPair allowed[MOST * MOST];
        int32_t partner[MOST];
        int count = 0, pairs;

        for (int k = 0; k < rows * columns; k++)
            cost[k] = trial % 2 ? below(4) - 2 : between(-1, 0.3);
        assert_true(ov_assign(cost, rows, columns, partner));
        assert_near(total_cost(cost, rows, columns, partner, &pairs),
                    least_cost(cost, rows, columns, 0, 0, rows - columns), 1e-12);
        assert_int_equal(pairs, MIN(rows, columns));
        for (int k = rows * columns - 1; k >= 0; k--) {
            if (below(4) < density)
                allowed[count++] = (OvPair){k / columns, k % columns, cost[k]};
            else
                cost[k] = INFINITY;
        }
        assert_true(ov_assign_pairs(allowed, count, rows, columns, partner));
        assert_near(total_cost(cost, rows, columns, partner, &pairs),
                    least_cost(cost, rows, columns, 0, 0, rows), 1e-12);
    }
}

static void assignment_refuses_what_is_not_finite(void **state)
{
    const double faults[] = {NAN, INFINITY, -INFINITY};
    int32_t partner[2];

    for (size_t k = 0; k < G_N_ELEMENTS(faults); k++) {
        assert_false(ov_assign((double[]){1, 2, faults[k], faults[k]}, 2, 2, partner));
        assert_false(ov_assign_pairs((OvPair[]){{0, 0, -1}, {1, 1, faults[k]}}, 2, 2, 2, partner));
        assert_int_equal(partner[0], OV_UNASSIGNED);
    }
}

static void no_yaw_gives_a_smaller_footprint(void **state)
{
    float xyz[60][3];

    for (int trial = 0; trial < 200; trial++) {
        const int count = 1 + below(60);
        const float slant = between(-2, 2), scatter = trial % 5 ? between(0, 1) : 0;

        for (int i = 0; i < count; i++) {
            xyz[i][0] = trial % 2 ? below(4) : between(-1, 1);
            xyz[i][1] = slant * xyz[i][0] + scatter * below(5);
            xyz[i][2] = between(0, 1);
        }
        const OvBox best = ov_box_fit((float *)xyz, count, ov_min_area_yaw((float *)xyz, count), 0);

        assert_int_equal(ov_box_count_points(&best, (float *)xyz, count, 1e-5f), count);
        for (int step = 0; step < 160; step++) {
            const OvBox other = ov_box_fit((float *)xyz, count, step * 0.01f, 0);

            assert_true(best.l * best.w <= other.l * other.w + 1e-4);
        }
    }
}

static void clusters_are_the_touching_voxels(void **state)
{
    enum { COUNT = 600 };
    float xyz[COUNT][3];
    int32_t cluster[COUNT];
    g_autofree int32_t *set = ov_sets_new(COUNT);
    size_t voxels = 0;

    for (int i = 0; i < COUNT; i++) {
        bool is_first = true;

        for (int k = 0; k < 3; k++)
            xyz[i][k] = between(-2.5, 2.5);
        for (int j = 0; j < i; j++) {
            float apart = 0;

            for (int k = 0; k < 3; k++)
                apart = fmaxf(apart, fabsf(floorf(4 * xyz[i][k]) - floorf(4 * xyz[j][k])));
            if (apart <= 1)
                ov_sets_join(set, i, j);
            is_first &= apart > 0;
        }
        voxels += is_first;
    }
    assert_int_equal(ov_cluster_points((float *)xyz, COUNT, 0.25f, cluster), ov_sets_number(set, COUNT));
    assert_memory_equal(cluster, set, sizeof cluster);
    assert_int_equal(ov_thin_points((float *)xyz, COUNT, 0.25f), voxels);
}

/* With many ties or few, and shuffled or sorted. */
static void a_quantile_has_its_share_below_it(G_GNUC_UNUSED void **state)
{
    for (int trial = 0; trial < 2000; trial++) {
        const int count = 1 + below(200), levels = 1 + below(300), wanted = below(count);
        float values[200], copy[200];
        int under = 0, equal = 0;

        for (int i = 0; i < count; i++)
            values[i] = copy[i] = (float)(trial % 4 ? below(levels) : i * levels / count);
        const float found = ov_quantile(copy, (size_t)count, (float)wanted / (float)MAX(count - 1, 1));

        for (int i = 0; i < count; i++) {
            under += values[i] < found;
            equal += values[i] == found;
        }
        assert_true(under <= wanted && wanted < under + equal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iou_equals_clipping),
        cmocka_unit_test(iou_is_exact_at_its_ends),
        cmocka_unit_test(yaw_turns_counter_clockwise),
        cmocka_unit_test(overlaps_miss_no_pair),
        cmocka_unit_test(nms_keeps_the_unsuppressed),
        cmocka_unit_test(assignment_equals_brute_force),
        cmocka_unit_test(assignment_refuses_what_is_not_finite),
        cmocka_unit_test(no_yaw_gives_a_smaller_footprint),
        cmocka_unit_test(clusters_are_the_touching_voxels),
        cmocka_unit_test(a_quantile_has_its_share_below_it),
    };
    g_autoptr(GRand) seeded = generator = g_rand_new_with_seed(1);

    return cmocka_run_group_tests(tests, NULL, NULL);
}
