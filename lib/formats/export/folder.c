#include "formats/export/folder.h"

#include <ftw.h>
#include <string.h>

struct OvFolder {
    char *name, *target;
    char *temporary; /* beside the target, under a fixed name so that the next run clears a killed one's */
};

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static void remove_tree(const char *path)
{
    enum { OPEN_FOLDERS = 16 };

    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

OvFolder *ov_folder_open(const char *path, GError **error)
{
    g_autoptr(GDir) existing = g_dir_open(path, 0, NULL);

    if (existing ? g_dir_read_name(existing) != NULL : g_file_test(path, G_FILE_TEST_EXISTS)) {
        ov_fail(error, "%s: is there already; name a new or empty folder", path);
        return NULL;
    }

    g_autofree char *target = g_canonicalize_filename(path, NULL), *parent = g_path_get_dirname(target),
                    *name = g_path_get_basename(target);
    g_autofree char *temporary = g_strdup_printf("%s/.ov3d-partial-%s", parent, name);

    remove_tree(temporary);
    if (mkdir(temporary, 0777) != 0) {
        ov_fail_errno(error, path);
        return NULL;
    }
    return g_memdup2(&(OvFolder){g_strdup(path), g_steal_pointer(&target), g_steal_pointer(&temporary)},
                     sizeof(OvFolder));
}

void ov_folder_free(OvFolder *folder)
{
    remove_tree(folder->temporary);
    g_free(folder->name);
    g_free(folder->target);
    g_free(folder->temporary);
    g_free(folder);
}

FILE *ov_folder_create(const OvFolder *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder->temporary, name, NULL),
                    *parent = g_path_get_dirname(path);
    g_autofree char *shown = g_build_filename(folder->name, name, NULL);

    if (strstr(name, "/../") || g_str_has_prefix(name, "../")) {
        ov_fail(error, "%s: a scene's or frame's name leads out of the folder", shown);
        return NULL;
    }

    FILE *file = g_mkdir_with_parents(parent, 0777) == 0 ? fopen(path, "wxe") : NULL;

    if (!file)
        ov_fail_errno(error, shown);
    return file;
}

gboolean ov_folder_close(const OvFolder *folder, FILE *file, GError **error)
{
    gboolean written = !ferror(file);

    return (fclose(file) == 0 && written) || ov_fail_errno(error, folder->name);
}

gboolean ov_folder_write(const OvFolder *folder, const char *name, GBytes *bytes, GError **error)
{
    FILE *file = ov_folder_create(folder, name, error);

    if (file && g_bytes_get_size(bytes))
        fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), file);
    return file && ov_folder_close(folder, file, error);
}

gboolean ov_folder_commit(OvFolder *folder, GError **error)
{
    return rename(folder->temporary, folder->target) == 0 || ov_fail_errno(error, folder->name);
}
