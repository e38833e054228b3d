/* A training log, downsampled for plotting. */
#pragma once

#include "base/tree.h"

/* Reads CSV with a header and numbers under it, into {name, columns: [{name, values}]}. The first column is
 * the x axis. Long logs are averaged over runs of rows; a value that is absent or not finite is null. */
OV_CHECKED json_t *ov_losses_read(const char *path, GError **error);
