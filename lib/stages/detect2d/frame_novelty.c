#include "stages/detect2d/frame_novelty.h"

#include "store/novelty.h"

#include <xxhash.h>

#define KIND "novelty"
/* Rises whenever the same depth and poses would give another novelty. */
#define CACHE_VERSION "1"

gboolean ov_novelty_cache_open(OvCache *cache, const char *root, GError **error)
{
    return ov_cache_open(cache, root, KIND "-v" CACHE_VERSION, error);
}

/* Of all that the ranking depends on. SHA-256 would be slow on the depth itself. */
static char *digest_of(const OvScene *scene, GError **error)
{
    g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA256);

    for (size_t f = 0; f < scene->n_frames; f++) {
        const OvFrame *frame = &scene->frames[f];
        g_autoptr(GBytes) bytes = ov_scene_depth_bytes(scene, f, error);

        if (!bytes)
            return NULL;
        const XXH128_hash_t depth = XXH3_128bits(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        const float settings[] = {(float)frame->depth_codec, frame->units_per_m, frame->max_depth_m,
                                  (float)ov_scene_has_color(scene, f)};

        g_checksum_update(key, (const guchar *)&depth, sizeof depth);
        g_checksum_update(key, (const guchar *)settings, sizeof settings);
        g_checksum_update(key, (const guchar *)&frame->depth, sizeof frame->depth);
        g_checksum_update(key, (const guchar *)&frame->world_from_cam, sizeof frame->world_from_cam);
    }
    return g_strdup(g_checksum_get_string(key));
}

static float *measure(const OvScene *scene, GError **error)
{
    g_autoptr(GArray) ranked = ov_rank_frames(scene, NULL, NULL, error);

    if (!ranked)
        return NULL;
    const OvRankedFrame *order = (const OvRankedFrame *)(const void *)ranked->data;
    float *novelty = g_new(float, scene->n_frames);

    for (size_t f = 0; f < scene->n_frames; f++)
        novelty[f] = 1;
    for (guint rank = OV_FEWEST_FRAMES; rank < ranked->len; rank++)
        novelty[order[rank].frame] = order[rank].novelty;
    return novelty;
}

float *ov_frame_novelty(OvCache *cache, const OvScene *scene, GError **error)
{
    g_autofree char *digest = digest_of(scene, error);

    if (!digest)
        return NULL;
    g_autofree char *entry = ov_cache_entry(cache, digest);
    g_autofree float *novelty = ov_cache_read_floats(cache, entry, KIND, scene->n_frames);

    return novelty || ((novelty = measure(scene, error)) &&
                       ov_cache_write_floats(entry, KIND, novelty, scene->n_frames, error))
               ? g_steal_pointer(&novelty)
               : NULL;
}
