#include "store/priors.h"

#include "store/h5.h"

#include <string.h>

#define KIND "priors"
#define FORMAT_VERSION 1

gboolean ov_priors_write(const char *path, const OvCalibration *calibration, const OvVocab *vocab,
                         GError **error)
{
    const size_t count = (size_t)vocab->n;
    g_autoptr(OvH5) file = ov_h5_create(path, KIND, FORMAT_VERSION, error);
    g_auto(GStrv) names = ov_vocab_names(vocab);
    g_autofree float *sizes = g_new(float, 3 * count);

    if (!file)
        return FALSE;
    for (size_t c = 0; c < count; c++)
        memcpy(sizes + 3 * c, vocab->classes[c].size, sizeof vocab->classes[c].size);
    ov_h5_write_strings(file, "classes", names, count);
    ov_h5_write(file, "size", OV_H5_F32, sizes, count, 3);
    ov_h5_write(file, "even_score", OV_H5_F32, &calibration->even_score, 1, 0);
    ov_h5_write(file, "slope", OV_H5_F32, &calibration->slope, 1, 0);
    return ov_h5_commit(file, error);
}

static gboolean read_positive(float *value, OvH5 *file, const char *name, GError **error)
{
    g_autofree float *found = ov_h5_read(file, name, OV_H5_F32, 1, 0, error);

    if (!found)
        return FALSE;
    *value = *found;
    return *value > 0 ||
           ov_fail(error, "%s: %s: expected a positive number, found %g", ov_h5_path(file), name, *value);
}

static bool is_size(const float size[3])
{
    bool valid = true, unknown = true;

    for (int k = 0; k < 3; k++) {
        valid &= ov_class_side_is_valid(size[k]);
        unknown &= size[k] == 0;
    }
    return valid || unknown;
}

gboolean ov_priors_read(OvCalibration *calibration, OvVocab *vocab, const char *path, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, error);
    g_autoptr(OvNames) names = file ? ov_h5_read_names(file, "classes", error) : NULL;
    g_autofree float *sizes = names ? ov_h5_read(file, "size", OV_H5_F32, names->n, 3, error) : NULL;

    if (!sizes || !read_positive(&calibration->even_score, file, "even_score", error) ||
        !read_positive(&calibration->slope, file, "slope", error))
        return FALSE;
    for (OvClass *kind = vocab->classes; kind < vocab->classes + vocab->n; kind++) {
        const ptrdiff_t row = ov_names_find(names, kind->name);

        if (row < 0)
            return ov_fail(error, "%s: it has no class %s; was it learnt with another vocabulary?", path,
                           kind->name);
        const float *size = sizes + 3 * row;

        if (!is_size(size))
            return ov_fail(error, "%s: size of %s: expected metres, or zeros, found %g %g %g", path,
                           kind->name, size[0], size[1], size[2]);
        if (!ov_class_has_size(kind))
            memcpy(kind->size, size, sizeof kind->size);
    }
    return TRUE;
}
