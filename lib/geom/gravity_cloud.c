/* Up in a bare point cloud, which has no camera to go by: of the room's six directions, the one that has a
 * floor at its low end and the furniture near that. */
#include "geom/gravity.h"
#include "geom/point_view.h"
#include "geom/voxel.h"

enum { MIN_PATCH_POINTS = 5, MIN_PATCHES = 50 };

static const float PATCH_M = 0.15F;
static const double MAX_THICKNESS = 0.05;           /* of a flat patch, as a share of its variance */
static const double STRAY_SHARE = 0.01;             /* of the patches, at each end of the room */
static const double SHELL_M = 0.25;                 /* floor, ceiling and walls lie this near the ends */
static const double LEVEL = 0.95, NEAR_AXIS = 0.99; /* cosines */
static const double MIN_FLOOR_SHARE = 0.03, TALLEST_M = 6;
static const double LOWEST_STOREY_M = 2, STOREY_BONUS = 0.1;
static const double USUAL_STOREY_M = 3, NARROWEST_ROOM_M = 1.4, MIN_LEVEL_SHARE = 0.03;
/* Nearly all files have +z or +y up. So those need less of a lead, and gain if they convince on their own. */
static const double USUAL_LEAD = 0.05, UNUSUAL_LEAD = 0.2, CONVINCING = 0.2, USUAL_BONUS = 0.1;

/* Sums over a voxel's points, measured from the first. */
typedef struct {
    double n;
    OvVector first, sum, squares[3];
} Moments;

typedef struct {
    GArray *centres, *normals; /* of OvVector: every patch; the flat ones */
    GArray *flat_centres;
} Patches;

typedef struct {
    OvVector direction;
    double low, high;
} Extent;

static GArray *sum_voxels(const float (*xyz)[3], size_t n)
{
    g_autoptr(OvVoxels) voxels = ov_voxels_new(0);
    GArray *sums = g_array_new(FALSE, TRUE, sizeof(Moments));

    for (size_t i = 0; i < n; i++) {
        guint voxel = (guint)ov_voxels_add(voxels, ov_voxel_key(xyz[i], 1 / PATCH_M));
        OvVector point = {xyz[i][0], xyz[i][1], xyz[i][2]};

        if (voxel == sums->len)
            g_array_append_vals(sums, &(Moments){.first = point}, 1);

        Moments *moments = &g_array_index(sums, Moments, voxel);
        OvVector d = ov_add_scaled(point, moments->first, -1);

        moments->n++;
        moments->sum = ov_add_scaled(moments->sum, d, 1);
        moments->squares[0] = ov_add_scaled(moments->squares[0], d, d.x);
        moments->squares[1] = ov_add_scaled(moments->squares[1], d, d.y);
        moments->squares[2] = ov_add_scaled(moments->squares[2], d, d.z);
    }
    return sums;
}

/* A flat patch's scatter matrix has rows in its plane, so the largest product of two is its normal. Zero if
 * the patch is not flat. */
static OvVector flat_normal(const Moments *moments)
{
    OvVector mean = ov_scaled(moments->sum, 1 / moments->n), normal = {0};
    OvVector rows[3] = {ov_add_scaled(moments->squares[0], moments->sum, -mean.x),
                        ov_add_scaled(moments->squares[1], moments->sum, -mean.y),
                        ov_add_scaled(moments->squares[2], moments->sum, -mean.z)};

    for (int k = 0; k < 3; k++)
        if (ov_length(ov_cross(rows[k], rows[(k + 1) % 3])) > ov_length(normal))
            normal = ov_cross(rows[k], rows[(k + 1) % 3]);
    normal = ov_unit(normal);

    OvVector spread = {ov_dot(rows[0], normal), ov_dot(rows[1], normal), ov_dot(rows[2], normal)};

    return ov_dot(spread, normal) < MAX_THICKNESS * (rows[0].x + rows[1].y + rows[2].z) ? normal
                                                                                        : (OvVector){0};
}

