/* What this build is, and where its shipped files are. */
#pragma once

#include <glib.h>

const char *ov_version(void);
gboolean ov_is_tool_name(const char *name);
/* `relative` under the folder that holds bin/, lib/ and share/: build/, or the installation. */
char *ov_prefix_path(const char *relative);
/* A file that is data/NAME in the source tree. */
char *ov_data_path(const char *name);
