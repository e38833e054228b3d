#include "stages/detect2d/cache.h"

#include "base/log.h"
#include "store/h5.h"

#define FLOATS_VERSION 1

gboolean ov_cache_open(OvCache *cache, const char *root, const char *name, GError **error)
{
    g_autofree char *folder = g_strdelimit(g_strdup(name), ":", '-');

    *cache = (OvCache){.folder = root ? g_build_filename(root, folder, NULL) : NULL};
    return !root || g_mkdir_with_parents(cache->folder, 0777) == 0 || ov_fail_errno(error, root);
}

void ov_cache_clear(OvCache *cache)
{
    g_clear_pointer(&cache->folder, g_free);
}

/* Spread over 256 folders. */
char *ov_cache_entry(const OvCache *cache, const char *digest)
{
    return cache->folder ? g_strdup_printf("%s/%.2s/%s.h5", cache->folder, digest, digest + 2) : NULL;
}

void *ov_cache_read(OvCache *cache, const char *entry, void *(*read)(const char *path, const void *context),
                    const void *context)
{
    if (!entry || !g_file_test(entry, G_FILE_TEST_EXISTS))
        return NULL;

    void *result = read(entry, context);

    g_atomic_int_inc(result ? &cache->hits : &cache->damaged);
    return result;
}

gboolean ov_cache_make_room(const char *entry, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(entry);

    return g_mkdir_with_parents(folder, 0777) == 0 || ov_fail_errno(error, folder);
}

typedef struct {
    const char *kind;
    size_t n;
} Floats;

static void *read_floats(const char *path, const void *context)
{
    const Floats *floats = context;
    g_autoptr(OvH5) file = ov_h5_open(path, floats->kind, FLOATS_VERSION, NULL);

    return file ? ov_h5_read(file, floats->kind, OV_H5_F32, floats->n, 0, NULL) : NULL;
}

float *ov_cache_read_floats(OvCache *cache, const char *entry, const char *kind, size_t n)
{
    return ov_cache_read(cache, entry, read_floats, &(Floats){kind, n});
}

gboolean ov_cache_write_floats(const char *entry, const char *kind, const float *values, size_t n,
                               GError **error)
{
    if (!entry)
        return TRUE;

    g_autoptr(OvH5) file =
        ov_cache_make_room(entry, error) ? ov_h5_create(entry, kind, FLOATS_VERSION, error) : NULL;

    if (file)
        ov_h5_write(file, kind, OV_H5_F32, values, n, 0);
    return file && ov_h5_commit(file, error);
}

void ov_cache_report(const OvCache *cache)
{
    if (cache->damaged)
        ov_note("%d entries of the cache were damaged, and have been replaced", cache->damaged);
}
