#include "stages/detect2d/walk.h"

#include "base/log.h"
#include "base/parallel.h"

/* Scenes are taken up in batches, so that memory stays flat and threads seldom wait for a last frame. */
#define BATCH_FRAMES 512

typedef struct {
    const OvScene *scene;
    size_t frame;
    void *context;
} Item;

typedef struct {
    const OvFrameJob *job;
    GArray *items;
    OvProgress *progress;
} Walk;

static gboolean count_in_scene(size_t *count, OvScenes *scenes, size_t index, GError **error)
{
    g_autoptr(OvScene) scene = ov_scenes_get(scenes, index, error);

    *count = 0;
    for (size_t frame = 0; scene && frame < scene->n_frames; frame++)
        *count += ov_scene_has_color(scene, frame) != 0;
    return scene != NULL;
}

gboolean ov_count_frames(size_t *count, OvScenes *scenes, OvShard shard, gboolean partial, GError **error)
{
    size_t first, end, blind = 0, frames = 0;

    *count = 0;
    ov_shard_range(&first, &end, shard, ov_scenes_names(scenes)->n);
    for (size_t index = first; index < end; index++) {
        if (!count_in_scene(&frames, scenes, index, error))
            return FALSE;
        *count += frames;
        blind += frames == 0;
    }
    if (!*count && !partial && shard.count <= 1)
        return ov_fail(error, "%s: expected frames with colour, found none", ov_scenes_path(scenes));
    if (blind)
        ov_note("skipping %zu scenes that have no frame with colour", blind);
    return TRUE;
}

static void *work_on_item(size_t index, void *context, GError **error)
{
    const Walk *walk = context;
    const Item *item = &g_array_index(walk->items, Item, index);

    return walk->job->work(item->scene, item->frame, item->context, error);
}

static gboolean emit_item(size_t index, void *result, void *context, GError **error)
{
    const Walk *walk = context;
    const Item *item = &g_array_index(walk->items, Item, index);

    ov_progress_add(walk->progress, ov_scene_has_color(item->scene, item->frame) != 0);
    return walk->job->emit(item->scene, item->frame, result, item->context, error);
}

gboolean ov_walk_frames(const OvFrameJob *job, OvScenes *scenes, OvShard shard, size_t count, GError **error)
{
    g_autoptr(OvProgress) progress = ov_progress_new("frames", count);
    size_t next, end;

    ov_shard_range(&next, &end, shard, ov_scenes_names(scenes)->n);
    while (next < end) {
        g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)ov_scene_free);
        g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func(job->close_scene);
        g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
        const OvJob on_items = {NULL, work_on_item, emit_item, job->free_result,
                                &(Walk){job, items, progress}};

        while (next < end && MAX(items->len, batch->len) < BATCH_FRAMES) {
            OvScene *scene = ov_scenes_get(scenes, next++, error);

            if (!scene)
                return FALSE;
            g_ptr_array_add(batch, scene);

            Item item = {scene, 0, job->context};

            if (job->open_scene) {
                if (!(item.context = job->open_scene(scene, job->context, error)))
                    return FALSE;
                g_ptr_array_add(opened, item.context);
            }
            for (; item.frame < scene->n_frames; item.frame++)
                if (job->colourless_too || ov_scene_has_color(scene, item.frame))
                    g_array_append_val(items, item);
        }
        if (!ov_parallel(&on_items, 0, items->len, error))
            return FALSE;
    }
    return TRUE;
}
