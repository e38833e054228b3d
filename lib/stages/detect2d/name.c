#include "stages/detect2d/name.h"

#include "base/log.h"
#include "geom/outline.h"
#include "stages/detect2d/encoder.h"
#include "stages/detect2d/walk.h"
#include "store/boxes.h"

#include <math.h>
#include <string.h>

#define SAMPLES_ACROSS 160
#define MARGIN_M 0.03F
#define MIN_SAMPLES 4
#define MIN_SIDE_PIXELS 4
/* Of a box's outline, the share that its own points must fill; with less, something else hides it. */
#define MIN_VISIBLE 0.1F
#define MIN_REGION_IOU 0.3F

typedef struct {
    OvImageEncoder *encoder;
    const OvBoxes *proposals;
    /* For each proposal, its views' weights and (classes) weighted scores, summed. */
    float *weights, *sums;
    OvNames *seen_scenes;
} Naming;

/* One proposal in one frame. */
typedef struct {
    size_t row;
    float bounds[4];
    float weight;  /* how much of the frame its points fill */
    float *scores; /* (classes) */
} Sighting;

static void sighting_clear(void *sighting)
{
    g_free(((Sighting *)sighting)->scores);
}

static gboolean is_in_sight(Sighting *sighting, const OvBox *box, const OvFrame *frame,
                            const OvPoints *points, int stride)
{
    const OvRigid color_from_world = ov_frame_color_from_world(frame);
    float *bounds = sighting->bounds;

    if (!ov_box_image_bounds(bounds, box, &color_from_world, &frame->color))
        return FALSE;

    const float width = bounds[2] - bounds[0], height = bounds[3] - bounds[1];
    const size_t samples = ov_box_count_points(box, (const float *)points->xyz, points->n, MARGIN_M);

    /* Both as areas on the plane at a depth of 1, since the two cameras may differ. */
    sighting->weight = (float)samples * (float)(stride * stride) / (frame->depth.fx * frame->depth.fy);
    return samples >= MIN_SAMPLES && MIN(width, height) >= MIN_SIDE_PIXELS &&
           sighting->weight >= MIN_VISIBLE * width * height / (frame->color.fx * frame->color.fy);
}

static gboolean find_sightings(GArray *sightings, const OvBoxes *proposals, const OvScene *scene,
                               size_t index, GError **error)
{
    const OvFrame *frame = &scene->frames[index];
    const int stride = MAX(frame->depth.width / SAMPLES_ACROSS, 1);
    g_autofree float *depth = ov_scene_depth(scene, index, error);
    size_t first, end;

    if (!depth)
        return FALSE;

    g_autoptr(OvPoints) points = ov_frame_points(frame, depth, NULL, stride);

    ov_boxes_find_scene(&first, &end, proposals, scene->name);
    for (Sighting sighting = {.row = first}; sighting.row < end; sighting.row++)
        if (is_in_sight(&sighting, &proposals->box[sighting.row], frame, points, stride))
            g_array_append_val(sightings, sighting);
    return TRUE;
}

/* For each class, the best of the regions' scores, each lowered by how far its box is from the outline. */
static gboolean score_by_regions(GArray *sightings, OvImageEncoder *encoder, const OvScene *scene,
                                 size_t frame, GError **error)
{
    const OvCamera *camera = &scene->frames[frame].color;
    const size_t classes = encoder->classes->n;
    g_autoptr(OvFrameImage) image = ov_frame_image_new(scene, frame, error);
    g_autoptr(OvRegions) regions = image ? ov_encode_frame(encoder, image, error) : NULL;
    g_autofree float *scores = regions ? ov_image_encoder_scores(encoder, regions) : NULL;

    for (guint s = 0; regions && s < sightings->len; s++) {
        Sighting *sighting = &g_array_index(sightings, Sighting, s);

        sighting->scores = g_new0(float, classes);
        for (size_t i = 0; i < (size_t)regions->n; i++) {
            float box[4];
            const float iou = ov_region_pixels(box, &regions->regions[i], camera->width, camera->height)
                                  ? ov_rectangle_iou(box, sighting->bounds)
                                  : 0;

            for (size_t k = 0; iou >= MIN_REGION_IOU && k < classes; k++)
                sighting->scores[k] = MAX(sighting->scores[k], iou * scores[i * classes + k]);
        }
    }
    return regions != NULL;
}

