/* A folder of outputs that appears whole or not at all. */
#pragma once

#include "base/input.h"

typedef struct OvFolder OvFolder;

/* `path` must be absent or an empty folder. */
OV_CHECKED OvFolder *ov_folder_open(const char *path, GError **error);
/* Without a commit, this leaves nothing behind. */
void ov_folder_free(OvFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFolder, ov_folder_free)

/* A new file, at a path below the folder that may not lead out of it. Any thread. */
OV_CHECKED FILE *ov_folder_create(const OvFolder *folder, const char *name, GError **error);
/* Closes it, and reports any write that failed. */
OV_CHECKED gboolean ov_folder_close(const OvFolder *folder, FILE *file, GError **error);
OV_CHECKED gboolean ov_folder_write(const OvFolder *folder, const char *name, GBytes *bytes, GError **error);

OV_CHECKED gboolean ov_folder_commit(OvFolder *folder, GError **error);
