/* Files' endings, and paths between files that refer to one another. */
#pragma once

#include <glib.h>

/* The absolute folder, free of links, in which `path` lies or will lie. */
char *ov_path_real_folder(const char *path);
/* `path` as seen from `folder`; both are absolute and free of links. */
char *ov_path_relative(const char *path, const char *folder);
/* Whether the path ends so, in any letter case. */
gboolean ov_path_has_ending(const char *path, const char *ending);
