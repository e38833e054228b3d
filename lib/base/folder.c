#include "base/folder.h"

#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

struct OvFolder {
    char *name, *target;
    char *temporary;  /* under a fixed name, so that the next run clears a killed one's */
    gboolean is_ours; /* the target was made for this run, and goes if it stays empty */
};

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

void ov_folder_remove(const char *path)
{
    enum { OPEN_FOLDERS = 16 };

    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

gboolean ov_folder_is_vacant(const char *path)
{
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);

    return entries ? !g_dir_read_name(entries) : access(path, F_OK) != 0;
}

static OvFolder *start(OvFolder fields, GError **error)
{
    g_autoptr(OvFolder) folder = g_memdup2(&fields, sizeof fields);

    ov_folder_remove(folder->temporary);
    if (g_mkdir_with_parents(folder->temporary, 0777) != 0) {
        ov_fail_errno(error, folder->name);
        return NULL;
    }
    return g_steal_pointer(&folder);
}

OvFolder *ov_folder_open_shared(const char *path, GError **error)
{
    char *temporary = g_build_filename(path, OV_FOLDER_UNDER_WAY, NULL);

    return start((OvFolder){g_strdup(path), g_strdup(path), temporary, access(path, F_OK) != 0}, error);
}

OvFolder *ov_folder_open(const char *path, GError **error)
{
    if (!ov_folder_is_vacant(path)) {
        ov_fail(error, "%s: is there already; name a new or empty folder", path);
        return NULL;
    }

    g_autofree char *target = g_canonicalize_filename(path, NULL), *parent = g_path_get_dirname(target),
                    *name = g_path_get_basename(target);
    char *temporary = g_strconcat(parent, "/" OV_PARTIAL_PREFIX, name, NULL);

    return start((OvFolder){g_strdup(path), g_steal_pointer(&target), temporary, FALSE}, error);
}

void ov_folder_free(OvFolder *folder)
{
    ov_folder_remove(folder->temporary);
    if (folder->is_ours)
        rmdir(folder->target);
    g_free(folder->name);
    g_free(folder->target);
    g_free(folder->temporary);
    g_free(folder);
}

const char *ov_folder_temporary(const OvFolder *folder)
{
    return folder->temporary;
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

/* Renames `from`, if it is there, and adds both paths to `moves`. */
static gboolean move(GPtrArray *moves, const char *from, const char *to)
{
    g_autofree char *parent = g_path_get_dirname(to);

    if (access(from, F_OK) != 0)
        return errno == ENOENT;
    if (g_mkdir_with_parents(parent, 0777) != 0 || rename(from, to) != 0)
        return FALSE;
    g_ptr_array_add(moves, g_strdup(from));
    g_ptr_array_add(moves, g_strdup(to));
    return TRUE;
}

static gboolean exchange_files(GPtrArray *moves, const OvFolder *folder, char *const *names, GError **error)
{
    for (size_t i = g_strv_length((char **)names); i-- > 0;) {
        g_autofree char *path = g_build_filename(folder->target, names[i], NULL);
        g_autofree char *aside = g_strdup_printf("%s/" OV_PARTIAL_PREFIX "old-%zu", folder->temporary, i);

        if (!move(moves, path, aside))
            return ov_fail_errno(error, path);
    }
    for (; *names; names++) {
        g_autofree char *written = g_build_filename(folder->temporary, *names, NULL);
        g_autofree char *path = g_build_filename(folder->target, *names, NULL);

        if (!move(moves, written, path))
            return ov_fail_errno(error, path);
    }
    return TRUE;
}

static void remove_empty_parents(const OvFolder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->target, name, NULL);
    const char *below = path + strlen(path) - strlen(name);

    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        rmdir(path);
    }
}

gboolean ov_folder_commit_shared(OvFolder *folder, char *const *names, GError **error)
{
    g_autoptr(GPtrArray) moves = g_ptr_array_new_with_free_func(g_free);
    gboolean exchanged = exchange_files(moves, folder, names, error);

    for (guint i = moves->len; !exchanged && i > 0; i -= 2)
        rename(moves->pdata[i - 1], moves->pdata[i - 2]);
    for (; *names; names++)
        remove_empty_parents(folder, *names);
    return exchanged;
}
