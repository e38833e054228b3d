#include "detect2d/detect.h"

#include "base/log.h"
#include "detect2d/looker.h"
#include "detect2d/walk.h"
#include "geom/nms.h"
#include "geom/outline.h"
#include "store/detections.h"

typedef struct {
    const OvDetect2dOptions *options;
    OvLooker *looker;
    OvDetectionsWriter *writer;
    size_t found;
} Detecting;

/* A frame's detections, and the memory that they point into. */
typedef struct {
    OvFrameDetections frame;
    float *scores, *vectors;
} Found;

static void found_free(void *result)
{
    Found *found = result;

    g_free(found->frame.detections);
    g_free(found->scores);
    g_free(found->vectors);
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
 * it. */
static void pick(Found *found, const OvRegions *regions, size_t classes, const OvCamera *camera,
                 const OvDetect2dOptions *options)
{
    const size_t n = (size_t)regions->n;
    g_autofree int32_t *labels = g_new(int32_t, n), *order = g_new(int32_t, n);
    g_autofree float *best = g_new(float, n);
    OvFrameDetections *kept = &found->frame;

    for (size_t i = 0; i < n; i++) {
        labels[i] = ov_best_class(found->scores + i * classes, classes);
        best[i] = found->scores[i * classes + (size_t)labels[i]];
    }
    ov_rank_scores(best, n, order);
    for (size_t rank = 0; rank < n && kept->n < (size_t)options->max_detections; rank++) {
        const size_t i = (size_t)order[rank];
        OvDetection next = {
            .label = labels[i], .score = best[i], .class_scores = found->scores + i * classes};

        if (next.score <= options->min_score)
            break;
        if (!ov_region_pixels(next.box, &regions->regions[i], camera->width, camera->height) ||
            is_suppressed(&next, kept, options->nms_iou))
            continue;
        ov_keep_best_scores(found->scores + i * classes, classes, (size_t)options->class_scores);
        if (found->vectors) {
            float *vector = found->vectors + kept->n * (size_t)regions->width;

            ov_region_get_vector(vector, regions, (int)i);
            next.vector = vector;
        }
        kept->detections[kept->n++] = next;
    }
}

static void *detect_in_frame(const OvScene *scene, size_t frame, void *context, GError **error)
{
    const Detecting *detecting = context;
    OvLooker *looker = detecting->looker;
    g_autoptr(OvRegions) regions = ov_look_at_frame(looker, scene, frame, error);

    if (!regions)
        return NULL;

    Found *found = g_new0(Found, 1);

    found->frame.frame = scene->frames[frame].name;
    found->frame.detections = g_new(OvDetection, (size_t)regions->n);
    found->scores = ov_looker_scores(looker, regions);
    if (detecting->options->vectors)
        found->vectors = g_new(float, (size_t)regions->n *(size_t)regions->width);
    pick(found, regions, looker->classes->n, &scene->frames[frame].color, detecting->options);
    return found;
}

static gboolean write_frame(const OvScene *scene, size_t frame, void *result, void *context, GError **error)
{
    Detecting *detecting = context;
    const Found *found = result;

    (void)frame;
    detecting->found += found->frame.n;
    return ov_detections_add_frame(detecting->writer, scene->name, &found->frame, error);
}

gboolean ov_detect2d(const char *out, const char *scenes_path, const OvDetect2dOptions *options,
                     GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvLooker) looker = NULL;
    size_t frames;

    if (!scenes || !ov_count_frames(&frames, scenes, options->shard, options->partial, error) ||
        !(looker = ov_looker_new(options, error)))
        return FALSE;
    if (looker->checkpoint->family == OV_CLIP)
        return ov_fail(error, "%s: CLIP finds no boxes; it only names 3D proposals, with --name",
                       looker->checkpoint->name);

    const OvDetectionsInfo info = {.protocol = *ov_scenes_protocol(scenes),
                                   .classes = looker->classes,
                                   .detector = looker->checkpoint->name,
                                   .class_scores = TRUE,
                                   .vector_width =
                                       options->vectors ? (size_t)looker->checkpoint->joint_width : 0};
    g_autoptr(OvDetectionsWriter) writer = ov_detections_create(out, &info, error);
    Detecting detecting = {.options = options, .looker = looker, .writer = writer};
    const OvFrameJob job = {detect_in_frame, write_frame, found_free, &detecting};

    if (!writer || !ov_walk_frames(&job, scenes, options->shard, frames, error) ||
        !ov_detections_commit(writer, error))
        return FALSE;
    ov_looker_report(looker);
    ov_note("%zu detections in %zu frames", detecting.found, frames);
    return TRUE;
}
