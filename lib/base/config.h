/* Config files: YAML of `TOOL: {LONG-OPTION: VALUE}`, so one option table serves flags and files. */
#pragma once

#include "base/tree.h"

/* The settings that `paths` give `tool`, as {long option: true, false, or a list of strings}. A later file
 * overrides an earlier one. `tables` is NULL-terminated. */
OV_CHECKED json_t *ov_config_read(const GPtrArray *paths, const char *tool, const GOptionEntry *const *tables,
                                  GError **error);

/* Appends the command-line arguments that the settings stand for. */
void ov_config_add_arguments(GPtrArray *args, json_t *settings);
/* The settings as a config file; empty if there are none. */
char *ov_config_format(const char *tool, json_t *settings);
/* What the files' `resources` sections ask of a scheduler for this tool: one --NAME=VALUE a line. */
OV_CHECKED char *ov_config_resources(const GPtrArray *paths, const char *tool, GError **error);
/* The files' `variables` sections, which are the pipeline's: one NAME=VALUE a line. */
OV_CHECKED char *ov_config_variables(const GPtrArray *paths, GError **error);
