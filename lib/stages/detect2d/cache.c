#include "stages/detect2d/cache.h"

/* Rises whenever the same model, settings and image would give other regions. */
#define CACHE_VERSION 1

gboolean ov_region_cache_open(OvRegionCache *cache, const char *root, const OvCheckpoint *checkpoint,
                              const char *settings, GError **error)
{
    const OvTowerShape *shape = &checkpoint->vision;
    g_autofree char *name =
        g_strdup_printf("%s-heads%d-act%d-eps%g-%s-v%d", checkpoint->identity, shape->heads, shape->act,
                        (double)shape->eps, settings, CACHE_VERSION);

    *cache = (OvRegionCache){.folder = g_build_filename(root, g_strdelimit(name, ":", '-'), NULL),
                             .width = checkpoint->joint_width};
    return g_mkdir_with_parents(cache->folder, 0777) == 0 || ov_fail_errno(error, root);
}

/* Spread over 256 folders. */
char *ov_region_cache_entry(const OvRegionCache *cache, GBytes *image)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, image);

    return g_strdup_printf("%s/%.2s/%s.h5", cache->folder, digest, digest + 2);
}

OvRegions *ov_region_cache_read(OvRegionCache *cache, const char *entry)
{
    if (!g_file_test(entry, G_FILE_TEST_EXISTS))
        return NULL;

    OvRegions *regions = ov_regions_read(entry, cache->width, NULL);

    g_atomic_int_inc(regions ? &cache->hits : &cache->damaged);
    return regions;
}

/* An entry appears whole by a rename, so runs may share the folder. */
gboolean ov_region_cache_write(const OvRegions *regions, const char *entry, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(entry);

    return (g_mkdir_with_parents(folder, 0777) == 0 || ov_fail_errno(error, folder)) &&
           ov_regions_write(regions, entry, error);
}
