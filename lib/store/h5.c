#include "store/h5_private.h"

#include <errno.h>

/* To its caller, an HDF5 call that runs out of memory looks like a damaged file or an absent dataset. A
 * damaged file can also ask for an absurd size, so memory counts as short only if a modest request fails too.
 */
static herr_t stop_if_out_of_memory(hid_t stack G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    enum { MODEST_BYTES = 64 << 20 };

    if (errno == ENOMEM)
        g_free(g_malloc(MODEST_BYTES));
    return 0;
}

GRecMutexLocker *ov_h5_lock(void)
{
    static GRecMutex mutex;
    static _Thread_local gboolean silenced;
    GRecMutexLocker *locker = g_rec_mutex_locker_new(&mutex);

    if (!silenced) {
        H5dont_atexit(); /* its clean-up crashes on a file whose close failed, as on a full disk */
        H5Eset_auto2(H5E_DEFAULT, stop_if_out_of_memory, NULL);
        silenced = TRUE;
    }
    return locker;
}

OvH5 *ov_h5_new(const char *path)
{
    OvH5 *file = g_new0(OvH5, 1);

    file->path = g_strdup(path);
    file->id = H5I_INVALID_HID;
    file->datasets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return file;
}

gboolean ov_h5_close(OvH5 *file)
{
    GHashTableIter next;
    gpointer id;
    gboolean closed = TRUE;

    for (g_hash_table_iter_init(&next, file->datasets); g_hash_table_iter_next(&next, NULL, &id);)
        closed &= H5Dclose(*(hid_t *)id) >= 0;
    g_hash_table_remove_all(file->datasets);
    if (file->id >= 0)
        closed &= H5Fclose(file->id) >= 0;
    file->id = H5I_INVALID_HID;
    return closed;
}

void ov_h5_free(OvH5 *file)
{
    OV_H5_LOCKED;

    if (!file)
        return;
    ov_h5_close(file);
    ov_output_free(file->output);
    g_hash_table_unref(file->datasets);
    g_clear_error(&file->failure);
    g_free(file->path);
    g_free(file);
}

const char *ov_h5_path(const OvH5 *file)
{
    return file->path;
}

hid_t ov_h5_access_list(void)
{
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);

    /* Files are written once and renamed, so they need no locks, which network file systems may lack. */
    H5Pset_file_locking(list, 0, 1);
    return list;
}

hid_t ov_h5_native(OvH5Type type)
{
    const hid_t types[] = {
        [OV_H5_U8] = H5T_NATIVE_UINT8,  [OV_H5_I32] = H5T_NATIVE_INT32, [OV_H5_U32] = H5T_NATIVE_UINT32,
        [OV_H5_I64] = H5T_NATIVE_INT64, [OV_H5_F32] = H5T_NATIVE_FLOAT, [OV_H5_F64] = H5T_NATIVE_DOUBLE,
    };

    return types[type];
}

hid_t ov_h5_text_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);

    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

hid_t ov_h5_dataset(OvH5 *file, const char *name)
{
    const hid_t *known = g_hash_table_lookup(file->datasets, name);
    hid_t id = known ? *known : H5Dopen2(file->id, name, H5P_DEFAULT);

    if (!known && id >= 0)
        g_hash_table_insert(file->datasets, g_strdup(name), g_memdup2(&id, sizeof id));
    return id;
}

hid_t ov_h5_select_rows(hid_t space, size_t first, size_t rows)
{
    hsize_t start[H5S_MAX_RANK] = {first}, count[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, count, NULL);

    count[0] = rows;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
    return H5Screate_simple(rank, count, NULL);
}
