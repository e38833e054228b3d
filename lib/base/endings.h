/* An output's ending decides its format. */
#pragma once

#include "base/error.h"

/* A usage error if `path` ends as a well-known format does that the option does not write. `forms` is the
 * option's value as --help shows it, with each ending that it writes: "BOXES.h5|.csv|.json", or "FOLDER".
 * Any other ending, or none, is left to the option's usual format. `path` may be NULL. */
OV_CHECKED gboolean ov_ending_check(const char *option, const char *path, const char *forms, GError **error);