static void find_patches(Patches *patches, const float (*xyz)[3], size_t n)
{
    g_autoptr(GArray) sums = sum_voxels(xyz, n);

    for (guint i = 0; i < sums->len; i++) {
        const Moments *moments = &g_array_index(sums, Moments, i);
        OvVector centre = ov_add_scaled(moments->first, moments->sum, 1 / moments->n);
        OvVector normal = moments->n >= MIN_PATCH_POINTS ? flat_normal(moments) : (OvVector){0};

        g_array_append_val(patches->centres, centre);
        if (ov_length(normal) > 0) {
            g_array_append_val(patches->normals, normal);
            g_array_append_val(patches->flat_centres, centre);
        }
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Extent measure_extent(const GArray *centres, OvVector direction)
{
    g_autofree double *heights = g_new(double, centres->len);
    size_t strays = (size_t)(STRAY_SHARE * centres->len);

    for (guint i = 0; i < centres->len; i++)
        heights[i] = ov_dot(g_array_index(centres, OvVector, i), direction);
    qsort(heights, centres->len, sizeof *heights, compare_doubles);
    return (Extent){direction, heights[strays], heights[centres->len - 1 - strays]};
}

static gboolean is_inside(const Extent extents[3], OvVector point)
{
    for (int k = 0; k < 3; k++) {
        double height = ov_dot(point, extents[k].direction);

        if (height < extents[k].low + SHELL_M || height > extents[k].high - SHELL_M)
            return FALSE;
    }
    return TRUE;
}

/* The share of the flat patches that face along the extent, between two heights on it. */
static double level_share(const Patches *patches, Extent extent, double low, double high)
{
    double n = 0;

    for (guint i = 0; i < patches->normals->len; i++) {
        const double height = ov_dot(g_array_index(patches->flat_centres, OvVector, i), extent.direction);

        n += fabs(ov_dot(g_array_index(patches->normals, OvVector, i), extent.direction)) > LEVEL &&
             height > low && height < high;
    }
    return n / patches->normals->len;
}

/* Most rooms are longer and wider than they are high. */
static gboolean is_storey(const Extent extents[3], double height)
{
    for (int k = 0; k < 3; k++)
        if (extents[k].high - extents[k].low < height)
            return FALSE;
    return height >= LOWEST_STOREY_M;
}

/* How far below the middle all surfaces lie, plus the same for those away from the shell, as shares of the
 * height; 0 without a floor. */
static double rate_as_up(const Patches *patches, const Extent extents[3], Extent up)
{
    double height = up.high - up.low, all = 0, inner = 0, n_inner = 0;

    if (level_share(patches, up, -INFINITY, up.low + SHELL_M) < MIN_FLOOR_SHARE || height > TALLEST_M ||
        height < SHELL_M)
        return 0;
    for (guint i = 0; i < patches->centres->len; i++) {
        OvVector centre = g_array_index(patches->centres, OvVector, i);
        double lowness = 0.5 - (ov_dot(centre, up.direction) - up.low) / height;

        all += lowness;
        inner += is_inside(extents, centre) ? lowness : 0;
        n_inner += is_inside(extents, centre);
    }
    return all / patches->centres->len + inner / MAX(n_inner, 1) +
           (is_storey(extents, height) ? STOREY_BONUS : 0);
}

static gboolean is_usual(OvVector up)
{
    return up.z > NEAR_AXIS || up.y > NEAR_AXIS;
}

/* In part of a room, what stands against a wall also seems to stand on it. So any other direction that is no
 * longer than a storey, has level surfaces and is open at an end could be the vertical; unless only `up` is
 * usual. */
static gboolean has_other_vertical(const Patches *patches, const Extent extents[3], OvVector up)
{
    for (int k = 0; k < 3; k++) {
        const Extent other = extents[k];
        const gboolean is_closed =
            other.high - other.low >= NARROWEST_ROOM_M &&
            MIN(level_share(patches, other, -INFINITY, other.low + SHELL_M),
                level_share(patches, other, other.high - SHELL_M, INFINITY)) >= MIN_FLOOR_SHARE;

        if (fabs(ov_dot(other.direction, up)) < LEVEL && other.high - other.low < USUAL_STOREY_M &&
            !is_closed && level_share(patches, other, -INFINITY, INFINITY) >= MIN_LEVEL_SHARE &&
            (!is_usual(up) || is_usual(other.direction) || is_usual(ov_scaled(other.direction, -1))))
            return TRUE;
    }
    return FALSE;
}

static gboolean choose_up(OvVector *up, const Patches *patches, GError **error)
{
    OvVector first = ov_fit_vertical(patches->normals, (OvVector){0, 0, 1}, G_PI / 2).direction;
    OvVector second = ov_fit_vertical(patches->normals, ov_across(first), G_PI / 4).direction;
    OvVector third = ov_fit_vertical(patches->normals, ov_unit(ov_cross(first, second)), 0).direction;
    Extent extents[3] = {measure_extent(patches->centres, first), measure_extent(patches->centres, second),
                         measure_extent(patches->centres, third)};
    double best = 0, next = 0;

    *up = first;
    for (int k = 0; k < 6; k++) {
        Extent given = extents[k / 2], flipped = {ov_scaled(given.direction, -1), -given.high, -given.low};
        Extent candidate = k % 2 ? flipped : given;
        double rating = rate_as_up(patches, extents, candidate);

        rating += rating > CONVINCING && is_usual(candidate.direction) ? USUAL_BONUS : 0;
        next = MAX(next, MIN(best, rating));
        if (rating > best) {
            best = rating;
            *up = candidate.direction;
        }
    }
    *up = ov_snap_to_axis(*up);
    return (best - next >= (is_usual(*up) ? USUAL_LEAD : UNUSUAL_LEAD) &&
            !has_other_vertical(patches, extents, *up)) ||
           ov_fail(error, "no one direction has a floor with the furniture on it; " OV_GIVE_UP);
}

static gboolean up_in_view(OvVector *up, OvDepthView *view, GError **error)
{
    const gboolean found = ov_up_in_frame(up, view, OV_POINT_VIEW_UNITS_PER_M, OV_EDGE_TOP, FALSE);

    g_free(view->units);
    return found ||
           ov_fail(error, "it is one camera's view, with too little floor and wall in it; " OV_GIVE_UP);
}

gboolean ov_up_from_points(OvVector *up, const float (*xyz)[3], size_t n, GError **error)
{
    g_autoptr(GArray) centres = g_array_new(FALSE, FALSE, sizeof(OvVector));
    g_autoptr(GArray) normals = g_array_new(FALSE, FALSE, sizeof(OvVector));
    g_autoptr(GArray) flat_centres = g_array_new(FALSE, FALSE, sizeof(OvVector));
    Patches patches = {centres, normals, flat_centres};
    OvDepthView view;

    if (ov_view_of_points(&view, xyz, n))
        return up_in_view(up, &view, error);
    find_patches(&patches, xyz, n);
    if (normals->len < MIN_PATCHES)
        return ov_fail(error, "it has too few flat surfaces; " OV_GIVE_UP);
    return choose_up(up, &patches, error);
}
