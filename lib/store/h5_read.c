#include "base/input.h"
#include "store/h5_private.h"

#include <math.h>
#include <string.h>

#define SIGNATURE "\211HDF\r\n\032\n"
#define MAX_COMPRESSION 1100 /* above deflate's best ratio; a dataset that claims more is corrupt */
#define MAX_STRINGS 10000000
#define MAX_NAME_BYTES 256
#define MAX_FIXED_STRING 65536

gboolean ov_h5_is_hdf5(const char *path)
{
    g_autoptr(FILE) stream = ov_input_open(path, NULL);
    char start[sizeof SIGNATURE - 1];

    return stream && fread(start, sizeof start, 1, stream) == 1 &&
           memcmp(start, SIGNATURE, sizeof start) == 0;
}

static gboolean check_identity(OvH5 *file, const char *kind, int version, GError **error)
{
    g_autofree char *found = ov_h5_get_text(file, "kind");
    g_autofree char *as_text = ov_h5_get_text(file, "format_version");
    int64_t found_version =
        as_text ? g_ascii_strtoll(as_text, NULL, 10) : ov_h5_get_integer(file, "format_version", 1);

    if (found && !g_str_equal(found, kind))
        return ov_fail(error, "%s: expected a %s file, found a %s file", file->path, kind, found);
    if (found_version > version)
        return ov_fail(error, "%s: expected %s format version %d or older, found %ld: it needs a newer ov3d",
                       file->path, kind, version, (long)found_version);
    return TRUE;
}

OvH5 *ov_h5_open(const char *path, const char *kind, int version, GError **error)
{
    g_autoptr(FILE) readable = ov_input_open(path, error);

    if (!readable)
        return NULL;

    OV_H5_LOCKED;
    g_autoptr(OvH5) file = ov_h5_new(path);
    g_auto(OvHid) access = ov_h5_access_list();

    H5Pset_cache(access, 0, 0, 0, 0); /* rows are read once, straight into place */
    file->id = H5Fopen(ov_input_path(path, NULL), H5F_ACC_RDONLY, access);
    if (file->id < 0) {
        ov_fail(error, "%s: expected an HDF5 %s file, found %s", path, kind ? kind : "ov3d",
                fgetc(readable) == EOF ? "an empty file"
                : ov_h5_is_hdf5(path)  ? "a truncated or damaged one"
                                       : "another format");
        return NULL;
    }
    return !kind || check_identity(file, kind, version, error) ? g_steal_pointer(&file) : NULL;
}

gboolean ov_h5_has(OvH5 *file, const char *name)
{
    OV_H5_LOCKED;

    return ov_h5_dataset(file, name) >= 0;
}

GStrv ov_h5_list(OvH5 *file)
{
    OV_H5_LOCKED;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    H5G_info_t root = {0};
    char name[MAX_NAME_BYTES];

    H5Gget_info(file->id, &root);
    for (hsize_t i = 0; i < root.nlinks; i++)
        if (H5Lget_name_by_idx(file->id, ".", H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name, H5P_DEFAULT) >
                0 &&
            ov_h5_has(file, name))
            g_strv_builder_add(names, name);
    return g_strv_builder_end(names);
}

typedef struct {
    hid_t id;
    H5T_class_t type;
    size_t rows, width;
} Dataset;

