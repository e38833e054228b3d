#include "stages/detect2d/detect.h"

#include "base/log.h"
#include "base/output.h"
#include "models/detector/things.h"
#include "stages/detect2d/frame_novelty.h"
#include "stages/detect2d/pick.h"
#include "stages/detect2d/segmenter.h"
#include "stages/detect2d/walk.h"

/* The regions. These limits are fixed, so that one entry of the cache has a frame's masks for every query. */
static const OvLimits REGION_LIMITS = {.min_score = 0.04, .nms_iou = 0.6, .most = 128};
/* Those of them that train3d learns from. */
static const OvLimits TRAINING_LIMITS = {.min_score = 0.13, .most = 20};

/* A frame that is less novel mostly repeats others. */
static const float REPEAT_NOVELTY = 0.5F;

typedef struct {
    OvDetectionsInfo info;
    OvLimits limits;
    OvDetectionsWriter *writer; /* NULL if this output is not wanted */
    size_t found, masked;
} Output;

typedef struct {
    const OvDetect2dOptions *options;
    OvImageEncoder *encoder;
    OvFixedNames *fixed_names;
    OvSegmenter *segmenter; /* NULL without masks */
    OvCache novelty_cache;
    OvNames *region_class;
    Output named, regions;
    size_t skipped; /* frames */
} Detecting;

typedef enum { WHOLE, REPEAT, SKIPPED } FrameRole;

typedef struct {
    Detecting *detecting;
    FrameRole roles[]; /* (the scene's frames) */
} Scene;

typedef struct {
    OvPicked named, regions;
} Found;

