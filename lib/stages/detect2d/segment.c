#include "stages/detect2d/segment.h"

#include "base/log.h"
#include "stages/detect2d/segmenter.h"
#include "stages/detect2d/walk.h"

typedef struct {
    OvScenes *scenes;
    OvDetections *input;
    const char *input_path;
    OvDevicePool *pool;
    OvSegmenter *segmenter;
    OvDetectionsWriter *writer;
    size_t segmented;
} Segmenting;

typedef struct {
    Segmenting *run;
    OvSceneDetections *detections;
    OvFrameDetections **of_frame; /* (the scene's frames); NULL where the file lists none */
} Scene;

static void segmenting_clear(Segmenting *s)
{
    ov_detections_writer_free(s->writer);
    ov_segmenter_free(s->segmenter);
    ov_device_pool_free(s->pool);
    ov_detections_free(s->input);
    ov_scenes_free(s->scenes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Segmenting, segmenting_clear)

static void close_scene(Scene *scene)
{
    ov_scene_detections_free(scene->detections);
    g_free(scene->of_frame);
    g_free(scene);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, close_scene)

static void *open_scene(const OvScene *scene, void *context, GError **error)
{
    Segmenting *run = context;
    g_autoptr(Scene) opened = g_new(Scene, 1);

    *opened = (Scene){run, ov_detections_get(run->input, scene->name, error),
                      g_new0(OvFrameDetections *, scene->n_frames)};
    if (!opened->detections)
        return NULL;
    for (size_t i = 0; i < opened->detections->n_frames; i++) {
        OvFrameDetections *rows = &opened->detections->frames[i];
        const int frame = ov_scene_find_frame(scene, rows->frame);

        if (frame < 0 || opened->of_frame[frame]) {
            ov_fail(error, "%s: scene %s: expected frames of %s, once each, found '%s'", run->input_path,
                    scene->name, ov_scenes_path(run->scenes), rows->frame);
            return NULL;
        }
        opened->of_frame[frame] = rows;
    }
    return g_steal_pointer(&opened);
}

/* Changes the frame's rows, and returns the new masks' memory. */
static void *segment_frame(const OvScene *scene, size_t frame, void *context, GError **error)
{
    const Scene *opened = context;
    const OvFrameDetections *listed = opened->of_frame[frame];
    const size_t count = listed ? listed->n : 0;
    g_autofree OvDetection *bare = g_new(OvDetection, count);
    size_t n = 0;

    for (size_t i = 0; i < count; i++) {
        if (!listed->detections[i].mask.n_runs)
            bare[n++] = listed->detections[i];
        else if (!ov_detections_info(opened->run->input)->quality)
            listed->detections[i].quality = 1; /* a detector's own mask is trusted */
    }
    if (n == 0 || !ov_scene_has_color(scene, frame))
        return g_new0(char *, 1);

    g_autoptr(OvFrameImage) image = ov_frame_image_new(scene, frame, error);
    GStrv masks = image ? ov_segment_detections(opened->run->segmenter, image, bare, n, n, error) : NULL;

    for (size_t i = 0, next = 0; i < count; i++)
        if (!listed->detections[i].mask.n_runs)
            listed->detections[i] = bare[next++];
    return masks;
}

static gboolean write_frame(const OvScene *scene, size_t frame, void *masks, void *context, GError **error)
{
    const Scene *opened = context;

    opened->run->segmented += g_strv_length(masks);
    return !opened->of_frame[frame] ||
           ov_detections_add_frame(opened->run->writer, scene->name, opened->of_frame[frame], error);
}

gboolean ov_segment_file(const char *out, const char *scenes_path, const char *detections_path,
                         const OvDetect2dOptions *options, GError **error)
{
    g_auto(Segmenting) s = {.input_path = detections_path};
    const OvFrameJob job = {segment_frame,
                            write_frame,
                            (GDestroyNotify)g_strfreev,
                            &s,
                            open_scene,
                            (GDestroyNotify)close_scene,
                            .colourless_too = TRUE};
    size_t frames;

    if (!(s.scenes = ov_scenes_open(scenes_path, error)) ||
        !(s.input = ov_detections_open(detections_path, error)) ||
        !ov_protocol_check(&ov_detections_info(s.input)->protocol, detections_path,
                           ov_scenes_protocol(s.scenes), scenes_path, error) ||
        !(options->partial || ov_check_scenes_shared(ov_detections_scenes(s.input), detections_path,
                                                     ov_scenes_names(s.scenes), scenes_path, error)) ||
        !ov_count_frames(&frames, s.scenes, options->shard, options->partial, error) ||
        !(s.pool = ov_detect2d_pool(options, error)) ||
        !(s.segmenter = ov_segmenter_new(s.pool, options, error)))
        return FALSE;

    OvDetectionsInfo info = *ov_detections_info(s.input);

    info.quality = TRUE;
    if (!(s.writer = ov_detections_create(out, &info, error)) ||
        !ov_walk_frames(&job, s.scenes, options->shard, frames, error) ||
        !ov_detections_commit(s.writer, error))
        return FALSE;
    ov_segmenter_report(s.segmenter);
    ov_note("%zu boxes got masks", s.segmented);
    return TRUE;
}
