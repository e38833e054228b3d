#include "store/model.h"

enum { FORMAT_VERSION = 1, TEXT_WIDTH_MAX = 1 << 16, PROTOTYPES_MAX = 4096 };

void ov_model_header_clear(OvModelHeader *header)
{
    g_free(header->preset);
    g_free(header->encoder);
    g_strfreev(header->classes.names);
    g_free(header->classes.vectors);
}

OvH5 *ov_model_create(const char *path, GError **error)
{
    return ov_h5_create(path, "model", FORMAT_VERSION, error);
}

void ov_model_write_header(OvH5 *file, const OvModelHeader *header)
{
    const size_t classes = (size_t)header->classes.n;

    ov_h5_set_text(file, "preset", header->preset);
    if (header->encoder)
        ov_h5_set_text(file, "encoder", header->encoder);
    ov_h5_write_strings(file, "classes", header->classes.names, classes);
    ov_h5_write(file, "vectors", OV_H5_F32, header->classes.vectors, classes, (size_t)header->text_width);
}

void ov_model_write_setting(OvH5 *file, const char *name, const double *values, size_t count)
{
    g_autofree char *dataset = g_strconcat("settings/", name, NULL);

    ov_h5_write(file, dataset, OV_H5_F64, values, count, 0);
}

void ov_model_write_weights(OvH5 *file, const char *name, const float *values, size_t rows, size_t cols)
{
    g_autofree char *dataset = g_strconcat("weights/", name, NULL);

    ov_h5_write(file, dataset, OV_H5_F32, values, rows, cols);
}

void ov_model_write_prototypes(OvH5 *file, const float *values, size_t rows, size_t cols, const char *encoder)
{
    ov_h5_write(file, "prototypes", OV_H5_F32, values, rows, cols);
    if (encoder)
        ov_h5_set_text(file, "prototype_encoder", encoder);
}

static gboolean read_header(OvModelHeader *header, OvH5 *file, GError **error)
{
    size_t rows, width;

    header->preset = ov_h5_get_text(file, "preset");
    header->encoder = ov_h5_get_text(file, "encoder");
    if (!header->preset)
        return ov_fail(error, "%s: expected a model, with the attribute 'preset'", ov_h5_path(file));
    header->classes.names = ov_h5_read_strings(file, "classes", error);
    if (!header->classes.names || !ov_h5_shape(&rows, &width, NULL, file, "vectors", error))
        return FALSE;
    rows = g_strv_length(header->classes.names);
    if (rows < 1 || rows > OV_VOCAB_MAX_CLASSES || width < 1 || width > TEXT_WIDTH_MAX)
        return ov_fail(error, "%s: expected 1 to %d classes with vectors 1 to %d wide, found %zu of %zu",
                       ov_h5_path(file), OV_VOCAB_MAX_CLASSES, TEXT_WIDTH_MAX, rows, width);
    header->classes.n = (int)rows;
    header->text_width = (int)width;
    header->classes.vectors = ov_h5_read(file, "vectors", OV_H5_F32, rows, width, error);
    return header->classes.vectors != NULL;
}

/* NULL if the file does not say. */
static char *kind_of(const char *path)
{
    g_autoptr(OvH5) file = ov_h5_is_hdf5(path) ? ov_h5_open(path, NULL, 0, NULL) : NULL;

    return file ? ov_h5_get_text(file, "kind") : NULL;
}

gboolean ov_is_model_file(const char *path)
{
    g_autofree char *kind = kind_of(path);

    return !g_strcmp0(kind, "model") || !g_strcmp0(kind, OV_CHECKPOINT_KIND);
}

OvH5 *ov_model_open(const char *path, OvModelHeader *header, GError **error)
{
    g_autofree char *kind = kind_of(path);
    g_autoptr(OvH5) file =
        ov_h5_open(path, g_strcmp0(kind, OV_CHECKPOINT_KIND) ? "model" : kind, FORMAT_VERSION, error);

    return file && read_header(header, file, error) ? g_steal_pointer(&file) : NULL;
}

gboolean ov_model_read_setting(double *values, size_t count, OvH5 *file, const char *name, GError **error)
{
    g_autofree char *dataset = g_strconcat("settings/", name, NULL);

    return !ov_h5_has(file, dataset) ||
           (ov_h5_check_rows(file, (const char *[]){dataset, NULL}, count, error) &&
            ov_h5_read_rows(values, file, dataset, OV_H5_F64, 0, count, 0, error));
}

gboolean ov_model_read_prototypes(float **values, size_t *rows, size_t *cols, char **encoder, OvH5 *file,
                                  GError **error)
{
    *rows = 0;
    if (!ov_h5_has(file, "prototypes"))
        return TRUE;
    if (!ov_h5_shape(rows, cols, NULL, file, "prototypes", error))
        return FALSE;
    if (*rows > PROTOTYPES_MAX || *cols > TEXT_WIDTH_MAX)
        return ov_fail(error, "%s: expected at most %d prototypes of %d values, found %zu of %zu",
                       ov_h5_path(file), PROTOTYPES_MAX, TEXT_WIDTH_MAX, *rows, *cols);
    *encoder = ov_h5_get_text(file, "prototype_encoder");
    *values = ov_h5_read(file, "prototypes", OV_H5_F32, *rows, *cols, error);
    return *values != NULL;
}

gboolean ov_model_has_weights(OvH5 *file, const char *name, size_t rows, size_t cols)
{
    g_autofree char *dataset = g_strconcat("weights/", name, NULL);
    size_t found_rows, found_cols;

    return ov_h5_shape(&found_rows, &found_cols, NULL, file, dataset, NULL) && found_rows == rows &&
           found_cols == cols;
}

gboolean ov_model_read_weights(float *values, size_t rows, size_t cols, OvH5 *file, const char *name,
                               GError **error)
{
    g_autofree char *dataset = g_strconcat("weights/", name, NULL);

    if (!ov_model_has_weights(file, name, rows, cols))
        return ov_fail(error, "%s: expected the dataset /%s, of %zu x %zu values", ov_h5_path(file), dataset,
                       rows, cols);
    return ov_h5_read_rows(values, file, dataset, OV_H5_F32, 0, rows, cols, error);
}
