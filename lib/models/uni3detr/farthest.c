/* The result is exactly that of the naive O(count n) algorithm. Points are first grouped by the cell of a
 * coarse grid; a new sample then skips every cell that lies farther from it than the cell's farthest point
 * lies from the earlier samples, which after a few samples is nearly all of them. */
#include "models/uni3detr/farthest.h"

#include <glib.h>
#include <math.h>

enum { CELLS_PER_AXIS = 12, CELLS = CELLS_PER_AXIS * CELLS_PER_AXIS * CELLS_PER_AXIS };

typedef struct {
    float low[3], high[3]; /* of its points */
    size_t begin, end;
    float gap; /* the largest of its points' gaps */
} Cell;

typedef struct {
    float *axis[3]; /* coordinates, cell by cell, in the input's order within a cell */
    float *gap;     /* squared distance to the nearest sample */
    int32_t *index; /* in the input */
    Cell *cells;    /* those that hold points */
    size_t n_cells;
} Cloud;

static void bound(float *low, float *high, const float *values, size_t n, size_t stride)
{
    float least = INFINITY, most = -INFINITY;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (size_t i = 0; i < n; i++) {
        least = MIN(least, values[i * stride]);
        most = MAX(most, values[i * stride]);
    }
    *low = least;
    *high = most;
}

static uint16_t *find_cells(const float *xyz, size_t n)
{
    float low[3], high[3], extent = 0;
    for (int a = 0; a < 3; a++) {
        bound(&low[a], &high[a], xyz + a, n, 3);
        extent = MAX(extent, high[a] - low[a]);
    }
    const float scale = isnormal(extent) ? (CELLS_PER_AXIS - 0.5f) / extent : 0;
    uint16_t *cell = g_new(uint16_t, n);
    for (size_t i = 0; i < n; i++) {
        int c = 0;
        for (size_t a = 0; a < 3; a++)
            c = c * CELLS_PER_AXIS + (int)MIN((xyz[3 * i + a] - low[a]) * scale, CELLS_PER_AXIS - 1);
        cell[i] = (uint16_t)c;
    }
    return cell;
}

static Cloud group_by_cell(const float *xyz, size_t n)
{
    g_autofree uint16_t *cell = find_cells(xyz, n);
    size_t next[CELLS + 1] = {0};
    for (size_t i = 0; i < n; i++)
        next[cell[i] + 1]++;

    Cloud cloud = {.axis = {g_new(float, n), g_new(float, n), g_new(float, n)},
                   .gap = g_new(float, n),
                   .index = g_new(int32_t, n),
                   .cells = g_new(Cell, CELLS)};
    for (size_t c = 0; c < CELLS; c++) {
        next[c + 1] += next[c];
        if (next[c + 1] > next[c])
            cloud.cells[cloud.n_cells++] = (Cell){.begin = next[c], .end = next[c + 1], .gap = INFINITY};
    }
    for (size_t i = 0; i < n; i++) {
        const size_t to = next[cell[i]]++;
        for (size_t a = 0; a < 3; a++)
            cloud.axis[a][to] = xyz[3 * i + a];
        cloud.gap[to] = INFINITY;
        cloud.index[to] = (int32_t)i;
    }
    for (Cell *c = cloud.cells; c < cloud.cells + cloud.n_cells; c++)
        for (int a = 0; a < 3; a++)
            bound(&c->low[a], &c->high[a], cloud.axis[a] + c->begin, c->end - c->begin, 1);
    return cloud;
}

static float gap_to_cell(const Cell *cell, const float *sample)
{
    float sum = 0;
    for (int a = 0; a < 3; a++) {
        const float d = CLAMP(sample[a], cell->low[a], cell->high[a]) - sample[a];
        sum += d * d;
    }
    return sum;
}

static void shrink_gaps(Cloud *cloud, Cell *cell, const float *sample)
{
    const float *x = cloud->axis[0], *y = cloud->axis[1], *z = cloud->axis[2];
    const float sx = sample[0], sy = sample[1], sz = sample[2];
    float *gap = cloud->gap, most = 0;
#pragma omp simd reduction(max : most)
    for (size_t i = cell->begin; i < cell->end; i++) {
        const float dx = x[i] - sx, dy = y[i] - sy, dz = z[i] - sz;
        const float squared = dx * dx + dy * dy + dz * dz;
        const float least = MIN(gap[i], squared);
        gap[i] = least;
        most = MAX(most, least);
    }
    cell->gap = most;
}

static int32_t first_with_gap(const Cloud *cloud, float gap)
{
    int32_t first = INT32_MAX;
    for (const Cell *cell = cloud->cells; cell < cloud->cells + cloud->n_cells; cell++) {
        if (cell->gap < gap)
            continue;
        size_t i = cell->begin;
        while (cloud->gap[i] < gap)
            i++;
        first = MIN(first, cloud->index[i]);
    }
    return first;
}

void ov_farthest_points(int32_t *chosen, size_t count, const float *xyz, size_t n)
{
    g_assert(n > 0 && n <= INT32_MAX);
    Cloud cloud = group_by_cell(xyz, n);
    int32_t next = 0;
    for (size_t k = 0; k < count; k++) {
        chosen[k] = next;
        const float *sample = xyz + 3 * (size_t)next;
        float most = 0;
        for (Cell *cell = cloud.cells; cell < cloud.cells + cloud.n_cells; cell++) {
            if (gap_to_cell(cell, sample) < cell->gap)
                shrink_gaps(&cloud, cell, sample);
            most = MAX(most, cell->gap);
        }
        next = first_with_gap(&cloud, most);
    }
    for (int a = 0; a < 3; a++)
        g_free(cloud.axis[a]);
    g_free(cloud.gap);
    g_free(cloud.index);
    g_free(cloud.cells);
}
