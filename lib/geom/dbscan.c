/* A cell's diagonal is just under the radius, so the core points of one cell are always one cluster. */
#include "geom/dbscan.h"

#include "geom/sets.h"
#include "geom/voxel.h"

#include <stdbool.h>
#include <stdlib.h>

enum { REACH = 2, SIDE = 2 * REACH + 1, NEIGHBOURS = SIDE * SIDE * SIDE };
static const float CELLS_PER_RADIUS = 1.74f;

typedef struct {
    float xyz[3];
    int32_t index;
} Point;

typedef struct {
    Point *points;
    size_t count, cores; /* its core points come first */
} Cell;

typedef struct {
    OvVoxels *voxels;
    Cell *cells;
    float radius_squared;
} Grid;

/* The other occupied cells that can hold a point within the radius of this one's, the touching ones first. */
static size_t neighbours(const Grid *grid, size_t cell, int32_t found[NEIGHBOURS])
{
    size_t count = 0;

    for (int ring = 1; ring <= REACH; ring++) {
        for (int dx = -ring; dx <= ring; dx++) {
            for (int dy = -ring; dy <= ring; dy++) {
                const bool on_side = abs(dx) == ring || abs(dy) == ring;

                for (int dz = -ring; dz <= ring; dz += on_side ? 1 : 2 * ring) {
                    found[count] =
                        ov_voxels_find(grid->voxels, ov_voxel_step(grid->voxels->keys[cell], dx, dy, dz));
                    count += found[count] != OV_NO_VOXEL;
                }
            }
        }
    }
    return count;
}

/* How many of the points are within the radius of p, counted no further than `enough`. */
static size_t count_near(const Grid *grid, const Point *p, const Point *points, size_t count, size_t enough)
{
    size_t near = 0;

    for (size_t i = 0; i < count && near < enough; i++) {
        const float dx = points[i].xyz[0] - p->xyz[0], dy = points[i].xyz[1] - p->xyz[1];
        const float dz = points[i].xyz[2] - p->xyz[2];

        near += dx * dx + dy * dy + dz * dz <= grid->radius_squared;
    }
    return near;
}

static void find_cores(Grid *grid, size_t index, size_t min_points)
{
    Cell *cell = &grid->cells[index];
    int32_t around[NEIGHBOURS];

    if (cell->count >= min_points) {
        cell->cores = cell->count;
        return;
    }
    const size_t around_count = neighbours(grid, index, around);

    for (size_t i = 0; i < cell->count; i++) {
        const Point p = cell->points[i];
        size_t near = cell->count;

        for (size_t k = 0; k < around_count && near < min_points; k++) {
            const Cell *other = &grid->cells[around[k]];

            near += count_near(grid, &p, other->points, other->count, min_points - near);
        }
        if (near >= min_points) {
            cell->points[i] = cell->points[cell->cores];
            cell->points[cell->cores++] = p;
        }
    }
}

static bool reaches(const Grid *grid, const Point *p, const Cell *cell)
{
    return count_near(grid, p, cell->points, cell->cores, 1) > 0;
}

static void join_cell(const Grid *grid, int32_t index, int32_t *set)
{
    const Cell *cell = &grid->cells[index];
    int32_t around[NEIGHBOURS];
    const size_t around_count = cell->cores > 0 ? neighbours(grid, (size_t)index, around) : 0;

    for (size_t k = 0; k < around_count; k++) {
        if (around[k] > index || ov_sets_find(set, around[k]) == ov_sets_find(set, index))
            continue;
        for (size_t i = 0; i < cell->cores; i++) {
            if (reaches(grid, &cell->points[i], &grid->cells[around[k]])) {
                ov_sets_join(set, index, around[k]);
                break;
            }
        }
    }
}

/* A point that is not a core joins the first cluster that reaches it. */
static void label_cell(const Grid *grid, size_t index, const int32_t *cluster_of_cell, int32_t *cluster)
{
    const Cell *cell = &grid->cells[index];
    int32_t around[NEIGHBOURS];
    const size_t around_count = cell->cores == 0 ? neighbours(grid, index, around) : 0;

    for (size_t i = 0; i < cell->count; i++) {
        int32_t label = cluster_of_cell[index];

        for (size_t k = 0; k < around_count && label == OV_NOISE; k++)
            if (reaches(grid, &cell->points[i], &grid->cells[around[k]]))
                label = cluster_of_cell[around[k]];
        cluster[cell->points[i].index] = label;
    }
}

size_t ov_dbscan(const float *xyz, size_t count, float radius, size_t min_points, int32_t *cluster)
{
    g_autoptr(OvVoxels) voxels = ov_voxels_new(count / 8);

    for (size_t i = 0; i < count; i++)
        cluster[i] = ov_voxels_add(voxels, ov_voxel_key(xyz + 3 * i, CELLS_PER_RADIUS / radius));

    g_autofree Cell *cells = g_new0(Cell, voxels->count);
    g_autofree Point *points = g_new(Point, count);
    Grid grid = {voxels, cells, radius * radius};

    for (size_t i = 0; i < count; i++)
        cells[cluster[i]].count++;
    for (size_t c = 0, start = 0; c < voxels->count; c++) {
        cells[c].points = points + start;
        start += cells[c].count;
        cells[c].count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        Cell *cell = &cells[cluster[i]];

        cell->points[cell->count++] = (Point){{xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]}, (int32_t)i};
    }

    g_autofree int32_t *set = ov_sets_new(voxels->count);
    int32_t clusters = 0;

    for (size_t c = 0; c < voxels->count; c++)
        find_cores(&grid, c, min_points);
    for (size_t c = 0; c < voxels->count; c++)
        join_cell(&grid, (int32_t)c, set);
    for (size_t c = 0; c < voxels->count; c++)
        set[c] = cells[c].cores == 0 ? OV_NOISE : set[c] == (int32_t)c ? clusters++ : set[set[c]];
    for (size_t c = 0; c < voxels->count; c++)
        label_cell(&grid, c, set, cluster);
    return (size_t)clusters;
}
