/* A folder of one model's results on images, for one way of running it. Any thread or process may use it. */
#pragma once

#include "base/error.h"

/* Zeroed, it is no cache. */
typedef struct {
    char *folder;
    int hits, damaged;
} OvCache;

/* `name` must tell all that decides a result, but for its key. With a NULL `root` there is no cache. */
OV_CHECKED gboolean ov_cache_open(OvCache *cache, const char *root, const char *name, GError **error);
void ov_cache_clear(OvCache *cache);

/* The path of the entry whose key has this hexadecimal digest, or NULL if there is no cache. */
char *ov_cache_entry(const OvCache *cache, const char *digest);

/* What `read` makes of the entry's file. NULL if `entry` is NULL, absent or damaged. */
void *ov_cache_read(OvCache *cache, const char *entry, void *(*read)(const char *path, const void *context),
                    const void *context);

/* Makes the entry's folder. Write the entry whole, by a rename, so that runs may share the cache. */
OV_CHECKED gboolean ov_cache_make_room(const char *entry, GError **error);

/* An entry of this kind that is one dataset of n floats, named as the kind. Writing a NULL entry does
 * nothing. */
float *ov_cache_read_floats(OvCache *cache, const char *entry, const char *kind, size_t n);
OV_CHECKED gboolean ov_cache_write_floats(const char *entry, const char *kind, const float *values, size_t n,
                                          GError **error);

/* Says how many entries were damaged, if any. */
void ov_cache_report(const OvCache *cache);
