/* A config file's settings as the options of one stage of the pipeline. Equal settings give equal text,
 * however they were written, so that Make can tell from a command whether anything has changed. */
#pragma once

#include "base/tree.h"

/* Whether `value` is what the tool would choose for `option`, given the other settings. */
typedef gboolean OvIsDefault(const char *option, const char *value, const json_t *settings);

/* `stage` is the stage's target, then the tool's options that do not apply to it, separated by spaces. The
 * result is for a shell: options in the order of `tables`, without those that name a default. The tables'
 * variables must still hold their defaults. `is_default` may be NULL. */
char *ov_stage_options(json_t *settings, const char *stage, const GOptionEntry *const *tables,
                       OvIsDefault *is_default);

/* `text` as one word for a shell, in quotes only if it needs them. */
char *ov_shell_word(const char *text);
