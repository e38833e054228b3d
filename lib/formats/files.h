/* Finding and listing the files of a download or a capture. */
#pragma once

#include "base/error.h"

gboolean ov_is_folder(const char *folder, const char *name);
gboolean ov_is_file(const char *folder, const char *name);

/* The path of the first of the NULL-terminated `names` that exists in `folder`, or NULL. */
char *ov_find_path(const char *folder, const char *const *names);

/* The same, but failing that in any letter case, which takes a look at the whole folder. */
char *ov_find_path_in_any_case(const char *folder, const char *const *names);

/* The names in a folder, in the order people mean (2 before 10), without hidden ones. `endings` is
 * NULL-terminated and blind to letter case; NULL takes every name. An absent folder has no names. */
OV_CHECKED GStrv ov_list_folder(const char *folder, const char *const *endings, GError **error);

/* The last component of a path, without its last ending. */
char *ov_path_stem(const char *path);
/* "000120" is "120". */
const char *ov_without_padding(const char *number);

/* The numbers on each line of a text file, as GArrays of doubles. Empty lines, comments and a heading before
 * the first numbers are left out. */
OV_CHECKED GPtrArray *ov_read_number_rows(const char *path, GError **error);
/* The same from the lines, which it changes; `path` is for the message. */
OV_CHECKED GPtrArray *ov_parse_number_rows(char **lines, const char *path, GError **error);
/* The same as one GArray. */
OV_CHECKED GArray *ov_read_numbers(const char *path, GError **error);

/* The `key = value` lines of a text file, as a table of strings. */
OV_CHECKED GHashTable *ov_read_key_values(const char *path, GError **error);
/* The n numbers that `key` has in such a table; `path` is for the message. */
OV_CHECKED gboolean ov_key_numbers(double *values, size_t n, GHashTable *table, const char *key,
                                   const char *path, GError **error);
