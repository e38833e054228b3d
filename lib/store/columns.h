/* Datasets that grow a row at a time. Rows gather in memory, since each append to HDF5 has a high fixed cost.
 */
#pragma once

#include "store/h5.h"

typedef struct {
    const char *name; /* NULL for a column that the file lacks, whose rows are dropped */
    OvH5Type type;
    size_t width;    /* as for ov_h5_append() */
    GArray *pending; /* of values */
} OvColumn;

typedef struct {
    OvH5 *file;
    OvColumn *column; /* (n) */
    size_t n;
} OvColumns;

/* Copies `layout`, whose `pending` is unset. */
OvColumns ov_columns_new(OvH5 *file, const OvColumn *layout, size_t n);
void ov_columns_clear(OvColumns *columns);

void ov_columns_put(OvColumns *columns, int which, const void *values, size_t rows);
/* Call it before the commit. It makes every dataset, even one without rows. */
void ov_columns_flush(OvColumns *columns);