static void detecting_clear(Detecting *detecting)
{
    g_clear_pointer(&detecting->named.writer, ov_detections_writer_free);
    g_clear_pointer(&detecting->regions.writer, ov_detections_writer_free);
    g_clear_pointer(&detecting->region_class, ov_names_free);
    ov_cache_clear(&detecting->novelty_cache);
    ov_segmenter_free(detecting->segmenter);
    ov_fixed_names_free(detecting->fixed_names);
    ov_image_encoder_free(detecting->encoder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Detecting, detecting_clear)

static void found_free(Found *found)
{
    ov_picked_clear(&found->named);
    ov_picked_clear(&found->regions);
    g_free(found);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Found, found_free)

/* ---- Which frames to look at ---- */

static void *open_scene(const OvScene *scene, void *context, GError **error)
{
    Detecting *detecting = context;
    g_autofree Scene *opened = g_malloc0(sizeof *opened + scene->n_frames * sizeof *opened->roles);

    opened->detecting = detecting;
    if (!detecting->segmenter || scene->n_frames <= OV_FEWEST_FRAMES)
        return g_steal_pointer(&opened);

    g_autofree float *novelty = ov_frame_novelty(&detecting->novelty_cache, scene, error);

    if (!novelty)
        return NULL;
    for (size_t f = 0; f < scene->n_frames; f++)
        opened->roles[f] = novelty[f] < detecting->options->min_novelty ? SKIPPED
                           : novelty[f] < REPEAT_NOVELTY                ? REPEAT
                                                                        : WHOLE;
    return g_steal_pointer(&opened);
}

/* ---- One frame ---- */

static void add_vectors(OvPicked *picked, const OvRegions *patches, size_t width,
                        void (*get_vector)(float *vector, const OvRegions *regions, int index))
{
    picked->vectors = g_new(float, picked->frame.n *width);
    for (size_t i = 0; width > 0 && i < picked->frame.n; i++) {
        get_vector(picked->vectors + i * width, patches, picked->sources[i]);
        picked->frame.detections[i].vector = picked->vectors + i * width;
    }
}

static gboolean find_regions(OvPicked *regions, const Detecting *detecting, OvFrameImage *image,
                             const OvRegions *patches, FrameRole role, GError **error)
{
    float *objectness = ov_objectness(detecting->fixed_names, image, patches, error);

    if (!objectness)
        return FALSE;
    *regions = ov_pick_by_patch(patches, objectness, 1, REGION_LIMITS, &image->scene->frames[image->frame]);

    OvFrameDetections *kept = &regions->frame;
    const size_t all = kept->n;

    while (role == REPEAT && kept->n > 0 &&
           kept->detections[kept->n - 1].score < detecting->options->min_repeat_score)
        kept->n--;
    add_vectors(regions, patches, detecting->regions.info.vector_width, ov_thing_to_row);
    return !detecting->segmenter || (regions->masks = ov_segment_detections(
                                         detecting->segmenter, image, kept->detections, all, kept->n, error));
}

static OvPicked name_patches(const Detecting *detecting, const OvRegions *patches, const OvFrame *frame)
{
    const size_t classes = detecting->encoder->classes->n;
    OvPicked named = ov_pick_by_patch(patches, ov_image_encoder_scores(detecting->encoder, patches), classes,
                                      detecting->named.limits, frame);

    ov_score_against_fixed_names(named.frame.detections, named.sources, named.frame.n, detecting->fixed_names,
                                 patches);
    for (size_t i = 0; i < named.frame.n; i++)
        ov_keep_best_scores(named.scores + (size_t)named.sources[i] * classes, classes,
                            (size_t)detecting->options->class_scores);
    return named;
}

static OvPicked find_named(const Detecting *detecting, const OvRegions *patches, const OvPicked *regions,
                           const OvFrame *frame)
{
    OvPicked named = detecting->segmenter
                         ? ov_pick_by_region(patches, regions, detecting->encoder, detecting->fixed_names,
                                             detecting->named.limits, frame)
                         : name_patches(detecting, patches, frame);

    add_vectors(&named, patches, detecting->named.info.vector_width, ov_region_get_vector);
    return named;
}

static void *detect_in_frame(const OvScene *scene, size_t index, void *context, GError **error)
{
    const Scene *opened = context;
    const Detecting *detecting = opened->detecting;

    if (opened->roles[index] == SKIPPED)
        return g_new0(Found, 1);

    g_autoptr(OvFrameImage) image = ov_frame_image_new(scene, index, error);
    g_autoptr(OvRegions) patches = image ? ov_encode_frame(detecting->encoder, image, error) : NULL;
    g_autoptr(Found) found = g_new0(Found, 1);

    if (!patches || ((detecting->regions.writer || detecting->segmenter) &&
                     !find_regions(&found->regions, detecting, image, patches, opened->roles[index], error)))
        return NULL;
    if (detecting->named.writer)
        found->named = find_named(detecting, patches, &found->regions, &scene->frames[index]);
    return g_steal_pointer(&found);
}

/* ---- The outputs ---- */

/* The rows come best first, and those within the output's limits are written. */
static gboolean write_rows(Output *output, const char *scene, const OvFrameDetections *all, GError **error)
{
    OvFrameDetections rows = {all->frame, 0, all->detections};

    while (rows.n < MIN(all->n, output->limits.most) &&
           all->detections[rows.n].score > output->limits.min_score)
        output->masked += all->detections[rows.n++].mask.rle_length > 0;
    output->found += rows.n;
    return !output->writer || ov_detections_add_frame(output->writer, scene, &rows, error);
}

static gboolean write_frame(const OvScene *scene, size_t frame, void *result, void *context, GError **error)
{
    const Scene *opened = context;
    Detecting *detecting = opened->detecting;
    const Found *found = result;

    if (opened->roles[frame] == SKIPPED) {
        detecting->skipped++;
        return TRUE;
    }
    return write_rows(&detecting->named, scene->name, &found->named.frame, error) &&
           write_rows(&detecting->regions, scene->name, &found->regions.frame, error);
}

static OvLimits asked_limits(const OvDetect2dOptions *options)
{
    return (OvLimits){options->min_score, options->nms_iou, (size_t)options->max_detections};
}

static gboolean open_named(Detecting *detecting, const char *path, const OvProtocol *protocol,
                           const OvDetect2dOptions *options, GError **error)
{
    const OvCheckpoint *checkpoint = detecting->encoder->checkpoint;
    Output *named = &detecting->named;

    *named = (Output){.info = {.protocol = *protocol,
                               .classes = detecting->encoder->classes,
                               .detector = checkpoint->name,
                               .class_scores = !options->masks,
                               .vector_width = options->vectors ? (size_t)checkpoint->joint_width : 0,
                               .quality = options->masks,
                               .objectness = TRUE,
                               .distractor_score = TRUE},
                      .limits = asked_limits(options)};
    return (named->writer = ov_detections_create(path, &named->info, error)) != NULL;
}

static gboolean open_regions(Detecting *detecting, const char *path, const OvProtocol *protocol,
                             const OvDetect2dOptions *options, GError **error)
{
    const OvCheckpoint *checkpoint = detecting->encoder->checkpoint;
    const gboolean vectors = options->vectors || !options->unnamed;
    g_autofree char *detector = g_strconcat(OV_THINGS_DETECTOR, checkpoint->identity, NULL);
    Output *regions = &detecting->regions;

    detecting->region_class = ov_names_new();
    ov_names_add(detecting->region_class, "object");
    *regions =
        (Output){.info = {.protocol = *protocol,
                          .classes = detecting->region_class,
                          .detector = g_intern_string(detector),
                          .vector_width = vectors ? (size_t)checkpoint->joint_width + OV_THING_TAIL : 0,
                          .quality = options->masks},
                 .limits = options->unnamed ? asked_limits(options) : TRAINING_LIMITS};
    return (regions->writer = ov_detections_create(path, &regions->info, error)) != NULL;
}

static gboolean open_models(Detecting *detecting, const OvDetect2dOptions *options, GError **error)
{
    const OvImageEncoder *encoder = detecting->encoder = ov_image_encoder_new(options, error);

    if (encoder && encoder->checkpoint->family == OV_CLIP)
        return ov_fail(error, "%s: CLIP finds no boxes; it only names 3D proposals, with --name",
                       encoder->checkpoint->name);
    return encoder && (detecting->fixed_names = ov_fixed_names_new(encoder, options, error)) &&
           (!options->masks || ((detecting->segmenter = ov_segmenter_new(encoder->pool, options, error)) &&
                                ov_novelty_cache_open(&detecting->novelty_cache, options->cache, error)));
}

/* The group starts only now, since the cache's entries must not wait for it. */
static gboolean commit(const Detecting *detecting, GError **error)
{
    g_autoptr(OvOutputGroup) both = ov_output_group_begin();

    return (!detecting->regions.writer || ov_detections_commit(detecting->regions.writer, error)) &&
           (!detecting->named.writer || ov_detections_commit(detecting->named.writer, error)) &&
           ov_output_group_commit(both, error);
}

static void report(const Detecting *detecting, size_t frames)
{
    if (detecting->skipped)
        ov_note("skipped %zu of %zu frames, whose surfaces others show (--min-novelty 0 looks at all)",
                detecting->skipped, frames);
    ov_image_encoder_report(detecting->encoder);
    if (detecting->segmenter)
        ov_segmenter_report(detecting->segmenter);
    ov_cache_report(&detecting->novelty_cache);
    if (detecting->named.writer)
        ov_note("%zu detections in %zu frames", detecting->named.found, frames - detecting->skipped);
    if (detecting->named.writer && detecting->segmenter)
        ov_note("%zu of them have masks", detecting->named.masked);
    if (detecting->regions.writer)
        ov_note("%zu regions look like objects", detecting->regions.found);
}

gboolean ov_detect2d(const char *out, const char *scenes_path, const OvDetect2dOptions *options,
                     GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_auto(Detecting) detecting = {.options = options};
    const OvFrameJob job = {detect_in_frame, write_frame, (GDestroyNotify)found_free,
                            &detecting,      open_scene,  .close_scene = g_free};
    const char *regions = options->unnamed ? out : options->regions;
    size_t frames;

    if (!scenes || !ov_count_frames(&frames, scenes, options->shard, options->partial, error) ||
        !open_models(&detecting, options, error))
        return FALSE;

    const OvProtocol *protocol = ov_scenes_protocol(scenes);

    if ((!options->unnamed && !open_named(&detecting, out, protocol, options, error)) ||
        (regions && !open_regions(&detecting, regions, protocol, options, error)) ||
        !ov_walk_frames(&job, scenes, options->shard, frames, error) || !commit(&detecting, error))
        return FALSE;
    report(&detecting, frames);
    return TRUE;
}
