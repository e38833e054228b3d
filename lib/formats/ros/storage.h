/* What bag.c needs of a file of either kind. Errors give the cause alone. */
#pragma once

#include "formats/ros/bag.h"

#include <stdio.h>

#define OV_BAG_MAX_BYTES ((size_t)OV_BAG_MAX_MB << 20)

typedef struct {
    void *(*open)(const char *path, GError **error);
    /* Sets *cut if the file ends before it should. Places have no `file` yet. */
    gboolean (*visit)(void *file, const OvBagVisitor *visitor, gboolean *cut, GError **error);
    GBytes *(*fetch)(void *file, OvBagPlace place, GError **error);
    GDestroyNotify close;
} OvBagStorage;

extern const OvBagStorage ov_storage_mcap, ov_storage_sqlite;

#define OV_ZSTD_MAGIC "\x28\xb5\x2f\xfd"

/* Unpacks "zstd" or "lz4" frames. Of bytes that are cut short or damaged it gives what comes before, and
 * clears *whole. Fails for another codec, and past OV_BAG_MAX_MB. */
OV_CHECKED GBytes *ov_unpack(const char *codec, OvSpan packed, gboolean *whole, GError **error);
/* The same from one file of zstd to another, of any size. On FALSE, errno says why. */
OV_CHECKED gboolean ov_unpack_file(FILE *to, FILE *from, gboolean *whole);
