#include "stages/detect2d/detect.h"

#include "base/log.h"
#include "base/output.h"
#include "geom/nms.h"
#include "geom/outline.h"
#include "models/detector/things.h"
#include "models/pretrained/text.h"
#include "stages/detect2d/encoder.h"
#include "stages/detect2d/walk.h"
#include "store/detections.h"

#include <math.h>

/* OWL-ViT does not say what is an object, but most objects answer to one of these. */
static char *const THING_PROMPTS[] = {
    "object",    "thing",       "furniture", "piece of furniture", "appliance",     "fixture", "decoration",
    "container", "electronics", "textile",   "household item",     "personal item", NULL};
/* Such a prompt's logit is about this much lower than that of the object's own name. */
static const float THING_LIFT = 2;
static const double THING_SCORE_MIN = 0.13, THING_NMS_IOU = 0.5;

enum { THING_KINDS = G_N_ELEMENTS(THING_PROMPTS) - 1, THINGS_MAX = 20 };

/* One of the tool's outputs: the named detections, or the things. */
typedef struct {
    OvDetectionsInfo info;
    double min_score, nms_iou;
    size_t most;         /* in a frame */
    size_t class_scores; /* how many of a detection's are kept */
    void (*get_vector)(float *vector, const OvRegions *regions, int index);
    OvDetectionsWriter *writer;
    size_t found;
} Output;

typedef struct {
    OvImageEncoder *encoder;
    Output named, things;
    OvNames *thing_class;
    float *thing_texts; /* (THING_KINDS, joint_width); NULL if no things are wanted */
} Detecting;

/* A frame's detections, and the memory that they point into. */
typedef struct {
    OvFrameDetections frame;
    float *scores, *vectors;
} Picked;

typedef struct {
    Picked named, things;
} Found;

