/* MATLAB's Level 5 files, read in place. libmatio builds a tree, which for SUN RGB-D's million small arrays
 * takes longer than importing a shard's frames many times over. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum { OV_MAT_ABSENT, OV_MAT_CELL, OV_MAT_STRUCT, OV_MAT_OTHER } OvMatKind;

/* An array, and a cursor over its contents. */
typedef struct {
    OvMatKind kind;
    size_t count; /* the product of its sizes */
    const uint8_t *at, *end;
    const char *field_names; /* (n_fields, name_size) */
    size_t n_fields, name_size;
} OvMat;

/* Finds a variable, and returns the bytes that it and its parts point into. */
OV_CHECKED GBytes *ov_mat_read(OvMat *variable, const char *path, const char *name, OvMatKind kind,
                               GError **error);

/* These take an array's next entry, and are FALSE where it is damaged. */
OV_CHECKED gboolean ov_mat_next_cell(OvMat *cell, OvMat *cells);
/* fields[i] gets the field called names[i], or is absent. `names` is NULL-terminated. */
OV_CHECKED gboolean ov_mat_next_record(OvMat *fields, const char *const *names, OvMat *records);

/* Its first n numbers, column by column. FALSE if it has fewer. */
OV_CHECKED gboolean ov_mat_numbers(double *values, size_t n, OvMat array);
/* As UTF-8; NULL if it is empty or not text. */
char *ov_mat_text(OvMat array);
