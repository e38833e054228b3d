#include "base/overwrite.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char *identity; /* see identify() */
    char *shown;    /* "-o out.h5" */
    gboolean may_be_read;
} Output;

static GSList *outputs;
static char *refusal; /* the first message of ov_overwrite_check_input(); atomic */

/* "DEVICE:INODE" of the file or, if it does not exist yet, "DEVICE:INODE/NAME" by its folder. NULL for a
 * character device or a folder, which no output replaces. */
static char *identify(const char *path, int stream)
{
    struct stat status;

    if ((g_str_equal(path, "-") ? fstat(stream, &status) : stat(path, &status)) == 0)
        return S_ISCHR(status.st_mode) || S_ISDIR(status.st_mode)
                   ? NULL
                   : g_strdup_printf("%lu:%lu", status.st_dev, status.st_ino);

    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);

    return stat(folder, &status) == 0 ? g_strdup_printf("%lu:%lu/%s", status.st_dev, status.st_ino, name)
                                      : NULL;
}

static Output *find_output(const char *path, int stream)
{
    g_autofree char *identity = outputs ? identify(path, stream) : NULL;

    for (GSList *output = outputs; identity && output; output = output->next)
        if (g_str_equal(((Output *)output->data)->identity, identity))
            return output->data;
    return NULL;
}

gboolean ov_overwrite_add_output(const char *option, const char *path, GError **error)
{
    char *identity = path ? identify(path, STDOUT_FILENO) : NULL;

    if (!identity)
        return TRUE;

    const Output *earlier = find_output(path, STDOUT_FILENO);
    const Output output = {identity, g_strdup_printf("%s %s", option, path), FALSE};

    outputs = g_slist_append(outputs, g_memdup2(&output, sizeof output));
    return !earlier || ov_misuse(error, "%s and %s are the same file", earlier->shown, output.shown);
}

void ov_overwrite_allow(const char *path)
{
    Output *output = find_output(path, STDIN_FILENO);

    if (output)
        output->may_be_read = TRUE;
}

gboolean ov_overwrite_check_input(const char *path, GError **error)
{
    const gboolean is_stdin = g_str_equal(path, "-");
    const Output *output = find_output(path, STDIN_FILENO);

    /* Only a regular file can be lost: one socket may be both stdin and stdout. */
    if (!output || output->may_be_read ||
        !g_file_test(is_stdin ? "/dev/stdin" : path, G_FILE_TEST_IS_REGULAR))
        return TRUE;

    char *message =
        g_strdup_printf("%s would overwrite the input %s", output->shown, is_stdin ? "on stdin" : path);

    if (!g_atomic_pointer_compare_and_exchange(&refusal, NULL, message))
        g_free(message);
    return ov_overwrite_check_commit(error);
}

gboolean ov_overwrite_check_commit(GError **error)
{
    const char *message = g_atomic_pointer_get(&refusal);

    return !message || ov_misuse(error, "%s", message);
}
