#include "stages/detect2d/cache.h"

#include "base/log.h"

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

void ov_cache_report(const OvCache *cache)
{
    if (cache->damaged)
        ov_note("%d entries of the cache were damaged, and have been replaced", cache->damaged);
}
