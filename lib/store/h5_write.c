#include "base/identity.h"
#include "base/tool.h"
#include "store/h5_private.h"

#include <errno.h>
#include <unistd.h>

#define BYTES_CHUNK (64 << 10)
#define COLUMN_CHUNK (16 << 10)
#define BULK_CHUNK_ROWS (16 << 10)
#define SPARSE_CHUNK (64 << 10)
#define DEFLATE_LEVEL 4 /* the lowest that compresses long runs of zeros well */
#define SYNC_BYTES (2 << 20)
#define DISK_BLOCK_BYTES 4096

typedef enum { WHOLE, GROWING, BULK, SPARSE } Storage;

/* HDF5 reports no cause of its own, but leaves errno from the write that failed. */
static void note_result(OvH5 *file, gboolean ok)
{
    if (!ok && !file->failure)
        ov_fail(&file->failure, "%s: %s", file->path, errno ? g_strerror(errno) : "HDF5 could not write it");
}

/* Without timestamps, the same data give the same bytes. */
static hid_t timeless_list(hid_t list_class)
{
    hid_t list = H5Pcreate(list_class);

    H5Pset_obj_track_times(list, 0);
    return list;
}

OvH5 *ov_h5_create(const char *path, const char *kind, int version, GError **error)
{
    OV_H5_LOCKED;
    g_autoptr(OvH5) file = ov_h5_new(path);
    g_auto(OvHid) creation = timeless_list(H5P_FILE_CREATE);
    g_auto(OvHid) access = ov_h5_access_list();

    if (g_str_equal(path, "-") && isatty(STDOUT_FILENO)) {
        ov_misuse(error, "HDF5 is binary: name a file with -o, or pipe it");
        return NULL;
    }
    if (!(file->output = ov_output_open(path, error)))
        return NULL;
    H5Pset_alignment(access, 2 * COLUMN_CHUNK, DISK_BLOCK_BYTES);
    errno = 0;
    file->id = H5Fcreate(ov_output_temporary(file->output), H5F_ACC_TRUNC, creation, access);
    note_result(file, file->id >= 0);
    ov_h5_set_text(file, "kind", kind);
    ov_h5_set_integer(file, "format_version", version);
    ov_h5_set_text(file, "tool_version", ov_version());
    ov_h5_set_text(file, "command", ov_tool_command());
    return ov_h5_check(file, error) ? g_steal_pointer(&file) : NULL;
}

static hid_t create_dataset(OvH5 *file, const char *name, hid_t type, size_t rows, size_t width,
                            Storage storage)
{
    const int rank = width ? 2 : 1;
    const hsize_t size[] = {rows, width}, unlimited[] = {H5S_UNLIMITED, width};
    const size_t row_bytes = H5Tget_size(type) * MAX(width, 1);
    const size_t chunk_rows = row_bytes == 1 ? BYTES_CHUNK
                              : storage == BULK
                                  ? BULK_CHUNK_ROWS
                                  : MAX((storage == SPARSE ? SPARSE_CHUNK : COLUMN_CHUNK) / row_bytes, 1);
    g_auto(OvHid) space = H5Screate_simple(rank, size, storage == WHOLE ? NULL : unlimited);
    g_auto(OvHid) creation = timeless_list(H5P_DATASET_CREATE);
    g_auto(OvHid) link = H5Pcreate(H5P_LINK_CREATE);
    g_auto(OvHid) access = H5Pcreate(H5P_DATASET_ACCESS);

    H5Pset_create_intermediate_group(link, 1);
    if (storage != WHOLE)
        H5Pset_chunk(creation, rank, (hsize_t[]){chunk_rows, width});
    if (storage == SPARSE)
        H5Pset_deflate(creation, DEFLATE_LEVEL);
    if (storage == BULK) { /* with nothing to cache or fill, rows go from the caller's memory to the file */
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
        H5Pset_chunk_cache(access, 0, 0, 0);
    }
    return H5Dcreate2(file->id, name, type, space, link, creation, access);
}

static void write_whole(OvH5 *file, const char *name, hid_t type, const void *data, size_t rows, size_t width)
{
    if (file->failure)
        return;
    errno = 0;

    hid_t dataset = create_dataset(file, name, type, rows, width, WHOLE);

    note_result(file,
                dataset >= 0 && (!rows || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0));
    note_result(file, H5Dclose(dataset) >= 0);
}

