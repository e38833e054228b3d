/* Linear assignment: the one solver of discovery and training. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { OV_UNASSIGNED = -1 };

/* Makes min(rows, columns) pairs of least total cost. cost is (rows, columns), row-major; column_of_row
 * (rows) gets each row's column or OV_UNASSIGNED. Returns false, assigning nothing, if a cost is not finite.
 */
bool ov_assign(const double *cost, size_t rows, size_t columns, int32_t *column_of_row);

typedef struct {
    int32_t row, column;
    double cost;
} OvPair;

/* The same where only the listed pairs are allowed and staying unpaired costs 0, so that only pairs of
 * negative cost are made. Time and memory follow the pairs, a connected component at a time. */
bool ov_assign_pairs(const OvPair *pairs, size_t count, size_t rows, size_t columns, int32_t *column_of_row);
