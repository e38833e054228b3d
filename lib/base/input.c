#include "base/input.h"

#include "base/output.h"
#include "base/overwrite.h"

#include <sys/stat.h>

static const char *spool(const char *path, GError **error)
{
    gboolean is_stdin = g_str_equal(path, "-");
    g_autoptr(FILE) pipe = is_stdin ? NULL : fopen(path, "re");

    if (!is_stdin && !pipe) {
        ov_fail_errno(error, path);
        return NULL;
    }

    /* An output that is never committed: its temporary file goes when the tool ends. */
    g_autoptr(OvOutput) copy = ov_output_open("-", error);

    if (!copy)
        return NULL;
    if (!ov_copy_stream(ov_output_stream(copy), is_stdin ? stdin : pipe)) {
        ov_fail_errno(error, path);
        return NULL;
    }
    return ov_output_temporary(g_steal_pointer(&copy));
}

const char *ov_input_path(const char *path, GError **error)
{
    static GMutex lock;
    static GHashTable *copies;
    struct stat status;

    if (!ov_overwrite_check_input(path, error))
        return NULL;
    if (!g_str_equal(path, "-")) {
        if (stat(path, &status) != 0) {
            ov_fail_errno(error, path);
            return NULL;
        }
        if (S_ISDIR(status.st_mode)) {
            ov_fail(error, "%s: expected a file, found a folder", path);
            return NULL;
        }
        if (!S_ISFIFO(status.st_mode))
            return path;
    }

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    if (!copies)
        copies = g_hash_table_new(g_str_hash, g_str_equal);

    const char *copy = g_hash_table_lookup(copies, path);

    if (!copy && (copy = spool(path, error)))
        g_hash_table_insert(copies, g_strdup(path), (char *)copy);
    return copy;
}

FILE *ov_input_open(const char *path, GError **error)
{
    const char *seekable = ov_input_path(path, error);
    FILE *file = seekable ? fopen(seekable, "re") : NULL;

    if (seekable && !file)
        ov_fail_errno(error, path);
    return file;
}

GBytes *ov_input_bytes(const char *path, size_t max_mb, GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    struct stat status;

    if (!file)
        return NULL;
    if (fstat(fileno(file), &status) != 0) {
        ov_fail_errno(error, path);
        return NULL;
    }

    size_t size = (size_t)status.st_size;

    if (size > max_mb << 20) {
        ov_fail(error, "%s: expected at most %zu MiB, found %zu bytes", path, max_mb, size);
        return NULL;
    }

    g_autofree char *bytes = g_try_malloc(size + 1);

    if (!bytes) {
        ov_fail(error, "%s: its %zu bytes do not fit in memory", path, size);
        return NULL;
    }
    size = fread(bytes, 1, size, file);
    if (ferror(file)) {
        ov_fail_errno(error, path);
        return NULL;
    }
    bytes[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}