static void detecting_clear(Detecting *detecting)
{
    g_clear_pointer(&detecting->named.writer, ov_detections_writer_free);
    g_clear_pointer(&detecting->things.writer, ov_detections_writer_free);
    g_clear_pointer(&detecting->thing_class, ov_names_free);
    g_free(detecting->thing_texts);
    ov_image_encoder_free(detecting->encoder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Detecting, detecting_clear)

static void picked_clear(Picked *picked)
{
    g_free(picked->frame.detections);
    g_free(picked->scores);
    g_free(picked->vectors);
}

static void found_free(void *result)
{
    Found *found = result;

    picked_clear(&found->named);
    picked_clear(&found->things);
    g_free(found);
}

static gboolean is_suppressed(const OvDetection *candidate, const OvFrameDetections *kept, double max_iou)
{
    for (const OvDetection *other = kept->detections; other < kept->detections + kept->n; other++)
        if (other->label == candidate->label && ov_rectangle_iou(other->box, candidate->box) > max_iou)
            return TRUE;
    return FALSE;
}

/* Each region stands for its best class. Going down the scores, it stays unless a box of that class covers
 * it. Takes over `scores` (regions->n, classes). */
static Picked pick(const Output *output, const OvRegions *regions, float *scores, const OvFrame *frame)
{
    const size_t n = (size_t)regions->n, classes = output->info.classes->n, width = output->info.vector_width;
    g_autofree int32_t *labels = g_new(int32_t, n), *order = g_new(int32_t, n);
    g_autofree float *best = g_new(float, n);
    Picked picked = {
        {frame->name, 0, g_new(OvDetection, n)}, scores, g_new(float, MIN(n, output->most) * width)};
    OvFrameDetections *kept = &picked.frame;

    for (size_t i = 0; i < n; i++) {
        labels[i] = ov_best_class(scores + i * classes, classes);
        best[i] = scores[i * classes + (size_t)labels[i]];
    }
    ov_rank_scores(best, n, order);
    for (size_t rank = 0; rank < n && kept->n < output->most; rank++) {
        const size_t i = (size_t)order[rank];
        OvDetection next = {.label = labels[i], .score = best[i], .class_scores = scores + i * classes};

        if (next.score <= output->min_score)
            break;
        if (!ov_region_pixels(next.box, &regions->regions[i], frame->color.width, frame->color.height) ||
            is_suppressed(&next, kept, output->nms_iou))
            continue;
        if (output->info.class_scores)
            ov_keep_best_scores(scores + i * classes, classes, output->class_scores);
        if (width > 0) {
            float *vector = picked.vectors + kept->n * width;

            output->get_vector(vector, regions, (int)i);
            next.vector = vector;
        }
        kept->detections[kept->n++] = next;
    }
    return picked;
}

/* (regions->n) how likely each is to be an object. */
static float *thing_scores(const OvRegions *regions, const float *texts)
{
    g_autofree float *logits = ov_regions_logits(regions, texts, THING_KINDS);
    float *scores = g_new(float, (size_t)regions->n);

    for (size_t i = 0; i < (size_t)regions->n; i++) {
        const float *own = logits + i * THING_KINDS;

        scores[i] = 1 / (1 + expf(-own[ov_best_class(own, THING_KINDS)] - THING_LIFT));
    }
    return scores;
}

static void *detect_in_frame(const OvScene *scene, size_t index, void *context, GError **error)
{
    const Detecting *detecting = context;
    const OvFrame *frame = &scene->frames[index];
    g_autoptr(OvRegions) regions = ov_look_at_frame(detecting->encoder, scene, index, error);

    if (!regions)
        return NULL;

    Found *found = g_new0(Found, 1);

    found->named =
        pick(&detecting->named, regions, ov_image_encoder_scores(detecting->encoder, regions), frame);
    if (detecting->thing_texts)
        found->things =
            pick(&detecting->things, regions, thing_scores(regions, detecting->thing_texts), frame);
    return found;
}

static gboolean write_picked(Output *output, const char *scene, const Picked *picked, GError **error)
{
    output->found += picked->frame.n;
    return !output->writer || ov_detections_add_frame(output->writer, scene, &picked->frame, error);
}

static gboolean write_frame(const OvScene *scene, size_t frame G_GNUC_UNUSED, void *result, void *context,
                            GError **error)
{
    Detecting *detecting = context;
    const Found *found = result;

    return write_picked(&detecting->named, scene->name, &found->named, error) &&
           write_picked(&detecting->things, scene->name, &found->things, error);
}

static gboolean open_named(Detecting *detecting, const char *path, const OvProtocol *protocol,
                           const OvDetect2dOptions *options, GError **error)
{
    const OvCheckpoint *checkpoint = detecting->encoder->checkpoint;
    Output *named = &detecting->named;

    *named = (Output){.info = {.protocol = *protocol,
                               .classes = detecting->encoder->classes,
                               .detector = checkpoint->name,
                               .class_scores = TRUE,
                               .vector_width = options->vectors ? (size_t)checkpoint->joint_width : 0},
                      .min_score = options->min_score,
                      .nms_iou = options->nms_iou,
                      .most = (size_t)options->max_detections,
                      .class_scores = (size_t)options->class_scores,
                      .get_vector = ov_region_get_vector};
    return (named->writer = ov_detections_create(path, &named->info, error)) != NULL;
}

static gboolean open_things(Detecting *detecting, const char *path, const OvProtocol *protocol,
                            const OvDetect2dOptions *options, GError **error)
{
    const OvCheckpoint *checkpoint = detecting->encoder->checkpoint;
    const size_t width = (size_t)checkpoint->joint_width;
    g_autoptr(OvTextEncoder) encoder = ov_text_encoder_new(checkpoint, "cpu", options->template, error);
    g_autofree char *detector = g_strconcat(OV_THINGS_DETECTOR, checkpoint->identity, NULL);
    Output *things = &detecting->things;

    detecting->thing_class = ov_names_new();
    ov_names_add(detecting->thing_class, "object");
    detecting->thing_texts = g_new(float, THING_KINDS *width);
    *things = (Output){.info = {.protocol = *protocol,
                                .classes = detecting->thing_class,
                                .detector = g_intern_string(detector),
                                .vector_width = width + OV_THING_TAIL},
                       .min_score = THING_SCORE_MIN,
                       .nms_iou = THING_NMS_IOU,
                       .most = THINGS_MAX,
                       .get_vector = ov_thing_to_row};
    return encoder && ov_text_encode(detecting->thing_texts, encoder, THING_PROMPTS, error) &&
           (things->writer = ov_detections_create(path, &things->info, error));
}

/* The group starts only now, since the cache's entries must not wait for it. */
static gboolean commit(const Detecting *detecting, GError **error)
{
    g_autoptr(OvOutputGroup) both = ov_output_group_begin();

    return (!detecting->things.writer || ov_detections_commit(detecting->things.writer, error)) &&
           ov_detections_commit(detecting->named.writer, error) && ov_output_group_commit(both, error);
}

gboolean ov_detect2d(const char *out, const char *scenes_path, const OvDetect2dOptions *options,
                     GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_auto(Detecting) detecting = {0};
    const OvFrameJob job = {detect_in_frame, write_frame, found_free, &detecting};
    size_t frames;

    if (!scenes || !ov_count_frames(&frames, scenes, options->shard, options->partial, error) ||
        !(detecting.encoder = ov_image_encoder_new(options, error)))
        return FALSE;
    if (detecting.encoder->checkpoint->family == OV_CLIP)
        return ov_fail(error, "%s: CLIP finds no boxes; it only names 3D proposals, with --name",
                       detecting.encoder->checkpoint->name);

    const OvProtocol *protocol = ov_scenes_protocol(scenes);

    if (!open_named(&detecting, out, protocol, options, error) ||
        (options->regions && !open_things(&detecting, options->regions, protocol, options, error)) ||
        !ov_walk_frames(&job, scenes, options->shard, frames, error) || !commit(&detecting, error))
        return FALSE;
    ov_image_encoder_report(detecting.encoder);
    ov_note("%zu detections in %zu frames", detecting.named.found, frames);
    if (options->regions)
        ov_note("%zu regions look like objects", detecting.things.found);
    return TRUE;
}
