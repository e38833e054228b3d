#include "discover/lift.h"

#include "base/log.h"
#include "base/parallel.h"
#include "discover/complete.h"
#include "discover/kinds.h"
#include "discover/label.h"
#include "discover/pixels.h"
#include "discover/room.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

typedef enum { COMPLETE, LITERAL, CLUSTER } Method;
static const char *const METHODS[] = {"default", "paper", "cluster", NULL};

/* The log-odds of being right rise with the log of the 2D score, and fall with doubt and with distance. */

static const float SCORE_SLOPE = 2;
static const float DOUBT_SLOPE = 0.8f;
static const float SLOPE_PER_M = 0.25f;
static const float ORDINARY_DOUBT = 1.5f;
static const float ORDINARY_DISTANCE_M = 2.5f;

/* A detection's runner-up names are tried too if they score this share of its own. Their scores are
 * discounted by that share once more, since the detector preferred another. */
static const float RIVAL_SHARE = 0.3f;

enum { MAX_NAMES = 4 };

typedef struct {
    int32_t label; /* in the vocabulary */
    float score;
} Name;

typedef struct {
    const OvLiftOptions *options;
    const char *detections_path;
    Method method;
    OvScenes *scenes;
    OvDetections *detections;
    const OvVocab *vocab;
    const int *class_map;
    OvBoxes *lifted;
    atomic_size_t frames, unnamed, without_depth;
} Lift;

typedef struct {
    Lift *lift;
    const OvScene *scene;
    const OvSceneDetections *detections;
    float floor_z;
    GArray *labels;
} SceneLift;

static float chance(const Lift *lift, float score2d, float doubt, float distance)
{
    const float log_odds = SCORE_SLOPE * logf(MAX(score2d, FLT_MIN) / (float)lift->options->even_score) -
                           DOUBT_SLOPE * (doubt - ORDINARY_DOUBT) -
                           SLOPE_PER_M * (distance - ORDINARY_DISTANCE_M);

    return 1 / (1 + expf(-log_odds));
}

/* The detection's own name, then its best rivals; returns how many of them the vocabulary has. */
static size_t list_names(Name names[MAX_NAMES], const Lift *lift, const OvDetection *detection)
{
    const size_t classes = ov_detections_info(lift->detections)->classes->n;
    const int own = detection->label < 0 ? -1 : lift->class_map[detection->label];
    const size_t first_rival = own >= 0;
    size_t count = first_rival;

    names[0] = (Name){own, detection->score};
    for (size_t c = 0;
         lift->method == COMPLETE && detection->class_scores && detection->score > 0 && c < classes; c++) {
        const float share = MIN(detection->class_scores[c] / detection->score, 1);
        const Name rival = {lift->class_map[c], share * share * detection->score};

        if (!(share >= RIVAL_SHARE) || rival.label < 0 || rival.label == own ||
            (count == MAX_NAMES && rival.score <= names[count - 1].score))
            continue;
        size_t k = count < MAX_NAMES ? count++ : count - 1;

        for (; k > first_rival && names[k - 1].score < rival.score; k--)
            names[k] = names[k - 1];
        names[k] = rival;
    }
    return count;
}

static void complete(OvLabel *label, const Lift *lift, const OvView *view, const OvEvidence *evidence,
                     const OvDetection *detection)
{
    const OvProtocol *shape = &lift->lifted->protocol;
    const OvFit fit = ov_complete(evidence, &lift->vocab->classes[label->label]);

    for (int side = 0; side < OV_SIDES; side++)
        label->truncated |= evidence->cut[side];
    label->score = chance(lift, label->score2d, fit.doubt, ov_evidence_depth(evidence, 0.5f));
    if (!shape->seen_extent || !ov_lift_seen(&label->box, view, detection, &fit.box, shape->axis_aligned))
        label->box = shape->axis_aligned ? ov_box_aligned(&fit.box) : fit.box;
}