static gboolean describe(Dataset *dataset, OvH5 *file, const char *name, gboolean text, GError **error)
{
    hsize_t size[H5S_MAX_RANK] = {0}, file_bytes = 0;

    *dataset = (Dataset){.id = ov_h5_dataset(file, name), .width = 1};
    if (dataset->id < 0)
        return ov_fail(error, "%s: expected a dataset /%s, found none", file->path, name);

    g_auto(OvHid) space = H5Dget_space(dataset->id);
    g_auto(OvHid) type = H5Dget_type(dataset->id);
    int rank = H5Sget_simple_extent_dims(space, size, NULL);
    double values = (double)MAX(size[0], 1);

    dataset->type = H5Tget_class(type);
    dataset->rows = size[0];
    for (int i = 1; i < rank; i++) {
        dataset->width *= size[i];
        values *= (double)size[i];
    }
    H5Fget_filesize(file->id, &file_bytes);
    if (rank < 1)
        return ov_fail(error, "%s: /%s: expected an array, found a single value", file->path, name);
    if (values > (double)file_bytes * MAX_COMPRESSION)
        return ov_fail(error, "%s: /%s: claims %.0f values, more than the file can hold", file->path, name,
                       values);

    gboolean numeric =
        dataset->type == H5T_INTEGER || dataset->type == H5T_FLOAT || dataset->type == H5T_ENUM;

    /* h5py gives an empty list a numeric type, whatever it was meant to hold. */
    if (dataset->rows && (text ? dataset->type != H5T_STRING || dataset->width != 1 : !numeric))
        return ov_fail(error, "%s: /%s: expected %s, found another type", file->path, name,
                       text ? "a list of strings" : "numbers");
    return TRUE;
}

/* Checks, before anything is allocated, that the rows are there. */
static gboolean describe_rows(Dataset *dataset, OvH5 *file, const char *name, gboolean text, size_t first,
                              size_t rows, size_t width, GError **error)
{
    if (!describe(dataset, file, name, text, error))
        return FALSE;
    if (dataset->rows && dataset->width != MAX(width, 1))
        return ov_fail(error, "%s: /%s: expected %zu values a row, found %zu", file->path, name,
                       MAX(width, 1), dataset->width);
    if (first > dataset->rows || rows > dataset->rows - first)
        return ov_fail(error, "%s: /%s: expected at least %zu rows, found %zu", file->path, name,
                       first + rows, dataset->rows);
    return TRUE;
}

gboolean ov_h5_shape(size_t *rows, size_t *width, gboolean *integer, OvH5 *file, const char *name,
                     GError **error)
{
    OV_H5_LOCKED;
    Dataset dataset;

    if (!describe(&dataset, file, name, FALSE, error))
        return FALSE;
    *rows = dataset.rows;
    *width = dataset.width;
    if (integer)
        *integer = dataset.type != H5T_FLOAT;
    return TRUE;
}

/* For a dataset of either numbers or strings. */
static gboolean count_rows(size_t *rows, OvH5 *file, const char *name, GError **error)
{
    OV_H5_LOCKED;
    Dataset dataset;
    gboolean described =
        describe(&dataset, file, name, TRUE, NULL) || describe(&dataset, file, name, FALSE, error);

    *rows = dataset.rows;
    return described;
}

gboolean ov_h5_check_rows(OvH5 *file, const char *const *names, size_t rows, GError **error)
{
    for (size_t found; *names; names++) {
        if (!ov_h5_has(file, *names))
            continue;
        if (!count_rows(&found, file, *names, error))
            return FALSE;
        if (found != rows)
            return ov_fail(error, "%s: /%s: expected %zu rows, found %zu", file->path, *names, rows, found);
    }
    return TRUE;
}

/* By default HDF5 would truncate 1.5 to 1, clamp values that are out of range, and convert NaN to an
 * arbitrary integer. */
static H5T_conv_ret_t refuse_inexact(H5T_conv_except_t fault, hid_t from G_GNUC_UNUSED,
                                     hid_t to G_GNUC_UNUSED, void *value G_GNUC_UNUSED,
                                     void *result G_GNUC_UNUSED, void *inexact)
{
    if (fault == H5T_CONV_EXCEPT_PRECISION)
        return H5T_CONV_UNHANDLED;
    *(gboolean *)inexact = TRUE;
    return H5T_CONV_ABORT;
}

