#include "models/detector/example.h"

#include "geom/voxel.h"

#include <math.h>

/* One point is kept in each cell of this many to a voxel's side. It is not a whole number, so that the cells
 * fall on the voxels no more neatly at inference than in augmented training. */
static const double CELLS_PER_VOXEL = 3.5;
/* A frame gives as many points as fill that grid over this surface, in square metres, within these bounds. */
static const double FRAME_SURFACE = 50, FRAME_POINTS_MIN = 50000, FRAME_POINTS_MAX = 320000;
static const double FLOOR_SHARE = 0.01; /* of the points lie below the floor's height */

enum { FLOOR_BINS = 4096, BLOCK = 1024 };

static void keep_one_per_cell(OvExample *example, const OvPoints *points, double cell)
{
    g_autoptr(OvVoxels) cells = ov_voxels_new(points->n / 4);
    const float cells_per_metre = (float)(1 / cell);
    OvVoxelKey last = 0, keys[BLOCK];
    size_t kept = 0, from[BLOCK];

    for (size_t first = 0; first < points->n; first += BLOCK) {
        size_t n = 0;

        /* Neighbouring pixels often share a cell. A branch on that would be mispredicted half the time. */
        for (size_t i = first; i < MIN(first + BLOCK, points->n); i++) {
            const OvVoxelKey key = ov_voxel_key(points->xyz[i], cells_per_metre);

            keys[n] = key;
            from[n] = i;
            n += key != last;
            last = key;
        }
        for (size_t k = 0; k < n; k++) {
            if ((size_t)ov_voxels_add(cells, keys[k]) != kept)
                continue;
            memcpy(example->xyz[kept], points->xyz[from[k]], sizeof *example->xyz);
            if (example->rgb && points->rgb)
                memcpy(example->rgb[kept], points->rgb[from[k]], sizeof *example->rgb);
            else if (example->rgb)
                memset(example->rgb[kept], OV_NO_COLOR, sizeof *example->rgb);
            kept++;
        }
    }
    example->n_points = (int)kept;
}

static float floor_height(const OvExample *example, float low, float high)
{
    const float bin_height = (high - low) / (FLOOR_BINS - 1) + 1e-6F;
    int counts[FLOOR_BINS] = {0}, bin = 0;

    for (int i = 0; i < example->n_points; i++)
        counts[(int)((example->xyz[i][2] - low) / bin_height)]++;
    for (int below = counts[0]; below < FLOOR_SHARE * example->n_points; below += counts[bin])
        bin++;
    return low + (float)bin * bin_height;
}

void ov_example_bounds(float low[3], float high[3], const OvExample *example)
{
    float least[3] = {INFINITY, INFINITY, INFINITY}, most[3] = {-INFINITY, -INFINITY, -INFINITY};

    for (int i = 0; i < example->n_points; i++)
        for (int k = 0; k < 3; k++) {
            least[k] = MIN(least[k], example->xyz[i][k]);
            most[k] = MAX(most[k], example->xyz[i][k]);
        }
    memcpy(low, least, sizeof least);
    memcpy(high, most, sizeof most);
}

OvExample ov_example_from_points(const OvPoints *points, const OvNetSettings *settings)
{
    OvExample example = {0};
    float low[3], high[3];

    if (points->n == 0)
        return example;
    ov_example_reserve(&example, points->n, settings->colour);
    keep_one_per_cell(&example, points, settings->voxel / CELLS_PER_VOXEL);
    ov_example_bounds(low, high, &example);
    example.floor_z = isfinite(high[2] - low[2]) ? floor_height(&example, low[2], high[2]) : low[2];
    return example;
}

size_t ov_example_frame_points(const OvNetSettings *settings)
{
    const double cell = settings->voxel / CELLS_PER_VOXEL;

    return (size_t)CLAMP(FRAME_SURFACE / (cell * cell), FRAME_POINTS_MIN, FRAME_POINTS_MAX);
}

void ov_example_reserve(OvExample *example, size_t points, gboolean colour)
{
    example->xyz = g_realloc_n(example->xyz, points, sizeof *example->xyz);
    if (colour)
        example->rgb = g_realloc_n(example->rgb, points, sizeof *example->rgb);
}

OvExample ov_example_copy(const OvExample *example)
{
    OvExample copy = *example;

    copy.xyz = g_memdup2(example->xyz, (size_t)example->n_points * sizeof *example->xyz);
    copy.rgb = g_memdup2(example->rgb, (size_t)example->n_points * sizeof *example->rgb);
    copy.objects = g_memdup2(example->objects, (size_t)example->n_objects * sizeof *example->objects);
    copy.things = g_memdup2(example->things, (size_t)example->n_things * sizeof *example->things);
    return copy;
}

void ov_example_clear(OvExample *example)
{
    g_free(example->xyz);
    g_free(example->rgb);
    g_free(example->objects);
    g_free(example->things);
    *example = (OvExample){0};
}

OvMove ov_move_inverse(const OvMove *move)
{
    OvMove inverse = {move->mirror, move->mirror ? move->yaw : -move->yaw, 1 / move->scale, {0}};
    float shift[1][3] = {{-move->shift[0], -move->shift[1], -move->shift[2]}};

    ov_move_points(&inverse, shift, 1);
    memcpy(inverse.shift, shift[0], sizeof inverse.shift);
    return inverse;
}

void ov_move_points(const OvMove *move, float (*xyz)[3], size_t count)
{
    const OvMove m = *move;
    const float c = m.scale * cosf(m.yaw), s = m.scale * sinf(m.yaw), sign = m.mirror ? -1 : 1;

    for (size_t i = 0; i < count; i++) {
        const float x = sign * xyz[i][0], y = xyz[i][1];

        xyz[i][0] = c * x - s * y + m.shift[0];
        xyz[i][1] = s * x + c * y + m.shift[1];
        xyz[i][2] = m.scale * xyz[i][2] + m.shift[2];
    }
}

OvBox ov_move_box(const OvMove *move, const OvBox *box, gboolean axis_aligned)
{
    const float yaw = (move->mirror ? (float)G_PI - box->yaw : box->yaw) + move->yaw;
    const gboolean swap = axis_aligned && lroundf(yaw / (float)G_PI_2) % 2 != 0;
    float centre[1][3] = {{box->x, box->y, box->z}};

    ov_move_points(move, centre, 1);
    return (OvBox){centre[0][0],
                   centre[0][1],
                   centre[0][2],
                   move->scale * (swap ? box->w : box->l),
                   move->scale * (swap ? box->l : box->w),
                   move->scale * box->h,
                   axis_aligned ? 0 : remainderf(yaw, 2 * (float)G_PI)};
}

void ov_move_example(const OvMove *move, OvExample *example, gboolean axis_aligned)
{
    ov_move_points(move, example->xyz, (size_t)example->n_points);
    example->floor_z = move->scale * example->floor_z + move->shift[2];
    for (int i = 0; i < example->n_objects + example->n_things; i++) {
        OvBox *box = &ov_example_target(example, i)->box;

        *box = ov_move_box(move, box, axis_aligned);
    }
}