/* Adds a box for each of the detection's names; `label` holds what they share. */
static void lift_detection(GArray *labels, Lift *lift, const OvView *view, const OvLayout *layout,
                           const OvDetection *detection, OvLabel label)
{
    const bool axis_aligned = lift->lifted->protocol.axis_aligned;
    Name names[MAX_NAMES];
    const size_t count = list_names(names, lift, detection);
    OvEvidence evidence;

    if (count == 0) {
        lift->unnamed++;
        return;
    }
    if (!(lift->method == LITERAL   ? ov_lift_literal(&label.box, view, detection, axis_aligned)
          : lift->method == CLUSTER ? ov_lift_clustered(&label.box, view, detection, axis_aligned)
                                    : ov_evidence_gather(&evidence, view, layout, detection))) {
        lift->without_depth++;
        return;
    }
    memcpy(label.box2d, detection->box, sizeof label.box2d);
    for (size_t i = 0; i < count; i++) {
        label.label = names[i].label;
        label.score = label.score2d = names[i].score;
        if (lift->method == COMPLETE)
            complete(&label, lift, view, &evidence, detection);
        if (ov_box_is_valid(&label.box) && isfinite(label.score))
            g_array_append_val(labels, label);
    }
}

static void lift_view(GArray *labels, const SceneLift *job, const OvView *view, int frame,
                      const OvFrameDetections *found)
{
    Lift *lift = job->lift;
    const OvLayout layout = lift->method == COMPLETE ? ov_layout_of_view(view, job->floor_z) : (OvLayout){0};

    for (size_t i = 0; i < found->n; i++)
        if (found->detections[i].score >= (float)lift->options->min_score)
            lift_detection(labels, lift, view, &layout, &found->detections[i], (OvLabel){.frame = frame});
}

static void *lift_frame(size_t item, void *context, GError **error)
{
    const SceneLift *job = context;
    const OvFrameDetections *found = &job->detections->frames[item];
    const int frame = ov_scene_find_frame(job->scene, found->frame);
    g_autoptr(GArray) labels = ov_labels_new();

    if (frame < 0) {
        ov_fail(error, "%s: scene %s: frame %s is not in %s; were the detections made from other scenes?",
                job->lift->detections_path, job->scene->name, found->frame,
                ov_scenes_path(job->lift->scenes));
        return NULL;
    }
    if (found->n > 0) {
        g_autoptr(OvView) view = ov_view_read(job->scene, (size_t)frame, error);

        if (!view)
            return NULL;
        lift_view(labels, job, view, frame, found);
    }
    job->lift->frames++;
    return g_steal_pointer(&labels);
}

static gboolean keep_frame(G_GNUC_UNUSED size_t item, void *result, void *context,
                           G_GNUC_UNUSED GError **error)
{
    const GArray *labels = result;

    g_array_append_vals(((SceneLift *)context)->labels, labels->data, labels->len);
    return TRUE;
}

static void *lift_scene(size_t item, void *context, GError **error)
{
    Lift *lift = context;
    g_autoptr(OvScene) scene = ov_scenes_get(lift->scenes, item, error);
    g_autoptr(OvSceneDetections) found =
        scene ? ov_detections_get(lift->detections, scene->name, error) : NULL;
    g_autoptr(GArray) labels = ov_labels_new();
    SceneLift job = {lift, scene, found, NAN, labels};
    const OvJob frames = {NULL, lift_frame, keep_frame, (GDestroyNotify)g_array_unref, &job};

    if (!found)
        return NULL;
    if (lift->method == COMPLETE && found->n_frames > 0 && !ov_scene_floor(&job.floor_z, scene, error))
        return NULL;
    return ov_parallel(&frames, 0, found->n_frames, error) ? g_steal_pointer(&labels) : NULL;
}

/* A scene that the 2D detector never looked at is left out, so that it is not taken for an empty one. */
static gboolean keep_scene(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    Lift *lift = context;
    const char *name = ov_scenes_names(lift->scenes)->name[item];

    if (ov_names_find(ov_detections_scenes(lift->detections), name) >= 0)
        ov_labels_append(lift->lifted, name, result, OV_COLUMNS_LIFTED);
    return TRUE;
}

