/* Reading files, where "-" and pipes serve as well as paths. */
#pragma once

#include "base/error.h"

#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* A path that can be opened again and sought in: `path` itself, or a copy of what stdin or a pipe held,
 * kept until the tool ends. So one reader may look at the first bytes and hand `path` on to another. */
OV_CHECKED const char *ov_input_path(const char *path, GError **error);
OV_CHECKED FILE *ov_input_open(const char *path, GError **error);
/* The whole file, with a NUL after its last byte. One of over max_mb MiB is refused unread. */
OV_CHECKED GBytes *ov_input_bytes(const char *path, size_t max_mb, GError **error);
