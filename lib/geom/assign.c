/* Shortest augmenting paths for rectangular problems (Jonker and Volgenant 1987; Crouse 2016). The search
 * stores no predecessors, so that its inner loop is two vector minima; the path is recovered afterwards. */
#include "geom/assign.h"

#include "geom/sets.h"
#include "geom/vector.h"

#include <math.h>
#include <string.h>

/* One step of a search: the row that was scanned, and the nearest column after it. */
typedef struct {
    int32_t row, column;
    double offset;   /* the row's distance less its dual */
    double distance; /* the column's */
    double price;    /* the column's, as it was before the search */
} Step;

typedef struct {
    const double *cost; /* (rows, columns), rows <= columns */
    size_t columns;
    double *dual;     /* per row */
    double *price;    /* per column: its dual, negated; infinite once the search has reached it */
    double *distance; /* per column */
    double *rank;     /* per column: its index, plus `columns` once taken, so that ties go to free columns */
    int32_t *column_of_row, *row_of_column;
    Step *steps;
} Solver;

OV_VECTORISED static bool all_finite(const double *values, size_t count)
{
    double zero = 0;

#pragma omp simd reduction(+ : zero) simdlen(16)
    for (size_t i = 0; i < count; i++)
        zero += values[i] * 0;
    return zero == 0;
}

/* Shortens the distances through the step's row, and finds the nearest column. */
OV_VECTORISED static void scan_row(const Solver *solver, Step *step)
{
    const size_t columns = solver->columns;
    const double *restrict cost = solver->cost + (size_t)step->row * columns;
    const double *restrict price = solver->price, *restrict rank = solver->rank;
    double *restrict distance = solver->distance;
    const double offset = step->offset;
    double nearest = INFINITY, first = INFINITY;

#pragma omp simd reduction(min : nearest)
    for (size_t j = 0; j < columns; j++) {
        const double through = offset + cost[j] + price[j];
        const double shortest = MIN(distance[j], through);

        distance[j] = shortest;
        nearest = MIN(nearest, shortest);
    }
#pragma omp simd reduction(min : first)
    for (size_t j = 0; j < columns; j++) {
        const double candidate = rank[j] + (distance[j] == nearest ? 0 : INFINITY);

        first = MIN(first, candidate);
    }
    step->column = (int32_t)(first < (double)columns ? first : first - (double)columns);
    step->distance = nearest;
}

/* The step whose row gave the column of step `last` its distance. */
static size_t predecessor(const Solver *solver, size_t last)
{
    const double *cost = solver->cost + solver->steps[last].column;
    double least = INFINITY;
    size_t best = 0;

    for (size_t k = 0; k <= last; k++) {
        const double through = solver->steps[k].offset + cost[(size_t)solver->steps[k].row * solver->columns];

        if (through < least) {
            least = through;
            best = k;
        }
    }
    return best;
}

static void add_row(Solver *solver, int32_t row)
{
    Step *steps = solver->steps;
    size_t count = 0;
    double reached = 0;

    for (size_t j = 0; j < solver->columns; j++)
        solver->distance[j] = INFINITY;
    while (row != OV_UNASSIGNED) {
        Step *step = &steps[count++];

        *step = (Step){.row = row, .offset = reached - solver->dual[row]};
        scan_row(solver, step);
        step->price = solver->price[step->column];
        solver->price[step->column] = solver->distance[step->column] = INFINITY;
        reached = step->distance;
        row = solver->row_of_column[step->column];
    }
    solver->rank[steps[count - 1].column] += (double)solver->columns;
    for (size_t k = 0; k < count; k++) {
        solver->dual[steps[k].row] = reached - steps[k].offset;
        solver->price[steps[k].column] = steps[k].price + (reached - steps[k].distance);
    }
    /* Step k's row was reached through step k - 1's column, which it now gives up. */
    while (count > 0) {
        const int32_t column = steps[count - 1].column;

        count = predecessor(solver, count - 1);
        solver->column_of_row[steps[count].row] = column;
        solver->row_of_column[column] = steps[count].row;
    }
}

static void unassign(int32_t *partners, size_t count)
{
    for (size_t i = 0; i < count; i++)
        partners[i] = OV_UNASSIGNED;
}

