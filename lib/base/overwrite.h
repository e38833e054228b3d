/* Keeps a tool from writing over its own inputs, or writing two outputs to one file. Files are compared by
 * device and inode, so links and other spellings of a path count as the same file. */
#pragma once

#include "base/error.h"

/* Registers an output, before any thread starts; `option` names it in messages. It is a usage error if an
 * earlier output is the same file. "-" is stdout. NULL and devices such as /dev/null are ignored. */
OV_CHECKED gboolean ov_overwrite_add_output(const char *option, const char *path, GError **error);
/* If `path` is a registered output, the tool may now read it too. */
void ov_overwrite_allow(const char *path);

/* A usage error if the input is a registered output. "-" is stdin. ov_input_path() calls this. */
OV_CHECKED gboolean ov_overwrite_check_input(const char *path, GError **error);
/* Repeats that error if there was one, since a caller may have skipped the input as unreadable.
 * ov_output_commit() calls this. */
OV_CHECKED gboolean ov_overwrite_check_commit(GError **error);