static gboolean transfer(void *data, hid_t dataset, hid_t type, size_t first, size_t rows, gboolean *inexact)
{
    if (!rows)
        return TRUE;

    g_auto(OvHid) space = H5Dget_space(dataset);
    g_auto(OvHid) memory = ov_h5_select_rows(space, first, rows);
    g_auto(OvHid) list = H5Pcreate(H5P_DATASET_XFER);

    if (H5Tget_class(type) == H5T_INTEGER)
        H5Pset_type_conv_cb(list, refuse_inexact, inexact);
    return H5Dread(dataset, type, memory, space, list, data) >= 0;
}

static gboolean fail_damaged(GError **error, const OvH5 *file, const char *name)
{
    return ov_fail(error, "%s: /%s: cannot be read; the file is damaged", file->path, name);
}

/* The position of the first value that is not finite, or n. */
static size_t find_non_finite(const void *data, OvH5Type type, size_t n)
{
    const float *floats = data;
    const double *doubles = data;
    size_t i = type == OV_H5_F32 || type == OV_H5_F64 ? 0 : n;

    while (i < n && (type == OV_H5_F32 ? isfinite(floats[i]) : isfinite(doubles[i])))
        i++;
    return i;
}

/* Reads into *data, allocating it first if it is NULL. */
static gboolean read_numbers(void **data, OvH5 *file, const char *name, OvH5Type type, size_t first,
                             size_t rows, size_t width, GError **error)
{
    g_autoptr(GRecMutexLocker) locker = ov_h5_lock();
    Dataset dataset;
    gboolean inexact = FALSE;

    width = MAX(width, 1);
    if (!describe_rows(&dataset, file, name, FALSE, first, rows, width, error))
        return FALSE;
    if (!*data && !(*data = g_try_malloc_n(MAX(rows * width, 1), H5Tget_size(ov_h5_native(type)))))
        return ov_fail(error, "%s: /%s: %zu rows do not fit in memory", file->path, name, rows);
    if (!transfer(*data, dataset.id, ov_h5_native(type), first, rows, &inexact))
        return inexact ? ov_fail(error, "%s: /%s: expected whole numbers%s, found others", file->path, name,
                                 type == OV_H5_U8 ? " from 0 to 255" : " within an integer's range")
                       : fail_damaged(error, file, name);
    g_clear_pointer(&locker, g_rec_mutex_locker_free);

    size_t bad = find_non_finite(*data, type, rows * width);

    return bad == rows * width ||
           ov_fail(error, "%s: /%s: row %zu: expected finite numbers, found NaN or infinity", file->path,
                   name, first + bad / width);
}

gboolean ov_h5_read_rows(void *data, OvH5 *file, const char *name, OvH5Type type, size_t first, size_t rows,
                         size_t width, GError **error)
{
    char nothing;
    void *into = data ? data : &nothing; /* an array of no rows may be NULL */

    return read_numbers(&into, file, name, type, first, rows, width, error);
}

void *ov_h5_read_slice(OvH5 *file, const char *name, OvH5Type type, size_t first, size_t rows, size_t width,
                       GError **error)
{
    g_autofree void *data = NULL;

    return read_numbers(&data, file, name, type, first, rows, width, error) ? g_steal_pointer(&data) : NULL;
}

void *ov_h5_read(OvH5 *file, const char *name, OvH5Type type, size_t rows, size_t width, GError **error)
{
    return ov_h5_check_rows(file, (const char *[]){name, NULL}, rows, error)
               ? ov_h5_read_slice(file, name, type, 0, rows, width, error)
               : NULL;
}

size_t *ov_h5_read_offsets(OvH5 *file, const char *name, size_t n, const char *into, GError **error)
{
    G_STATIC_ASSERT(sizeof(size_t) == sizeof(int64_t));
    g_autofree size_t *offsets = ov_h5_read(file, name, OV_H5_I64, n + 1, 0, error);
    size_t rows;

    if (!offsets || !count_rows(&rows, file, into, error))
        return NULL;

    gboolean rising = offsets[0] == 0 && offsets[n] == rows;

    for (size_t i = 0; i < n; i++)
        rising &= offsets[i] <= offsets[i + 1];
    if (!rising)
        ov_fail(error, "%s: /%s: expected offsets that rise from 0 to the %zu rows of /%s", file->path, name,
                rows, into);
    return rising ? g_steal_pointer(&offsets) : NULL;
}

