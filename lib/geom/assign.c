/* Shortest augmenting paths for rectangular problems (Jonker and Volgenant 1987; Crouse 2016).
 *
 * With a full matrix the search stores no predecessors, so that its inner loop is two vector minima; the path
 * is recovered afterwards. With listed pairs it looks only at the columns that it has reached, so it never
 * leaves a connected component, and each row has a column of its own that stands for staying unpaired. */
#include "geom/assign.h"

#include "geom/vector.h"

#include <glib.h>
#include <math.h>

/* One step of a search: the row that was scanned, and the nearest column after it. */
typedef struct {
    int32_t row, column;
    double offset;   /* the row's distance less its dual */
    double distance; /* the column's */
    double price;    /* the column's, as it was before the search */
} Step;

typedef struct {
    int32_t column;
    double cost;
} Edge;

/* Listed pairs by row, and the columns that the present search has reached, in slots. */
typedef struct {
    const Edge *edges;
    const size_t *first_edge; /* (rows + 1) */
    size_t reached;
    int32_t *slot_of_column; /* stale unless that slot holds the column */
    int32_t *column_of_slot;
    double *rank_of_slot;
    size_t *step_of_slot; /* the step that gave it its distance */
} Listed;

typedef struct {
    const double *cost; /* (rows, columns), rows <= columns; or else */
    Listed *listed;
    size_t columns;
    double *dual;     /* per row */
    double *price;    /* per column: its dual, negated; infinite once the search has settled it */
    double *distance; /* per column, or per slot */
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

/* The column of lowest rank among those at the step's distance. */
static inline int32_t first_nearest(const Solver *solver, const double *rank, size_t count, double nearest)
{
    const double *distance = solver->distance, columns = (double)solver->columns;
    double first = INFINITY;

#pragma omp simd reduction(min : first)
    for (size_t j = 0; j < count; j++) {
        const double candidate = rank[j] + (distance[j] == nearest ? 0 : INFINITY);

        first = MIN(first, candidate);
    }
    return (int32_t)(first < columns ? first : first - columns);
}

/* Each shortens the distances through the step's row, and takes the nearest column out of the search. */
OV_VECTORISED static void scan_full_row(const Solver *solver, Step *step)
{
    const size_t columns = solver->columns;
    const double *restrict cost = solver->cost + (size_t)step->row * columns, *restrict price = solver->price;
    double *distance = solver->distance;
    const double offset = step->offset;
    double nearest = INFINITY;

#pragma omp simd reduction(min : nearest)
    for (size_t j = 0; j < columns; j++) {
        const double through = offset + cost[j] + price[j];
        const double shortest = MIN(distance[j], through);

        distance[j] = shortest;
        nearest = MIN(nearest, shortest);
    }
    step->distance = nearest;
    step->column = first_nearest(solver, solver->rank, columns, nearest);
    distance[step->column] = INFINITY;
}

OV_VECTORISED static void scan_listed_row(const Solver *solver, Step *step)
{
    Listed *listed = solver->listed;
    double *distance = solver->distance;
    double nearest = INFINITY;

    for (size_t e = listed->first_edge[step->row]; e < listed->first_edge[step->row + 1]; e++) {
        const int32_t column = listed->edges[e].column;
        const double through = step->offset + listed->edges[e].cost + solver->price[column];
        size_t slot = (size_t)listed->slot_of_column[column];

        if (slot >= listed->reached || listed->column_of_slot[slot] != column) {
            slot = listed->reached++;
            listed->slot_of_column[column] = (int32_t)slot;
            listed->column_of_slot[slot] = column;
            listed->rank_of_slot[slot] = solver->rank[column];
            distance[slot] = INFINITY;
        }
        if (through < distance[slot]) {
            distance[slot] = through;
            listed->step_of_slot[slot] = (size_t)(step - solver->steps);
        }
    }
    const size_t reached = listed->reached;

#pragma omp simd reduction(min : nearest)
    for (size_t slot = 0; slot < reached; slot++)
        nearest = MIN(nearest, distance[slot]);
    step->distance = nearest;
    step->column = first_nearest(solver, listed->rank_of_slot, reached, nearest);
    distance[listed->slot_of_column[step->column]] = INFINITY;
}

/* The step whose row gave the column of step `last` its distance. */
static size_t predecessor(const Solver *solver, size_t last)
{
    const int32_t column = solver->steps[last].column;
    double least = INFINITY;
    size_t best = 0;

    if (solver->listed)
        return solver->listed->step_of_slot[solver->listed->slot_of_column[column]];
    for (size_t k = 0; k <= last; k++) {
        const Step *step = &solver->steps[k];
        const double through =
            step->offset + solver->cost[(size_t)step->row * solver->columns + (size_t)column];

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

    if (solver->listed)
        solver->listed->reached = 0;
    else
        for (size_t j = 0; j < solver->columns; j++)
            solver->distance[j] = INFINITY;
    while (row != OV_UNASSIGNED) {
        Step *step = &steps[count++];

        *step = (Step){.row = row, .offset = reached - solver->dual[row]};
        if (solver->listed)
            scan_listed_row(solver, step);
        else
            scan_full_row(solver, step);
        step->price = solver->price[step->column];
        solver->price[step->column] = INFINITY;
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

/* Where every column gets taken, pricing each at its least cost makes most searches one step long. */
OV_VECTORISED static void price_columns(double *restrict price, const double *restrict cost, size_t size)
{
    for (size_t j = 0; j < size; j++)
        price[j] = -cost[j];
    for (const double *row = cost + size; row < cost + size * size; row += size)
        for (size_t j = 0; j < size; j++)
            price[j] = MAX(price[j], -row[j]);
}

static void unassign(int32_t *partners, size_t count)
{
    for (size_t i = 0; i < count; i++)
        partners[i] = OV_UNASSIGNED;
}

/* `solver` comes with its costs, its columns and the two arrays of partners. */
static void solve(Solver solver, size_t rows)
{
    g_autofree double *numbers = g_new0(double, 3 * solver.columns + rows);
    g_autofree Step *steps = g_new(Step, rows);

    solver.price = numbers;
    solver.distance = numbers + solver.columns;
    solver.rank = numbers + 2 * solver.columns;
    solver.dual = numbers + 3 * solver.columns;
    solver.steps = steps;
    unassign(solver.row_of_column, solver.columns);
    for (size_t j = 0; j < solver.columns; j++)
        solver.rank[j] = (double)j;
    if (solver.cost && rows == solver.columns)
        price_columns(solver.price, solver.cost, rows);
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
        solve((Solver){cost, .columns = columns, .column_of_row = column_of_row,
                       .row_of_column = row_of_column},
              rows);
        return true;
    }
    g_autofree double *transposed = g_malloc_n(rows * columns, sizeof *transposed);

    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            transposed[j * rows + i] = cost[i * columns + j];
    solve(
        (Solver){transposed, .columns = rows, .column_of_row = row_of_column, .row_of_column = column_of_row},
        columns);
    return true;
}

/* Lists each row's pairs of negative cost, then its own column. first_edge (rows + 2) comes as zeros. */
static void list_edges(Edge *edges, size_t *first_edge, const OvPair *pairs, size_t count, size_t rows,
                       size_t columns)
{
    size_t *next = first_edge + 1;

    for (size_t k = 0; k < count; k++)
        next[pairs[k].row + 1] += pairs[k].cost < 0;
    for (size_t i = 0; i < rows; i++)
        next[i + 1] += next[i] + 1;
    for (size_t k = 0; k < count; k++)
        if (pairs[k].cost < 0)
            edges[next[pairs[k].row]++] = (Edge){pairs[k].column, pairs[k].cost};
    for (size_t i = 0; i < rows; i++)
        edges[next[i]++] = (Edge){(int32_t)(columns + i), 0};
}

bool ov_assign_pairs(const OvPair *pairs, size_t count, size_t rows, size_t columns, int32_t *column_of_row)
{
    unassign(column_of_row, rows);
    for (size_t k = 0; k < count; k++)
        if (!isfinite(pairs[k].cost))
            return false;
    if (count == 0)
        return true;

    const size_t all = columns + rows;
    g_autofree Edge *edges = g_new(Edge, count + rows);
    g_autofree size_t *first_edge = g_new0(size_t, rows + 2), *step_of_slot = g_new(size_t, all);
    g_autofree int32_t *indices = g_new0(int32_t, 3 * all);
    g_autofree double *rank_of_slot = g_new(double, all);
    Listed listed = {edges, first_edge, 0, indices, indices + all, rank_of_slot, step_of_slot};

    list_edges(edges, first_edge, pairs, count, rows, columns);
    solve((Solver){.listed = &listed,
                   .columns = all,
                   .column_of_row = column_of_row,
                   .row_of_column = indices + 2 * all},
          rows);
    for (size_t i = 0; i < rows; i++)
        column_of_row[i] = (size_t)column_of_row[i] < columns ? column_of_row[i] : OV_UNASSIGNED;
    return true;
}