static void solve_wide(const double *cost, size_t rows, size_t columns, int32_t *column_of_row,
                       int32_t *row_of_column)
{
    g_autofree double *numbers = g_new0(double, 3 * columns + rows);
    g_autofree Step *steps = g_new(Step, rows);
    Solver solver = {.cost = cost,
                     .columns = columns,
                     .price = numbers,
                     .distance = numbers + columns,
                     .rank = numbers + 2 * columns,
                     .dual = numbers + 3 * columns,
                     .column_of_row = column_of_row,
                     .row_of_column = row_of_column,
                     .steps = steps};

    unassign(row_of_column, columns);
    for (size_t j = 0; j < columns; j++)
        solver.rank[j] = (double)j;
    for (size_t i = 0; i < rows; i++)
        add_row(&solver, (int32_t)i);
}

bool ov_assign(const double *cost, size_t rows, size_t columns, int32_t *column_of_row)
{
    unassign(column_of_row, rows);
    if (rows == 0 || columns == 0)
        return true;
    if (!all_finite(cost, rows * columns))
        return false;
    g_autofree int32_t *row_of_column = g_new(int32_t, columns);

    if (rows <= columns) {
        solve_wide(cost, rows, columns, column_of_row, row_of_column);
        return true;
    }
    g_autofree double *transposed = g_new(double, rows *columns);

    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            transposed[j * rows + i] = cost[i * columns + j];
    solve_wide(transposed, columns, rows, row_of_column, column_of_row);
    return true;
}

/* A connected set of rows and columns, and a list of the pairs between them. */
typedef struct {
    size_t rows, columns;
    size_t first_pair; /* index + 1; 0 ends the list */
} Component;

/* place gives each row, then each column, its index within its component. */
static void solve_component(const Component *component, const OvPair *pairs, const size_t *next_pair,
                            const int32_t *row_place, const int32_t *column_place, int32_t *column_of_row)
{
    const bool wide = component->rows <= component->columns;
    const size_t few = MIN(component->rows, component->columns),
                 many = MAX(component->rows, component->columns);
    const size_t row_stride = wide ? many : 1, column_stride = wide ? 1 : many;
    g_autofree double *cost = g_new0(double, few *many);
    g_autofree int32_t *partners = g_new(int32_t, few + many);

    for (size_t k = component->first_pair; k > 0; k = next_pair[k - 1]) {
        const OvPair *pair = &pairs[k - 1];
        double *cell = &cost[(size_t)row_place[pair->row] * row_stride +
                             (size_t)column_place[pair->column] * column_stride];

        *cell = MIN(*cell, pair->cost);
    }
    solve_wide(cost, few, many, partners, partners + few);

    const int32_t *place_of_row = wide ? partners : partners + few;
    for (size_t k = component->first_pair; k > 0; k = next_pair[k - 1])
        if (place_of_row[row_place[pairs[k - 1].row]] == column_place[pairs[k - 1].column])
            column_of_row[pairs[k - 1].row] = pairs[k - 1].column;
}

bool ov_assign_pairs(const OvPair *pairs, size_t count, size_t rows, size_t columns, int32_t *column_of_row)
{
    g_autofree int32_t *set = ov_sets_new(rows + columns);

    unassign(column_of_row, rows);
    for (size_t k = 0; k < count; k++) {
        if (!isfinite(pairs[k].cost))
            return false;
        if (pairs[k].cost < 0)
            ov_sets_join(set, pairs[k].row, (int32_t)rows + pairs[k].column);
    }

    const size_t component_count = ov_sets_number(set, rows + columns);
    g_autofree Component *components = g_new0(Component, component_count);
    g_autofree int32_t *place = g_new(int32_t, rows + columns);
    g_autofree size_t *next_pair = g_new(size_t, count);

    for (size_t i = 0; i < rows + columns; i++)
        place[i] = (int32_t)(i < rows ? components[set[i]].rows++ : components[set[i]].columns++);
    for (size_t k = 0; k < count; k++) {
        if (pairs[k].cost < 0) {
            Component *component = &components[set[pairs[k].row]];

            next_pair[k] = component->first_pair;
            component->first_pair = k + 1;
        }
    }
    for (size_t c = 0; c < component_count; c++)
        if (components[c].first_pair > 0)
            solve_component(&components[c], pairs, next_pair, place, place + rows, column_of_row);
    return true;
}