/* The pixels that `bounds` touches. */
static OvImage *crop(const OvImage *image, const float bounds[4])
{
    const int left = (int)bounds[0], top = (int)bounds[1];
    OvImage *part = ov_image_new(MIN((int)ceilf(bounds[2]), image->width) - left,
                                 MIN((int)ceilf(bounds[3]), image->height) - top);

    for (int y = 0; y < part->height; y++)
        memcpy(part->rgb + 3 * (size_t)(y * part->width),
               image->rgb + 3 * (size_t)((top + y) * image->width + left), 3 * (size_t)part->width);
    return part;
}

static gboolean score_by_crops(GArray *sightings, OvImageEncoder *encoder, const OvScene *scene, size_t frame,
                               GError **error)
{
    g_autoptr(OvImage) image = ov_scene_image(scene, frame, error);

    for (guint s = 0; image && s < sightings->len; s++) {
        Sighting *sighting = &g_array_index(sightings, Sighting, s);
        g_autoptr(OvImage) part = crop(image, sighting->bounds);
        g_autoptr(OvRegions) whole = ov_encode_image(encoder, part, error);

        if (!whole)
            return FALSE;
        sighting->scores = ov_image_encoder_scores(encoder, whole);
    }
    return image != NULL;
}

static void *look_for_proposals(const OvScene *scene, size_t frame, void *context, GError **error)
{
    const Naming *naming = context;
    OvImageEncoder *encoder = naming->encoder;
    g_autoptr(GArray) sightings = g_array_new(FALSE, FALSE, sizeof(Sighting));

    g_array_set_clear_func(sightings, sighting_clear);
    if (!find_sightings(sightings, naming->proposals, scene, frame, error))
        return NULL;
    if (sightings->len && !(encoder->checkpoint->family == OV_CLIP ? score_by_crops : score_by_regions)(
                              sightings, encoder, scene, frame, error))
        return NULL;
    return g_steal_pointer(&sightings);
}

static gboolean add_votes(const OvScene *scene, size_t frame, void *result, void *context, GError **error)
{
    Naming *naming = context;
    const GArray *sightings = result;
    const size_t classes = naming->encoder->classes->n;

    (void)frame;
    (void)error;
    ov_names_add(naming->seen_scenes, scene->name);
    for (guint s = 0; s < sightings->len; s++) {
        const Sighting *sighting = &g_array_index(sightings, Sighting, s);

        naming->weights[sighting->row] += sighting->weight;
        for (size_t k = 0; k < classes; k++)
            naming->sums[sighting->row * classes + k] += sighting->weight * sighting->scores[k];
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

static gboolean check_pair(OvScenes *scenes, const OvBoxes *proposals, const char *path, gboolean partial,
                           GError **error)
{
    if (!ov_protocol_check(ov_scenes_protocol(scenes), ov_scenes_path(scenes), &proposals->protocol, path,
                           error))
        return FALSE;
    return partial || ov_check_scenes_shared(proposals->scenes, path, ov_scenes_names(scenes),
                                             ov_scenes_path(scenes), error);
}

gboolean ov_name_proposals(const char *out, const char *scenes_path, const char *proposals_path,
                           const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvBoxes) proposals =
        scenes ? ov_boxes_read_for(proposals_path, ov_scenes_names(scenes), error) : NULL;
    g_autoptr(OvImageEncoder) encoder = NULL;
    size_t frames;

    if (!proposals || !check_pair(scenes, proposals, proposals_path, options->partial, error) ||
        !ov_count_frames(&frames, scenes, options->shard, options->partial, error) ||
        !(encoder = ov_image_encoder_new(options, error)))
        return FALSE;

    g_autofree float *weights = g_new0(float, proposals->n);
    g_autofree float *sums = g_new0(float, proposals->n * encoder->classes->n);
    g_autoptr(OvNames) seen_scenes = ov_names_new();
    Naming naming = {encoder, proposals, weights, sums, seen_scenes};
    const OvFrameJob job = {look_for_proposals, add_votes, (GDestroyNotify)g_array_unref, &naming};

    return ov_walk_frames(&job, scenes, options->shard, frames, error) &&
           write_named(out, &naming, ov_scenes_protocol(scenes), error);
}
