#include "base/output.h"

#include "base/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_TRACKED 256

struct OvOutput {
    char *name;      /* as the user gave it */
    char *target;    /* what the temporary file becomes; NULL if it is copied out instead */
    char *temporary; /* NULL once renamed */
    FILE *stream;
};

struct OvOutputGroup {
    GPtrArray *outputs; /* whole and synced, under their temporary names */
};

static _Thread_local OvOutputGroup *open_group;
static _Atomic(const char *) temporaries[MAX_TRACKED];

static void replace_tracked(const char *old, const char *new)
{
    for (size_t i = 0; i < MAX_TRACKED; i++) {
        const char *expected = old;

        if (atomic_compare_exchange_strong(&temporaries[i], &expected, new))
            return;
    }
}

void ov_output_abandon_all(void)
{
    for (size_t i = 0; i < MAX_TRACKED; i++) {
        const char *path = temporaries[i];

        if (path)
            unlink(path);
    }
}

OvOutput *ov_output_open(const char *path, GError **error)
{
    g_autoptr(OvOutput) output = g_new0(OvOutput, 1);
    struct stat status;
    gboolean is_stdout = g_str_equal(path, "-");
    gboolean exists = !is_stdout && stat(path, &status) == 0;

    if (exists && S_ISDIR(status.st_mode)) {
        ov_fail(error, "%s: expected a file to write, found a folder", path);
        return NULL;
    }
    output->name = g_strdup(path);
    if (!is_stdout && (!exists || S_ISREG(status.st_mode)))
        output->target = exists ? realpath(path, NULL) : g_strdup(path); /* a link stays a link */

    g_autofree char *folder = output->target ? g_path_get_dirname(output->target) : g_strdup(g_get_tmp_dir());
    g_autofree char *temporary = g_build_filename(folder, OV_PARTIAL_PREFIX "XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC, output->target ? 0666 : 0600);

    if (fd < 0) {
        ov_fail_errno(error, output->target ? path : folder);
        return NULL;
    }
    if (exists && output->target) /* a private file stays private */
        fchmod(fd, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR);
    output->temporary = g_steal_pointer(&temporary);
    replace_tracked(NULL, output->temporary);
    output->stream = fdopen(fd, "w+");
    return g_steal_pointer(&output);
}

FILE *ov_output_stream(OvOutput *output)
{
    return output->stream;
}

const char *ov_output_temporary(const OvOutput *output)
{
    return output->temporary;
}

void ov_output_start_sync(OvOutput *output)
{
    if (output->target)
        sync_file_range(fileno(output->stream), 0, 0, SYNC_FILE_RANGE_WRITE);
}

gboolean ov_copy_stream(FILE *to, FILE *from)
{
    char buffer[1 << 16];

    for (size_t n; (n = fread(buffer, 1, sizeof buffer, from)) > 0;)
        if (fwrite(buffer, 1, n, to) != n)
            return FALSE;
    return !ferror(from) && fflush(to) == 0;
}

static gboolean copy_out(OvOutput *output)
{
    rewind(output->stream);
    if (g_str_equal(output->name, "-"))
        return ov_copy_stream(stdout, output->stream);

    FILE *to = fopen(output->name, "we");

    if (!to)
        return FALSE;

    gboolean copied = ov_copy_stream(to, output->stream);

    return fclose(to) == 0 && copied;
}

static void forget_temporary(OvOutput *output)
{
    replace_tracked(output->temporary, NULL);
    g_clear_pointer(&output->temporary, g_free);
}

static gboolean rename_into_place(OvOutput *output, GError **error)
{
    if (rename(output->temporary, output->target) != 0)
        return ov_fail_errno(error, output->name);
    forget_temporary(output);
    return TRUE;
}

/* A stream remembers that a write failed, but not why; one more write tells, if the cause is still there. */
static gboolean flush(FILE *stream)
{
    if (fflush(stream) != 0)
        return FALSE;
    if (ferror(stream) && write(fileno(stream), "", 1) == 1)
        errno = EIO;
    return !ferror(stream);
}

gboolean ov_output_commit(OvOutput *output, GError **error)
{
    if (!ov_overwrite_check_commit(error))
        return FALSE;
    if (!flush(output->stream))
        return ov_fail_errno(error, output->name);
    if (!output->target)
        return copy_out(output) || ov_fail_errno(error, output->name);
    if (fsync(fileno(output->stream)) != 0)
        return ov_fail_errno(error, output->name);
    if (!open_group)
        return rename_into_place(output, error);
    g_ptr_array_add(open_group->outputs, g_memdup2(output, sizeof *output));
    *output = (OvOutput){0};
    return TRUE;
}

OvOutputGroup *ov_output_group_begin(void)
{
    g_assert(!open_group);
    open_group = g_new(OvOutputGroup, 1);
    open_group->outputs = g_ptr_array_new_with_free_func((GDestroyNotify)ov_output_free);
    return open_group;
}

/* A hard link keeps each old file until the later renames are through. */
static gboolean rename_from(const GPtrArray *outputs, guint first, GError **error)
{
    OvOutput *output = outputs->pdata[first];

    if (first + 1 == outputs->len)
        return rename_into_place(output, error);

    g_autofree char *old = g_strconcat(output->temporary, "-old", NULL);
    gboolean kept = link(output->target, old) == 0, is_new = !kept && errno == ENOENT;
    gboolean placed = rename_into_place(output, error);
    gboolean all_placed = placed && rename_from(outputs, first + 1, error);

    if (placed && !all_placed && kept)
        rename(old, output->target);
    else if (placed && !all_placed && is_new)
        unlink(output->target);
    unlink(old);
    return all_placed;
}

gboolean ov_output_group_commit(OvOutputGroup *group, GError **error)
{
    return !group->outputs->len || rename_from(group->outputs, 0, error);
}

void ov_output_group_free(OvOutputGroup *group)
{
    open_group = NULL;
    g_ptr_array_unref(group->outputs);
    g_free(group);
}

void ov_output_free(OvOutput *output)
{
    if (!output)
        return;
    if (output->stream)
        fclose(output->stream);
    if (output->temporary) {
        unlink(output->temporary);
        forget_temporary(output);
    }
    g_free(output->name);
    g_free(output->target);
    g_free(output);
}

gboolean ov_output_bytes(const char *path, const void *bytes, size_t size, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);

    if (!output)
        return FALSE;
    fwrite(bytes, 1, size, output->stream);
    return ov_output_commit(output, error);
}
