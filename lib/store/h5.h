/* The layer under every kind of ov3d file: flat datasets, strings and root attributes in HDF5.
 * Any thread may call it. Errors name the file and the dataset. */
#pragma once

#include "base/error.h"
#include "base/names.h"

#include <stdint.h>

typedef enum { OV_H5_U8, OV_H5_I32, OV_H5_U32, OV_H5_I64, OV_H5_F32, OV_H5_F64 } OvH5Type;

typedef struct OvH5 OvH5;

/* Without a commit, a file being written leaves nothing behind. */
void ov_h5_free(OvH5 *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvH5, ov_h5_free)

const char *ov_h5_path(const OvH5 *file);

/* Writing. The first failure is kept, later writes do nothing, and check and commit report it.
 * A dataset is (rows, width), or (rows) where width is 0; slashes in its name make groups. */

/* Records the kind, its format version, the tool's version and its command. "-" is stdout. */
OV_CHECKED OvH5 *ov_h5_create(const char *path, const char *kind, int version, GError **error);
void ov_h5_write(OvH5 *file, const char *name, OvH5Type type, const void *data, size_t rows, size_t width);
/* Makes the dataset at its first call, which may have no rows. */
void ov_h5_append(OvH5 *file, const char *name, OvH5Type type, const void *data, size_t rows, size_t width);
/* Call it first for a dataset that grows by many kilobytes at a time. */
void ov_h5_expect_bulk(OvH5 *file, const char *name, OvH5Type type, size_t width);
/* Call it first for a dataset that is mostly zeros. It is compressed, transparently to its readers. */
void ov_h5_expect_sparse(OvH5 *file, const char *name, OvH5Type type, size_t width);
void ov_h5_write_strings(OvH5 *file, const char *name, char *const *strings, size_t n);
/* Attributes hold under 64 KiB. */
void ov_h5_set_text(OvH5 *file, const char *name, const char *text);
void ov_h5_set_integer(OvH5 *file, const char *name, int64_t value);
OV_CHECKED gboolean ov_h5_check(OvH5 *file, GError **error);
OV_CHECKED gboolean ov_h5_commit(OvH5 *file, GError **error);

/* Reading. Any numeric type converts, but floats must be finite, and integers whole and within their type. */

/* Whether the file starts as HDF5 does; FALSE too if it cannot be read. */
gboolean ov_h5_is_hdf5(const char *path);
/* Refuses another kind (unless `kind` is NULL) or a newer version. A file without those attributes, as
 * written with h5py, is assumed to be of this kind. "-" is stdin. */
OV_CHECKED OvH5 *ov_h5_open(const char *path, const char *kind, int version, GError **error);
gboolean ov_h5_has(OvH5 *file, const char *name);
/* The names of the root's datasets, sorted. */
GStrv ov_h5_list(OvH5 *file);
/* `width` is the product of all sizes but the first: 1 for a column. `integer` may be NULL. */
OV_CHECKED gboolean ov_h5_shape(size_t *rows, size_t *width, gboolean *integer, OvH5 *file, const char *name,
                                GError **error);
/* For datasets that are read in slices: those of the NULL-terminated names that are there have this many
 * rows. */
OV_CHECKED gboolean ov_h5_check_rows(OvH5 *file, const char *const *names, size_t rows, GError **error);
/* Rows first to first + rows - 1 of a dataset that must have this width (0 and 1 are alike). */
OV_CHECKED gboolean ov_h5_read_rows(void *data, OvH5 *file, const char *name, OvH5Type type, size_t first,
                                    size_t rows, size_t width, GError **error);
/* The same, into a new array, which is not NULL even for no rows. */
OV_CHECKED void *ov_h5_read_slice(OvH5 *file, const char *name, OvH5Type type, size_t first, size_t rows,
                                  size_t width, GError **error);
/* A whole dataset, which must have this shape. */
OV_CHECKED void *ov_h5_read(OvH5 *file, const char *name, OvH5Type type, size_t rows, size_t width,
                            GError **error);
/* (n + 1) offsets, which must rise from 0 to the number of rows of the dataset `into`. */
OV_CHECKED size_t *ov_h5_read_offsets(OvH5 *file, const char *name, size_t n, const char *into,
                                      GError **error);
OV_CHECKED GStrv ov_h5_read_strings(OvH5 *file, const char *name, GError **error);
/* Strings first to first + n - 1. */
OV_CHECKED GStrv ov_h5_read_string_slice(OvH5 *file, const char *name, size_t first, size_t n,
                                         GError **error);
/* Strings that must all differ. */
OV_CHECKED OvNames *ov_h5_read_names(OvH5 *file, const char *name, GError **error);
/* NULL, or `absent`, if there is no such attribute. */
char *ov_h5_get_text(OvH5 *file, const char *name);
int64_t ov_h5_get_integer(OvH5 *file, const char *name, int64_t absent);
