#include "stages/detect2d/name.h"

#include "base/log.h"
#include "geom/outline.h"
#include "stages/detect2d/classify.h"
#include "stages/detect2d/encoder.h"
#include "stages/detect2d/sightings.h"
#include "stages/detect2d/walk.h"

#include <string.h>

#define MIN_REGION_IOU 0.3F

typedef struct {
    OvImageEncoder *encoder;
    const OvBoxes *proposals;
    /* For each proposal, its views' weights and (classes) weighted scores, summed. */
    float *weights, *sums;
    OvNames *seen_scenes;
} Naming;

/* What one frame says of the proposals that it shows. */
typedef struct {
    GArray *sightings;
    float *scores; /* (sightings, classes) */
} Votes;

static void votes_free(Votes *votes)
{
    g_clear_pointer(&votes->sightings, g_array_unref);
    g_free(votes->scores);
    g_free(votes);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Votes, votes_free)

/* For each class, the best of the regions' scores, each lowered by how far its box is from the outline. */
static gboolean score_by_regions(Votes *votes, OvImageEncoder *encoder, const OvScene *scene, size_t frame,
                                 GError **error)
{
    const OvCamera *camera = &scene->frames[frame].color;
    const size_t classes = encoder->classes->n;
    g_autoptr(OvFrameImage) image = ov_frame_image_new(scene, frame, error);
    g_autoptr(OvRegions) regions = image ? ov_encode_frame(encoder, image, error) : NULL;
    g_autofree float *scores = regions ? ov_image_encoder_scores(encoder, regions) : NULL;

    for (guint s = 0; regions && s < votes->sightings->len; s++) {
        const OvSighting *sighting = &g_array_index(votes->sightings, OvSighting, s);
        float *best = votes->scores + s * classes;

        for (size_t i = 0; i < (size_t)regions->n; i++) {
            float box[4];
            const float iou = ov_region_pixels(box, &regions->regions[i], camera->width, camera->height)
                                  ? ov_rectangle_iou(box, sighting->bounds)
                                  : 0;

            for (size_t k = 0; iou >= MIN_REGION_IOU && k < classes; k++)
                best[k] = MAX(best[k], iou * scores[i * classes + k]);
        }
    }
    return regions != NULL;
}

static gboolean score_by_crops(Votes *votes, OvImageEncoder *encoder, const OvScene *scene, size_t frame,
                               GError **error)
{
    g_autoptr(OvImage) image = ov_scene_image(scene, frame, error);

    for (guint s = 0; image && s < votes->sightings->len; s++) {
        g_autoptr(OvImage) part = ov_crop(image, g_array_index(votes->sightings, OvSighting, s).bounds);
        g_autoptr(OvRegions) whole = ov_encode_image(encoder, part, error);

        if (!whole)
            return FALSE;

        g_autofree float *scores = ov_image_encoder_scores(encoder, whole);

        memcpy(votes->scores + s * encoder->classes->n, scores, encoder->classes->n * sizeof *scores);
    }
    return image != NULL;
}

static void *look_for_proposals(const OvScene *scene, size_t frame, void *context, GError **error)
{
    const Naming *naming = context;
    OvImageEncoder *encoder = naming->encoder;
    g_autoptr(Votes) votes = g_new0(Votes, 1);

    if (!(votes->sightings = ov_sight_proposals(naming->proposals, scene, frame, error)))
        return NULL;
    votes->scores = g_new0(float, votes->sightings->len * encoder->classes->n);
    if (votes->sightings->len &&
        !(encoder->checkpoint->family == OV_CLIP ? score_by_crops : score_by_regions)(votes, encoder, scene,
                                                                                      frame, error))
        return NULL;
    return g_steal_pointer(&votes);
}

static gboolean add_votes(const OvScene *scene, size_t frame, void *result, void *context, GError **error)
{
    Naming *naming = context;
    const Votes *votes = result;
    const size_t classes = naming->encoder->classes->n;

    (void)frame;
    (void)error;
    ov_names_add(naming->seen_scenes, scene->name);
    for (guint s = 0; s < votes->sightings->len; s++) {
        const OvSighting *sighting = &g_array_index(votes->sightings, OvSighting, s);

        naming->weights[sighting->row] += sighting->weight;
        for (size_t k = 0; k < classes; k++)
            naming->sums[sighting->row * classes + k] += sighting->weight * votes->scores[s * classes + k];
    }
    return TRUE;
}

static void add_named(OvBoxes *named, const Naming *naming, size_t row)
{
    const size_t classes = named->classes->n;
    const float *sums = naming->sums + row * classes, score3d = naming->proposals->score[row];
    const int32_t label = ov_best_class(sums, classes);

    if (sums[label] <= 0)
        return;

    const float score2d = sums[label] / naming->weights[row];
    const size_t added = ov_boxes_add(named, naming->proposals->box[row], label, score2d * score3d);
    float *scores = ov_boxes_column(named, OV_CLASS_SCORES, classes) + added * classes;

    ov_boxes_column(named, "score2d", 1)[added] = score2d;
    ov_boxes_column(named, "score3d", 1)[added] = score3d;
    for (size_t k = 0; k < classes; k++)
        scores[k] = sums[k] / naming->weights[row];
}

/* A scene without frames is left out: it is not known to be empty. */
static gboolean write_named(const char *out, const Naming *naming, const OvProtocol *protocol, GError **error)
{
    g_autoptr(OvBoxes) named = ov_boxes_new(protocol, naming->encoder->classes);
    size_t offered = 0, first, end;

    ov_boxes_add_column(named, "score2d", 1, FALSE);
    ov_boxes_add_column(named, "score3d", 1, FALSE);
    ov_boxes_add_column(named, OV_CLASS_SCORES, named->classes->n, FALSE);
    for (char **scene = naming->seen_scenes->name; *scene; scene++) {
        ov_boxes_add_scene(named, *scene);
        ov_boxes_find_scene(&first, &end, naming->proposals, *scene);
        offered += end - first;
        for (size_t row = first; row < end; row++)
            add_named(named, naming, row);
    }
    if (!ov_boxes_write(named, out, error))
        return FALSE;
    ov_image_encoder_report(naming->encoder);
    ov_note("named %zu of %zu proposals; no frame shows an object where the others are", named->n, offered);
    return TRUE;
}

gboolean ov_name_proposals(const char *out, const char *scenes_path, const char *proposals_path,
                           const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvBoxes) proposals = scenes ? ov_proposals_read(proposals_path, scenes, options, error) : NULL;
    g_autoptr(OvImageEncoder) encoder = NULL;
    size_t frames;

    if (proposals && proposals->encoder)
        return ov_classify_proposals(out, proposals, proposals_path, options, error);
    if (!proposals || !ov_count_frames(&frames, scenes, options->shard, options->partial, error) ||
        !(encoder = ov_image_encoder_new(options, error)))
        return FALSE;

    g_autofree float *weights = g_new0(float, proposals->n);
    g_autofree float *sums = g_new0(float, proposals->n * encoder->classes->n);
    g_autoptr(OvNames) seen_scenes = ov_names_new();
    Naming naming = {encoder, proposals, weights, sums, seen_scenes};
    const OvFrameJob job = {look_for_proposals, add_votes, (GDestroyNotify)votes_free, .context = &naming};

    return ov_walk_frames(&job, scenes, options->shard, frames, error) &&
           write_named(out, &naming, ov_scenes_protocol(scenes), error);
}
