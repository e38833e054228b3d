#include "store/columns.h"

enum { FLUSH_VALUES = 65536 };

OvColumns ov_columns_new(OvH5 *file, const OvColumn *layout, size_t n)
{
    static const guint SIZES[] = {
        [OV_H5_U8] = 1, [OV_H5_I32] = 4, [OV_H5_U32] = 4, [OV_H5_I64] = 8, [OV_H5_F32] = 4, [OV_H5_F64] = 8};
    OvColumns columns = {file, g_memdup2(layout, n * sizeof *layout), n};

    for (size_t c = 0; c < n; c++)
        columns.column[c].pending = g_array_new(FALSE, FALSE, SIZES[layout[c].type]);
    return columns;
}

void ov_columns_clear(OvColumns *columns)
{
    for (size_t c = 0; c < columns->n; c++)
        g_array_unref(columns->column[c].pending);
    g_free(columns->column);
}

static void flush(OvH5 *file, OvColumn *column)
{
    if (column->name)
        ov_h5_append(file, column->name, column->type, column->pending->data,
                     column->pending->len / MAX(column->width, 1), column->width);
    g_array_set_size(column->pending, 0);
}

void ov_columns_put(OvColumns *columns, int which, const void *values, size_t rows)
{
    OvColumn *column = &columns->column[which];

    if (column->name)
        g_array_append_vals(column->pending, values, (guint)(rows * MAX(column->width, 1)));
    if (column->pending->len >= FLUSH_VALUES)
        flush(columns->file, column);
}

void ov_columns_flush(OvColumns *columns)
{
    for (size_t c = 0; c < columns->n; c++)
        flush(columns->file, &columns->column[c]);
}