static gboolean check_inputs(const Lift *lift, GError **error)
{
    const OvNames *scenes = ov_scenes_names(lift->scenes),
                  *looked_at = ov_detections_scenes(lift->detections);
    const OvDetectionsInfo *info = ov_detections_info(lift->detections);
    bool scene_shared = looked_at->n == 0 || lift->options->partial, class_shared = info->classes->n == 0;

    for (size_t s = 0; s < scenes->n; s++)
        scene_shared |= ov_names_find(looked_at, scenes->name[s]) >= 0;
    for (size_t c = 0; c < info->classes->n; c++)
        class_shared |= lift->class_map[c] >= 0;
    if (!ov_protocol_check(ov_scenes_protocol(lift->scenes), ov_scenes_path(lift->scenes), &info->protocol,
                           lift->detections_path, error))
        return FALSE;
    if (!scene_shared)
        return ov_fail(error, "%s: none of its scenes, such as %s, is in %s", lift->detections_path,
                       looked_at->name[0], ov_scenes_path(lift->scenes));
    if (!class_shared)
        return ov_fail(error, "%s: none of its classes, such as %s, is in %s", lift->detections_path,
                       info->classes->name[0], lift->options->vocab);
    return TRUE;
}

static gboolean lift_scenes(Lift *lift, GError **error)
{
    const OvJob job = {"lifting", lift_scene, keep_scene, (GDestroyNotify)g_array_unref, lift};
    size_t first, end;

    ov_shard_range(&first, &end, lift->options->shard, ov_scenes_names(lift->scenes)->n);
    if (!check_inputs(lift, error) || !ov_parallel(&job, first, end, error))
        return FALSE;
    if (lift->lifted->scenes->n < end - first)
        ov_note("skipped %zu scenes in which no frame was looked at", end - first - lift->lifted->scenes->n);
    if (lift->unnamed > 0)
        ov_note("skipped %zu detections whose class is not in the vocabulary", (size_t)lift->unnamed);
    if (lift->without_depth > 0)
        ov_note("skipped %zu detections with too little depth", (size_t)lift->without_depth);
    ov_note("%zu boxes from %zu frames of %zu scenes", lift->lifted->n, (size_t)lift->frames,
            lift->lifted->scenes->n);
    return TRUE;
}

gboolean ov_lift_files(const char *output, const char *scenes_path, const char *detections_path,
                       const OvLiftOptions *options, GError **error)
{
    int method = COMPLETE;
    OvProtocol protocol = {0};

    if ((options->method && !ov_option_choice(&method, "--method", options->method, METHODS, error)) ||
        !ov_shape_apply(&protocol, &options->shape, error) ||
        !ov_option_range("--min-score", options->min_score, 0, 1, error) ||
        !ov_option_range("--even-score", options->even_score, 0.001, 1, error))
        return FALSE;

    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvDetections) detections = scenes ? ov_detections_open(detections_path, error) : NULL;

    if (!detections)
        return FALSE;
    const OvNames *found = ov_detections_info(detections)->classes;
    g_autoptr(OvVocab) vocab =
        ov_kinds_read(options->vocab, found, detections_path, options->no_sizes, error);

    protocol = *ov_scenes_protocol(scenes);
    if (!vocab || !ov_shape_apply(&protocol, &options->shape, error))
        return FALSE;

    g_autofree int *class_map = ov_kinds_map(vocab, found);
    g_autoptr(OvBoxes) lifted = ov_kinds_new_boxes(vocab, &protocol);
    Lift lift = {.options = options,
                 .detections_path = detections_path,
                 .method = (Method)method,
                 .scenes = scenes,
                 .detections = detections,
                 .vocab = vocab,
                 .class_map = class_map,
                 .lifted = lifted};

    return lift_scenes(&lift, error) && ov_boxes_write(lifted, output, error);
}
