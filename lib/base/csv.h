/* CSV records and fields, as RFC 4180 and spreadsheets have them. */
#pragma once

#include "base/error.h"

#include <stdio.h>

typedef struct {
    char *next; /* the rest of the text, which reading changes in place; line ends are "\n" */
    char separator;
    size_t line; /* where the last record ended, from 1 */
} OvCsv;

/* Puts the next record's fields, unquoted and stripped, in `fields`. FALSE if a quote is left open. */
OV_CHECKED gboolean ov_csv_record(GPtrArray *fields, OvCsv *csv);

/* Quotes the text where needed. What a spreadsheet would run as a formula gets a leading apostrophe. */
void ov_csv_put_text(FILE *stream, const char *text);
/* A field without that apostrophe. */
const char *ov_csv_text(const char *field);
