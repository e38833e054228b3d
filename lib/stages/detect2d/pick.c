#include "stages/detect2d/pick.h"

#include "geom/nms.h"
#include "geom/outline.h"

/* A class with less than this share against its distractors is not worth a detection. */
static const float LEAST_SHARE = 0.001F;
/* A patch whose box overlaps a region's by more shows the same thing. */
static const double SAME_BOX_IOU = 0.5;

void ov_picked_clear(OvPicked *picked)
{
    g_free(picked->frame.detections);
    g_free(picked->sources);
    g_free(picked->scores);
    g_free(picked->vectors);
    g_strfreev(picked->masks);
}

static gboolean is_suppressed(const OvDetection *candidate, const OvFrameDetections *kept, double max_iou)
{
    for (const OvDetection *other = kept->detections; other < kept->detections + kept->n; other++)
        if (other->label == candidate->label && ov_rectangle_iou(other->box, candidate->box) > max_iou)
            return TRUE;
    return FALSE;
}

OvPicked ov_pick_by_patch(const OvRegions *patches, float *scores, size_t classes, OvLimits limits,
                          const OvFrame *frame)
{
    const size_t n = (size_t)patches->n;
    g_autofree int32_t *labels = g_new(int32_t, n), *order = g_new(int32_t, n);
    g_autofree float *best = g_new(float, n);
    OvPicked picked = {{frame->name, 0, g_new(OvDetection, n)}, g_new(int32_t, n), .scores = scores};
    OvFrameDetections *kept = &picked.frame;

    for (size_t i = 0; i < n; i++) {
        labels[i] = ov_best_class(scores + i * classes, classes);
        best[i] = scores[i * classes + (size_t)labels[i]];
    }
    ov_rank_scores(best, n, order);
    for (size_t rank = 0; rank < n && kept->n < limits.most && best[order[rank]] > limits.min_score; rank++) {
        const size_t i = (size_t)order[rank];
        OvDetection next = {.label = labels[i], .score = best[i], .class_scores = scores + i * classes};

        if (ov_region_pixels(next.box, &patches->regions[i], frame->color.width, frame->color.height) &&
            !is_suppressed(&next, kept, limits.nms_iou)) {
            picked.sources[kept->n] = (int32_t)i;
            kept->detections[kept->n++] = next;
        }
    }
    return picked;
}

static gboolean lies_on_region(const float box[4], const OvFrameDetections *regions)
{
    for (size_t r = 0; r < regions->n; r++)
        if (ov_rectangle_iou(regions->detections[r].box, box) > SAME_BOX_IOU)
            return TRUE;
    return FALSE;
}

/* Appends a copy of `shape` for each class that the patch scores enough for. */
static void add_classes(GArray *candidates, GArray *sources, OvDetection shape, int32_t patch,
                        const float *scores, size_t classes, double min_score)
{
    shape.class_scores = shape.vector = NULL;
    for (shape.label = 0; (size_t)shape.label < classes; shape.label++) {
        shape.score = scores[(size_t)patch * classes + (size_t)shape.label];
        if (shape.score > min_score) {
            g_array_append_val(candidates, shape);
            g_array_append_val(sources, patch);
        }
    }
}

/* Non-maximum suppression within classes, going down score * share. */
static OvPicked keep_best(const OvDetection *candidates, const int32_t *sources, size_t n, OvLimits limits,
                          const OvFrame *frame)
{
    g_autofree float *worth = g_new(float, n);
    g_autofree int32_t *order = g_new(int32_t, n);
    OvPicked picked = {{frame->name, 0, g_new(OvDetection, n)}, .sources = g_new(int32_t, n)};
    OvFrameDetections *kept = &picked.frame;

    for (size_t i = 0; i < n; i++) {
        const float share = ov_score_share(candidates[i].score, candidates[i].distractor_score);

        worth[i] = share < LEAST_SHARE ? 0 : candidates[i].score * share;
    }
    ov_rank_scores(worth, n, order);
    for (size_t rank = 0; rank < n && kept->n < limits.most && worth[order[rank]] > 0; rank++) {
        if (!is_suppressed(&candidates[order[rank]], kept, limits.nms_iou)) {
            picked.sources[kept->n] = sources[order[rank]];
            kept->detections[kept->n++] = candidates[order[rank]];
        }
    }
    return picked;
}

OvPicked ov_pick_by_region(const OvRegions *patches, const OvPicked *regions, OvImageEncoder *encoder,
                           const OvFixedNames *fixed_names, OvLimits limits, const OvFrame *frame)
{
    const size_t classes = encoder->classes->n;
    g_autofree float *scores = ov_image_encoder_scores(encoder, patches);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(OvDetection));
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(int32_t));

    for (size_t r = 0; r < regions->frame.n; r++)
        add_classes(candidates, sources, regions->frame.detections[r], regions->sources[r], scores, classes,
                    limits.min_score);
    for (int32_t patch = 0; patch < patches->n; patch++) {
        const float *own = scores + (size_t)patch * classes;
        OvDetection shape = {0};

        if (own[ov_best_class(own, classes)] > limits.min_score &&
            ov_region_pixels(shape.box, &patches->regions[patch], frame->color.width, frame->color.height) &&
            !lies_on_region(shape.box, &regions->frame))
            add_classes(candidates, sources, shape, patch, scores, classes, limits.min_score);
    }
    OvDetection *all = (OvDetection *)(void *)candidates->data;
    const int32_t *their_patches = (const int32_t *)(void *)sources->data;

    ov_score_against_fixed_names(all, their_patches, candidates->len, fixed_names, patches);
    return keep_best(all, their_patches, candidates->len, limits, frame);
}
