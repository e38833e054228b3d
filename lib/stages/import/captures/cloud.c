/* A point cloud as a capture: its unit, its origin and its stray points. */
#include "formats/cloud.h"

#include "base/log.h"
#include "geom/voxel.h"
#include "stages/import/captures/capture.h"

#include <string.h>

enum { SAMPLES = 1 << 14, MILLIMETRES = 1000 };

/* The bulk of a cloud lies between this quantile and its opposite on each axis. */
static const double BULK = 0.05;
/* The bulk's longest side, and its shortest: a room in centimetres is too thick to pass for a hall. */
static const double SMALLEST_M = 0.3, LARGEST_M = 2000, THICKEST_M = 30;
/* With a longest side in this range a cloud is in millimetres: in centimetres it would be a whole storey. */
static const double SURELY_MILLIMETRES[2] = {1500, 40000}, LOWEST_ROOM_MM = 1000;
/* A point is isolated if the 27 cells around it hold fewer points than this, and this share of the usual. It
 * is a stray if it lies so far outside the box around the others. */
static const float STRAY_CELL_M = 0.25F, STRAY_MARGIN_M = 0.5F, FEW_STRAYS_MARGIN_M = 5;
static const double STRAY_POINTS = 20, STRAY_SHARE = 0.02, FEW_STRAYS = 2e-4;
/* Or if it lies further from the middle than so many times the bulk's longest side, and so many metres. */
static const double STRAY_SIDES = 20, STRAY_M = 200;

typedef struct {
    double middle[3], longest, shortest;
} Bulk;

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Bulk measure_bulk(const OvCloud *cloud)
{
    const size_t step = cloud->n / SAMPLES + 1, n = (cloud->n + step - 1) / step,
                 tail = (size_t)(BULK * (double)n);
    g_autofree double *values = g_new(double, n);
    Bulk bulk = {.shortest = INFINITY};

    for (int k = 0; k < 3; k++) {
        for (size_t i = 0; i < n; i++)
            values[i] = cloud->xyz[i * step][k];
        qsort(values, n, sizeof *values, compare_doubles);
        bulk.middle[k] = values[n / 2];
        bulk.longest = MAX(bulk.longest, values[n - 1 - tail] - values[tail]);
        bulk.shortest = MIN(bulk.shortest, values[n - 1 - tail] - values[tail]);
    }
    return bulk;
}

/* Organised clouds mark a pixel without a reading by NaN, or by the origin itself. */
static void drop_blank(OvCloud *cloud, const char *name)
{
    size_t kept = 0, at_origin = 0;

    for (size_t i = 0; i < cloud->n; i++)
        at_origin += !cloud->xyz[i][0] && !cloud->xyz[i][1] && !cloud->xyz[i][2];

    const gboolean origin_is_blank = at_origin > (size_t)STRAY_POINTS;

    for (size_t i = 0; i < cloud->n; i++) {
        const double *point = cloud->xyz[i];

        if (!isfinite(point[0] + point[1] + point[2]) ||
            (origin_is_blank && !point[0] && !point[1] && !point[2]))
            continue;
        if (cloud->rgb)
            memmove(cloud->rgb[kept], cloud->rgb[i], sizeof *cloud->rgb);
        memmove(cloud->xyz[kept++], point, sizeof *cloud->xyz);
    }
    if (kept < cloud->n)
        ov_note("%s: skipped points that are not finite%s: %zu", name,
                origin_is_blank ? " or are all zero" : "", cloud->n - kept);
    cloud->n = kept;
}

static gboolean find_unit(double *units_per_m, Bulk bulk, GError **error)
{
    const gboolean is_given = *units_per_m > 0;

    if (!is_given)
        *units_per_m = bulk.longest >= SURELY_MILLIMETRES[0] && bulk.longest <= SURELY_MILLIMETRES[1] &&
                               bulk.shortest >= LOWEST_ROOM_MM
                           ? MILLIMETRES
                           : 1;

    const double longest_m = bulk.longest / *units_per_m, shortest_m = bulk.shortest / *units_per_m;

    return (longest_m >= SMALLEST_M && longest_m <= LARGEST_M &&
            shortest_m <= (is_given ? 3 : 1) * THICKEST_M) ||
           ov_fail(error,
                   "at depth_scale %g most of its points span %.4g by %.4g m, which is no room or building; "
                   "give depth_scale (units per metre, such as 100 or 1000) in capture.yaml",
                   *units_per_m, longest_m, shortest_m);
}

/* Single precision serves only once the origin is near. */
static OvPoints *make_points(const OvCloud *cloud, const double origin_m[3], double units_per_m)
{
    OvPoints *points = ov_points_new(cloud->n, cloud->rgb != NULL);

    for (size_t i = 0; i < cloud->n; i++)
        for (int k = 0; k < 3; k++)
            points->xyz[i][k] = (float)CLAMP(cloud->xyz[i][k] / units_per_m - origin_m[k], -1e9, 1e9);
    if (cloud->rgb)
        memcpy(points->rgb, cloud->rgb, cloud->n * sizeof *cloud->rgb);
    return points;
}

