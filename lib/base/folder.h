/* A folder of outputs that appears whole or not at all. */
#pragma once

#include "base/input.h"
#include "base/output.h"

/* In a shared folder, the folder in which a run that is under way, or was killed, has its files. */
#define OV_FOLDER_UNDER_WAY OV_PARTIAL_PREFIX "files"

typedef struct OvFolder OvFolder;

/* Removes a file, or a folder with all that it holds. Links are not followed. */
void ov_folder_remove(const char *path);
/* Whether `path` is absent or an empty folder. */
gboolean ov_folder_is_vacant(const char *path);
/* `path` must be vacant. */
OV_CHECKED OvFolder *ov_folder_open(const char *path, GError **error);
/* For a folder that may hold other files, and keeps them. It is made if it is absent. */
OV_CHECKED OvFolder *ov_folder_open_shared(const char *path, GError **error);
/* Without a commit, this leaves nothing behind. */
void ov_folder_free(OvFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFolder, ov_folder_free)

/* Where the files are written until the commit. */
const char *ov_folder_temporary(const OvFolder *folder);
/* A new file, at a path below the folder that may not lead out of it. Any thread. */
OV_CHECKED FILE *ov_folder_create(const OvFolder *folder, const char *name, GError **error);
/* Closes it, and reports any write that failed. */
OV_CHECKED gboolean ov_folder_close(const OvFolder *folder, FILE *file, GError **error);
OV_CHECKED gboolean ov_folder_write(const OvFolder *folder, const char *name, GBytes *bytes, GError **error);

OV_CHECKED gboolean ov_folder_commit(OvFolder *folder, GError **error);
/* Of a shared folder: the named files are replaced, or removed if none was written; all of them or none. The
 * last name goes first and comes back last, so that it is never beside a mixture, even after a kill. */
OV_CHECKED gboolean ov_folder_commit_shared(OvFolder *folder, char *const *names, GError **error);