/* HDF5 does not convert between sorts of string, so they are read as stored and copied out here. */
static GStrv copy_strings(void *raw, hid_t type, size_t n)
{
    GStrv strings = g_new0(char *, n + 1);
    gboolean variable = H5Tis_variable_str(type) > 0;
    size_t size = H5Tget_size(type);

    for (size_t i = 0; i < n; i++) {
        char *stored = variable ? ((char **)raw)[i] : (char *)raw + i * size;

        strings[i] = g_utf8_make_valid(stored ? stored : "", variable ? -1 : (gssize)strnlen(stored, size));
        if (variable)
            H5free_memory(stored);
    }
    return strings;
}

GStrv ov_h5_read_string_slice(OvH5 *file, const char *name, size_t first, size_t n, GError **error)
{
    OV_H5_LOCKED;
    Dataset dataset;

    if (!describe_rows(&dataset, file, name, TRUE, first, n, 1, error))
        return NULL;

    if (n > MAX_STRINGS) {
        ov_fail(error, "%s: /%s: expected at most %d strings, found %zu", file->path, name, MAX_STRINGS, n);
        return NULL;
    }

    g_auto(OvHid) type = H5Dget_type(dataset.id);
    size_t size = H5Tget_size(type);
    g_autofree void *raw = size <= MAX_FIXED_STRING ? g_try_malloc0_n(n + 1, size) : NULL;

    if (!raw || !transfer(raw, dataset.id, type, first, n, NULL)) {
        fail_damaged(error, file, name);
        return NULL;
    }
    return copy_strings(raw, type, n);
}

GStrv ov_h5_read_strings(OvH5 *file, const char *name, GError **error)
{
    OV_H5_LOCKED;
    Dataset dataset;

    return describe(&dataset, file, name, TRUE, error)
               ? ov_h5_read_string_slice(file, name, 0, dataset.rows, error)
               : NULL;
}

OvNames *ov_h5_read_names(OvH5 *file, const char *name, GError **error)
{
    g_auto(GStrv) strings = ov_h5_read_strings(file, name, error);
    g_autoptr(OvNames) names = strings ? ov_names_new() : NULL;

    for (int i = 0; strings && strings[i]; i++) {
        if (ov_names_add(names, strings[i]) != i) {
            ov_fail(error, "%s: /%s: '%s' is listed twice", file->path, name, strings[i]);
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

/* Negative unless the attribute is there and holds one value. */
static hid_t open_attribute(OvH5 *file, const char *name)
{
    g_auto(OvHid) attribute = H5Aopen(file->id, name, H5P_DEFAULT);
    g_auto(OvHid) space = H5Aget_space(attribute);

    return H5Sget_simple_extent_npoints(space) == 1 && H5Iinc_ref(attribute) > 0 ? attribute
                                                                                 : H5I_INVALID_HID;
}

char *ov_h5_get_text(OvH5 *file, const char *name)
{
    OV_H5_LOCKED;
    g_auto(OvHid) attribute = open_attribute(file, name);
    g_auto(OvHid) type = H5Aget_type(attribute);

    if (H5Tget_class(type) != H5T_STRING || H5Tget_size(type) > MAX_FIXED_STRING)
        return NULL;

    g_autofree void *raw = g_malloc0(H5Tget_size(type));
    g_autofree char **strings = H5Aread(attribute, type, raw) >= 0 ? copy_strings(raw, type, 1) : NULL;

    return strings ? strings[0] : NULL;
}

int64_t ov_h5_get_integer(OvH5 *file, const char *name, int64_t absent)
{
    OV_H5_LOCKED;
    g_auto(OvHid) attribute = open_attribute(file, name);
    int64_t value;

    return H5Aread(attribute, H5T_NATIVE_INT64, &value) >= 0 ? value : absent;
}