/* For each point, how many lie in its cell and the 26 around that. */
static uint32_t *count_neighbours(const OvPoints *points)
{
    g_autoptr(OvVoxels) cells = ov_voxels_new(0);
    uint32_t *by_point = g_new(uint32_t, points->n);

    for (size_t i = 0; i < points->n; i++)
        by_point[i] = (uint32_t)ov_voxels_add(cells, ov_voxel_key(points->xyz[i], 1 / STRAY_CELL_M));

    g_autofree uint32_t *inside = g_new0(uint32_t, cells->count), *around = g_new0(uint32_t, cells->count);

    for (size_t i = 0; i < points->n; i++)
        inside[by_point[i]]++;
    for (size_t cell = 0; cell < cells->count; cell++) {
        for (int k = 0; k < 27; k++) {
            int32_t other =
                ov_voxels_find(cells, ov_voxel_step(cells->keys[cell], k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1));

            around[cell] += other == OV_NO_VOXEL ? 0 : inside[other];
        }
    }
    for (size_t i = 0; i < points->n; i++)
        by_point[i] = around[by_point[i]];
    return by_point;
}

static float distance_outside(const float point[3], const float low[3], const float high[3])
{
    float distance = 0;

    for (int k = 0; k < 3; k++)
        distance = MAX(distance, MAX(low[k] - point[k], point[k] - high[k]));
    return distance;
}

static void drop_strays(OvScan *scan, const float middle_m[3], double reach_m)
{
    OvPoints *points = scan->points;
    g_autofree uint32_t *neighbours = count_neighbours(points);
    double log_usual = 0;
    size_t kept = 0, n_outside = 0;

    for (size_t i = 0; i < points->n; i++)
        log_usual += log(neighbours[i]) / (double)points->n;

    const double fewest = MIN(STRAY_POINTS, STRAY_SHARE * exp(log_usual));
    float low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};

    for (size_t i = 0; i < points->n; i++) {
        for (int k = 0; k < 3 && neighbours[i] >= fewest; k++) {
            low[k] = MIN(low[k], points->xyz[i][k]);
            high[k] = MAX(high[k], points->xyz[i][k]);
        }
    }
    for (size_t i = 0; i < points->n; i++)
        n_outside += distance_outside(points->xyz[i], low, high) > STRAY_MARGIN_M;

    /* A clean scan has a few too, as seen through a door, and keeps them. */
    const float margin_m =
        (double)n_outside > FEW_STRAYS * (double)points->n ? STRAY_MARGIN_M : FEW_STRAYS_MARGIN_M;

    for (size_t i = 0; i < points->n; i++) {
        const float *point = points->xyz[i];

        if (distance_outside(point, low, high) > margin_m ||
            distance_outside(point, middle_m, middle_m) > reach_m)
            continue;
        if (points->rgb)
            memmove(points->rgb[kept], points->rgb[i], sizeof *points->rgb);
        memmove(points->xyz[kept++], point, sizeof *points->xyz);
    }
    if (kept < points->n)
        ov_note("%s: skipped stray points, far from any surface: %zu", scan->name, points->n - kept);
    points->n = kept;
}

/* Gives the scan its points, in metres from origin_m. */
static gboolean take_points(OvScan *scan, double origin_m[3], double *units_per_m, OvCloud *cloud,
                            GError **error)
{
    float middle_m[3];

    drop_blank(cloud, scan->name);
    if (!cloud->n)
        return ov_fail(error, "expected finite points, found none");

    const Bulk bulk = measure_bulk(cloud);

    if (!find_unit(units_per_m, bulk, error))
        return FALSE;
    for (int k = 0; k < 3; k++) {
        origin_m[k] = ov_near_origin(bulk.middle[k] / *units_per_m);
        middle_m[k] = (float)(bulk.middle[k] / *units_per_m - origin_m[k]);
    }
    scan->points = make_points(cloud, origin_m, *units_per_m);
    drop_strays(scan, middle_m, MAX(STRAY_SIDES * bulk.longest / *units_per_m, STRAY_M));
    return scan->points->n || ov_fail(error, "expected points that lie on surfaces, found none");
}

gboolean ov_capture_read_cloud(OvScan *scan, const OvCapture *capture, GError **error)
{
    const OvCaptureSettings *settings = &capture->settings;
    g_autoptr(OvCloud) cloud = ov_cloud_read(capture->path, error);
    OvVector up = {settings->up[0], settings->up[1], settings->up[2]};
    double units_per_m = settings->convention.units_per_m, origin_m[3] = {0};

    if (!cloud)
        return FALSE;
    if (!take_points(scan, origin_m, &units_per_m, cloud, error))
        return ov_fail_in(error, "%s", capture->path);
    if (ov_length(up) == 0 && cloud->z_is_up)
        up.z = 1;
    if (ov_length(up) == 0 &&
        !ov_up_from_points(&up, (const float(*)[3])scan->points->xyz, scan->points->n, error))
        return ov_fail_in(error, "%s: cannot tell which way is up", capture->path);

    const OvRigid level = ov_level_rotation(up);
    const OvRigid near_from_source = {
        {{1, 0, 0, -origin_m[0]}, {0, 1, 0, -origin_m[1]}, {0, 0, 1, -origin_m[2]}}};
    g_autofree char *found_up = ov_up_describe(up);

    ov_scan_place(scan, &level);
    scan->world_from_source = ov_rigid_compose(&level, &near_from_source);
    ov_note("%s (point cloud%s): depth_scale: %g, up: %s", scan->name, cloud->rgb ? "" : " without colour",
            units_per_m, found_up);
    return TRUE;
}
