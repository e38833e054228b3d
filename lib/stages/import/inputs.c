#include "stages/import/inputs.h"

#include "formats/files.h"

#include <string.h>
#include <sys/stat.h>

OvInputs *ov_inputs_new(void)
{
    return g_memdup2(&(OvInputs){g_array_new(FALSE, FALSE, sizeof(OvInput)), g_string_chunk_new(4096)},
                     sizeof(OvInputs));
}

void ov_inputs_free(OvInputs *inputs)
{
    g_array_unref(inputs->files);
    g_string_chunk_free(inputs->text);
    g_free(inputs);
}

void ov_inputs_take(OvInputs *inputs, char *path)
{
    struct stat status;

    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        OvInput input = {g_string_chunk_insert(inputs->text, path), status.st_size, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec};

        g_array_append_val(inputs->files, input);
    }
    g_free(path);
}

gboolean ov_inputs_add_folder(OvInputs *inputs, const char *folder, const char *const *endings,
                              GError **error)
{
    g_auto(GStrv) names = ov_list_folder(folder, endings, error);

    for (size_t i = 0; names && names[i]; i++)
        ov_inputs_take(inputs, g_build_filename(folder, names[i], NULL));
    return names != NULL;
}

void ov_inputs_digest(GChecksum *digest, const OvInputs *inputs, const char *root)
{
    for (guint i = 0; i < inputs->files->len; i++) {
        const OvInput *input = &g_array_index(inputs->files, OvInput, i);
        int64_t state[] = {input->size, input->seconds, input->nanoseconds};
        const char *below = g_str_has_prefix(input->path, root) ? input->path + strlen(root) : "";

        g_checksum_update(digest, (const guchar *)below, (gssize)strlen(below) + 1);
        g_checksum_update(digest, (const guchar *)state, sizeof state);
    }
}
