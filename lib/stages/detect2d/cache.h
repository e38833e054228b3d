/* A folder of images' regions, for one model and one way of running it. Any thread or process may use it. */
#pragma once

#include "models/pretrained/checkpoint.h"
#include "models/pretrained/regions.h"

typedef struct {
    char *folder; /* NULL if there is no cache */
    int width;    /* of the vectors */
    int hits, damaged;
} OvRegionCache;

/* `settings` names all else that decides the regions. Free `cache->folder` with g_free(). */
OV_CHECKED gboolean ov_region_cache_open(OvRegionCache *cache, const char *root,
                                         const OvCheckpoint *checkpoint, const char *settings,
                                         GError **error);

/* The path of the entry for an image file's bytes. */
char *ov_region_cache_entry(const OvRegionCache *cache, GBytes *image);

/* NULL if the entry is absent or damaged. */
OvRegions *ov_region_cache_read(OvRegionCache *cache, const char *entry);

OV_CHECKED gboolean ov_region_cache_write(const OvRegions *regions, const char *entry, GError **error);
