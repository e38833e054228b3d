/* A table of names and figures, as plain text, CSV, Markdown or LaTeX. Names stay text in each. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef enum { OV_TABLE_TEXT, OV_TABLE_CSV, OV_TABLE_MARKDOWN, OV_TABLE_LATEX } OvTableFormat;

typedef struct {
    char *text;
    gboolean figure; /* written as it is; an empty one has no value */
    gboolean bold;
} OvCell;

typedef struct {
    guint columns;
    guint name_columns; /* the first ones, which are aligned left */
    GArray *cells;      /* of OvCell, by rows; the first row is the heading */
    guint rule_before;  /* a row, or 0 */
    GPtrArray *notes;   /* of strings: lines below the table, which CSV leaves out */
} OvTable;

OvTable *ov_table_new(guint name_columns);
void ov_table_free(OvTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTable, ov_table_free)

/* The heading comes first; then cells fill the rows in turn. */
void ov_table_add_heading(OvTable *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void ov_table_add_name(OvTable *table, const char *name);
/* NaN is no value. */
void ov_table_add_figure(OvTable *table, double value, int decimals, gboolean bold);

void ov_table_write(FILE *stream, const OvTable *table, OvTableFormat format);