void ov_h5_write(OvH5 *file, const char *name, OvH5Type type, const void *data, size_t rows, size_t width)
{
    OV_H5_LOCKED;

    write_whole(file, name, ov_h5_native(type), data, rows, width);
}

void ov_h5_write_strings(OvH5 *file, const char *name, char *const *strings, size_t n)
{
    OV_H5_LOCKED;
    g_auto(OvHid) type = ov_h5_text_type();

    write_whole(file, name, type, strings, n, 0);
}

static void start_growing(OvH5 *file, const char *name, OvH5Type type, size_t width, Storage storage)
{
    hid_t dataset = create_dataset(file, name, ov_h5_native(type), 0, width, storage);

    note_result(file, dataset >= 0);
    if (dataset >= 0)
        g_hash_table_insert(file->datasets, g_strdup(name), g_memdup2(&dataset, sizeof dataset));
}

void ov_h5_expect_bulk(OvH5 *file, const char *name, OvH5Type type, size_t width)
{
    OV_H5_LOCKED;

    errno = 0;
    start_growing(file, name, type, width, BULK);
}

void ov_h5_expect_sparse(OvH5 *file, const char *name, OvH5Type type, size_t width)
{
    OV_H5_LOCKED;

    errno = 0;
    start_growing(file, name, type, width, SPARSE);
}

static gboolean append_rows(hid_t dataset, hid_t type, const void *data, size_t rows)
{
    g_auto(OvHid) before = H5Dget_space(dataset);
    hsize_t size[2];

    if (H5Sget_simple_extent_dims(before, size, NULL) < 0)
        return FALSE;
    size[0] += rows;
    if (H5Dset_extent(dataset, size) < 0)
        return FALSE;

    g_auto(OvHid) space = H5Dget_space(dataset);
    g_auto(OvHid) memory = ov_h5_select_rows(space, size[0] - rows, rows);

    return H5Dwrite(dataset, type, memory, space, H5P_DEFAULT, data) >= 0;
}

void ov_h5_append(OvH5 *file, const char *name, OvH5Type type, const void *data, size_t rows, size_t width)
{
    OV_H5_LOCKED;

    if (file->failure)
        return;
    errno = 0;
    if (!g_hash_table_contains(file->datasets, name))
        start_growing(file, name, type, width, GROWING);

    hid_t dataset = ov_h5_dataset(file, name);

    note_result(file, !rows || append_rows(dataset, ov_h5_native(type), data, rows));
    file->unsynced_bytes += rows * MAX(width, 1) * H5Tget_size(ov_h5_native(type));
    if (file->unsynced_bytes >= SYNC_BYTES) {
        ov_output_start_sync(file->output);
        file->unsynced_bytes = 0;
    }
}

static void set_attribute(OvH5 *file, const char *name, hid_t type, const void *value)
{
    g_auto(OvHid) space = H5Screate(H5S_SCALAR);
    g_auto(OvHid) attribute = H5Acreate2(file->id, name, type, space, H5P_DEFAULT, H5P_DEFAULT);

    note_result(file, attribute >= 0 && H5Awrite(attribute, type, value) >= 0);
}

void ov_h5_set_text(OvH5 *file, const char *name, const char *text)
{
    OV_H5_LOCKED;
    g_auto(OvHid) type = ov_h5_text_type();

    set_attribute(file, name, type, (const void *)&text);
}

void ov_h5_set_integer(OvH5 *file, const char *name, int64_t value)
{
    OV_H5_LOCKED;

    set_attribute(file, name, H5T_NATIVE_INT64, &value);
}

gboolean ov_h5_check(OvH5 *file, GError **error)
{
    if (file->failure)
        g_propagate_error(error, g_error_copy(file->failure));
    return !file->failure;
}

gboolean ov_h5_commit(OvH5 *file, GError **error)
{
    g_autoptr(GRecMutexLocker) locker = ov_h5_lock();

    errno = 0;
    note_result(file, ov_h5_close(file));
    g_clear_pointer(&locker, g_rec_mutex_locker_free); /* readers need not wait for the disk */
    return ov_h5_check(file, error) && ov_output_commit(file->output, error);
}
