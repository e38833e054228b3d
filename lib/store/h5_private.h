/* What h5.c, h5_read.c and h5_write.c share. */
#pragma once

#include "base/output.h"
#include "store/h5.h"

#include <hdf5.h>

struct OvH5 {
    char *path;
    hid_t id;
    GHashTable *datasets; /* name: its open hid_t */
    OvOutput *output;     /* NULL when reading */
    size_t unsynced_bytes;
    GError *failure; /* of the first write that failed */
};

/* Most builds of HDF5 are not thread-safe, so each call holds this to the end of its block. */
GRecMutexLocker *ov_h5_lock(void);
#define OV_H5_LOCKED G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = ov_h5_lock()

/* An identifier of any sort, closed at the end of its block. */
typedef hid_t OvHid;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(OvHid, H5Idec_ref, H5I_INVALID_HID)

OvH5 *ov_h5_new(const char *path);
gboolean ov_h5_close(OvH5 *file);
hid_t ov_h5_access_list(void);
hid_t ov_h5_native(OvH5Type type);
hid_t ov_h5_text_type(void);
/* Kept open until the file closes; negative if there is none. */
hid_t ov_h5_dataset(OvH5 *file, const char *name);
/* Selects rows of `space`, and returns a memory space of the same shape. */
hid_t ov_h5_select_rows(hid_t space, size_t first, size_t rows);
