/* Config files: YAML of `TOOL: {LONG-OPTION: VALUE}`, so one option table serves flags and files. */
#pragma once

#include "base/error.h"

/* Appends to `args` the options that `paths` give `tool`; a later file overrides an earlier one.
 * `tables` is NULL-terminated. */
OV_CHECKED gboolean ov_config_arguments(GPtrArray *args, const GPtrArray *paths, const char *tool,
                                        const GOptionEntry *const *tables, GError **error);
