#include "base/path.h"

#include <stdlib.h>
#include <string.h>

char *ov_path_real_folder(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(real ? real : path);
    char *real_folder = realpath(folder, NULL);

    return real_folder ? real_folder : g_canonicalize_filename(folder, NULL);
}

char *ov_path_relative(const char *path, const char *folder)
{
    g_auto(GStrv) to = g_strsplit(path + 1, "/", -1);
    g_auto(GStrv) from = g_strsplit(folder + 1, "/", -1);
    GString *relative = g_string_new(NULL);
    size_t shared = 0;

    while (from[shared] && to[shared] && g_str_equal(from[shared], to[shared]))
        shared++;
    for (size_t i = shared; from[i]; i++)
        g_string_append(relative, "../");

    g_autofree char *rest = g_strjoinv("/", to + shared);

    return g_string_free(g_string_append(relative, rest), FALSE);
}

gboolean ov_path_has_ending(const char *path, const char *ending)
{
    size_t length = strlen(path), n = strlen(ending);

    return length >= n && g_ascii_strcasecmp(path + length - n, ending) == 0;
}
