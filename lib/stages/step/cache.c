#include "stages/step/cache.h"

#include "base/folder.h"
#include "stages/step/outputs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* The target is stored last, so an entry that has it is whole. */
static char *entry_path(const OvStep *step, const char *key, const char *name)
{
    return g_build_filename(step->cache, "steps", key, name, NULL);
}

gboolean ov_cache_lock(const OvStep *step, const char *key, GError **error)
{
    g_autofree char *path = entry_path(step, key, "lock");

    if (!ov_make_parents(path, error))
        return FALSE;

    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

    if (file < 0)
        return ov_fail_errno(error, path);
    flock(file, LOCK_EX); /* where there are no locks, runs side by side only repeat work */
    return TRUE;
}

gboolean ov_cache_has(const OvStep *step, const char *key)
{
    g_autofree char *path = entry_path(step, key, "target");

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static gboolean copy_file(const char *to, const char *from, GError **error)
{
    g_autoptr(FILE) source = fopen(from, "re");

    if (!source)
        return ov_fail_errno(error, from);

    g_autoptr(OvOutput) output = ov_output_open(to, error);

    return output && (ov_copy_stream(ov_output_stream(output), source) || ov_fail_errno(error, to)) &&
           ov_output_commit(output, error);
}

static gboolean link_files(const char *to, const char *from, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(from, 0, error);

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *old = g_build_filename(from, name, NULL), *new = g_build_filename(to, name, NULL);

        if (name[0] != '.' &&
            !(ov_make_parents(new, error) && (link(old, new) == 0 || copy_file(new, old, error))))
            return FALSE;
    }
    return folder != NULL;
}

gboolean ov_cache_fetch(const OvStep *step, const char *key, GError **error)
{
    g_autofree char *target = entry_path(step, key, "target"), *folder = entry_path(step, key, "folder");

    return (!step->folder || link_files(step->folder, folder, error)) &&
           copy_file(step->target, target, error);
}

gboolean ov_cache_store(const OvStep *step, const char *key, GError **error)
{
    g_autofree char *target = entry_path(step, key, "target"), *folder = entry_path(step, key, "folder");

    return (!step->folder || link_files(folder, step->folder, error)) && ov_make_parents(target, error) &&
           copy_file(target, step->target, error);
}
