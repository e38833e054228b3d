#include "base/endings.h"

#include "base/path.h"

#define KNOWN                                                                                                \
    ".h5 .csv .tsv .txt .json .jsonl .yaml .xml .md .tex .html .pdf .svg .png .jpg .gif .mp4 .ply .pcd "     \
    ".las .obj .glb .npy .npz .pkl .pt .pth .onnx .safetensors .mat .xlsx .parquet .zip .gz"

static const char *const SPELLINGS[][2] = {
    {".hdf5", ".h5"}, {".yml", ".yaml"}, {".htm", ".html"}, {".jpeg", ".jpg"}};

/* The ending's usual spelling; NULL if it is not a known one. */
static char *known_ending(const char *path)
{
    g_auto(GStrv) known = g_strsplit(KNOWN, " ", -1);

    for (size_t i = 0; i < G_N_ELEMENTS(SPELLINGS); i++)
        if (ov_path_has_ending(path, SPELLINGS[i][0]))
            return g_strdup(SPELLINGS[i][1]);
    for (GStrv ending = known; *ending; ending++)
        if (ov_path_has_ending(path, *ending))
            return g_strdup(*ending);
    return NULL;
}

gboolean ov_ending_check(const char *option, const char *path, const char *forms, GError **error)
{
    g_autofree char *ending = path ? known_ending(path) : NULL;
    g_auto(GStrv) choices = g_strsplit(forms, "|", -1);

    for (GStrv form = choices; ending && *form; form++)
        if (g_str_has_suffix(*form, ending))
            return TRUE;
    return !ending ||
           ov_misuse(error, "%s %s: cannot write a %s file; expected %s", option, path, ending, forms);
}
