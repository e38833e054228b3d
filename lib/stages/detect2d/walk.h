/* Work on the frames with colour of a shard's scenes, on all threads, with results in order. */
#pragma once

#include "base/tool.h"
#include "store/scenes.h"

typedef struct {
    /* As in OvJob. */
    void *(*work)(const OvScene *scene, size_t frame, void *context, GError **error);
    gboolean (*emit)(const OvScene *scene, size_t frame, void *result, void *context, GError **error);
    GDestroyNotify free_result;
    void *context;
    /* Optional, one thread at a time: what the scene's frames get in place of `context`. */
    void *(*open_scene)(const OvScene *scene, void *context, GError **error);
    GDestroyNotify close_scene;
    gboolean colourless_too; /* also visit the frames without colour */
} OvFrameJob;

/* How many frames the walk will visit. None is an error, unless the scenes are a shard or `partial`. */
OV_CHECKED gboolean ov_count_frames(size_t *count, OvScenes *scenes, OvShard shard, gboolean partial,
                                    GError **error);

OV_CHECKED gboolean ov_walk_frames(const OvFrameJob *job, OvScenes *scenes, OvShard shard, size_t count,
                                   GError **error);
