#include "stages/discover/lift/lift.h"

#include "base/parallel.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/complete.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/label.h"
#include "stages/discover/common/seen.h"
#include "stages/discover/lift/pixels.h"

#include <math.h>
#include <string.h>

/* A detection with these is right with the odds that its score alone gives. */
static const float ORDINARY_QUALITY = 0.9f;
static const float ORDINARY_ENERGY = 1.5f;
static const float ORDINARY_DISTANCE_M = 2.5f;
/* A poorer mask is no worse than none. */
static const float LEAST_QUALITY = 0.7f;

enum { MAX_NAMES = 4 };

typedef struct {
    int32_t label; /* in the vocabulary */
    float score;
    float competitor; /* the best score of another name, or 0 if that is unknown */
} Name;

typedef struct {
    const OvLift *lift;
    OvLiftCounts *counts;
    size_t first, stride;
    OvBoxes *lifted;
} Pass;

typedef struct {
    const OvLift *lift;
    OvLiftCounts *counts;
    const OvScene *scene;
    const OvSceneDetections *detections;
    const OvFloors *floors;
    GArray *labels;
} SceneLift;

/* The log-odds that a name has from the 2D detector alone. */
static float detector_log_odds(const OvLift *lift, Name name)
{
    return lift->calibration.slope * logf(MAX(name.score, FLT_MIN) / lift->calibration.even_score) +
           ov_tuned.score_share * logf(MAX(ov_score_share(name.score, name.competitor), FLT_MIN));
}

/* The built-in detector is seldom right about a small box, and overrates a large one unless it is furniture.
 */
static float area_log_odds(const OvEvidence *evidence, bool stands)
{
    const float log_area = logf(evidence->image_share / ov_tuned.small_box_share);

    return log_area < 0 ? 2 * log_area : stands ? 0 : -ov_tuned.score_large_box * log_area;
}

/* The energy says most where the label is the completed box and its class keeps to a size and a support, as
 * what stands on the floor does. Otherwise the mask's quality does. */
static float chance(const OvLift *lift, Name name, const OvDetection *detection, const OvEvidence *evidence,
                    float energy)
{
    const OvDetectionsInfo *file = ov_detections_info(lift->detections);
    const bool stands = lift->vocab->classes[name.label].rests == OV_RESTS_FLOOR &&
                        !(file->quality && lift->shape.seen_extent);
    float log_odds =
        detector_log_odds(lift, name) + (file->distractor_score ? area_log_odds(evidence, stands) : 0);

    if (stands)
        log_odds -= ov_tuned.score_standing_energy * (energy - ORDINARY_ENERGY) +
                    ov_tuned.score_distance * (ov_evidence_depth(evidence, 0.5f) - ORDINARY_DISTANCE_M);
    else
        log_odds -= ov_tuned.score_energy * (energy - ORDINARY_ENERGY);
    if (!stands && file->quality)
        log_odds += ov_tuned.score_quality * (CLAMP(detection->quality, LEAST_QUALITY, 1) - ORDINARY_QUALITY);
    return 1 / (1 + expf(-log_odds));
}

static bool is_wanted(const OvLift *lift, Name name)
{
    return name.label >= 0 && (!lift->least_score || name.score >= lift->least_score[name.label]);
}

/* The detection's own name, then its best runner-up names; returns how many of them are wanted. */
static size_t list_names(Name names[MAX_NAMES], const OvLift *lift, const OvDetection *detection)
{
    const size_t classes = ov_detections_info(lift->detections)->classes->n;
    const Name own = {detection->label < 0 ? -1 : lift->class_map[detection->label], detection->score,
                      detection->distractor_score};
    const size_t first_runner_up = is_wanted(lift, own);
    size_t count = first_runner_up;

    names[0] = own;
    for (size_t c = 0; lift->method == OV_LIFT_COMPLETE && detection->class_scores && c < classes; c++) {
        const Name other = {lift->class_map[c], MIN(detection->class_scores[c], own.score),
                            MAX(own.score, own.competitor)};

        if (!(other.score > 0) || detector_log_odds(lift, other) < logf(ov_tuned.runner_up_min_odds) ||
            !is_wanted(lift, other) || other.label == own.label ||
            (count == MAX_NAMES && other.score <= names[count - 1].score))
            continue;
        size_t k = count < MAX_NAMES ? count++ : count - 1;

        for (; k > first_runner_up && names[k - 1].score < other.score; k--)
            names[k] = names[k - 1];
        names[k] = other;
    }
    return count;
}

/* The amodal box, the box around what was seen of it, and the chance that the name is right. */
static void complete(OvLabel *label, const OvLift *lift, const OvView *view, const OvEvidence *evidence,
                     const OvDetection *detection, Name name)
{
    const OvProtocol *shape = &lift->shape;
    const OvFit fit = ov_complete(evidence, &lift->vocab->classes[label->label]);
    const OvBox whole = shape->axis_aligned ? ov_box_aligned(&fit.box) : fit.box;
    const float distance = ov_evidence_depth(evidence, 0.5f);

    for (int side = 0; side < OV_SIDES; side++)
        label->truncated |= evidence->truncated[side];
    label->score = chance(lift, name, detection, evidence, fit.energy);
    label->masked = evidence->masked || ov_detections_info(lift->detections)->quality;

    /* Other frames see some of what this one leaves to completion. Without masks, a scan allows for that by
     * not trimming. */
    const bool scan = label->frames_searched > 1;

    if (!ov_lift_seen(&label->seen, view, detection, evidence->masked ? NULL : &fit.box, shape->axis_aligned,
                      label->masked || !scan, distance))
        label->seen = whole;
    label->box = whole;
    if (shape->seen_extent) {
        const OvBox outer = ov_box_joined(&label->seen, &whole);

        label->box =
            ov_box_between(&label->seen, &outer, scan && label->masked ? ov_tuned.scan_amodal_share : 0);
    }
}

/* Adds a box for each of the detection's names; `label` holds what they share. */
static void lift_detection(GArray *labels, const SceneLift *job, const OvView *view,
                           const OvRoomLayout *layout, const OvDetection *detection, OvLabel label)
{
    const OvLift *lift = job->lift;
    const bool axis_aligned = lift->shape.axis_aligned;
    Name names[MAX_NAMES];
    const size_t count = list_names(names, lift, detection);
    OvEvidence evidence;

    if (count == 0) {
        job->counts->unnamed++;
        return;
    }
    if (!(lift->method == OV_LIFT_LITERAL   ? ov_lift_literal(&label.box, view, detection, axis_aligned)
          : lift->method == OV_LIFT_CLUSTER ? ov_lift_clustered(&label.box, view, detection, axis_aligned)
                                            : ov_evidence_gather(&evidence, view, layout, detection))) {
        job->counts->without_depth++;
        return;
    }
    memcpy(label.box2d, detection->box, sizeof label.box2d);
    for (size_t i = 0; i < count; i++) {
        label.label = names[i].label;
        label.score = label.score2d = names[i].score;
        if (lift->method == OV_LIFT_COMPLETE) {
            complete(&label, lift, view, &evidence, detection, names[i]);
        } else {
            label.seen = label.box;
            label.score = label.score2d *= ov_score_share(names[i].score, names[i].competitor);
        }
        if (ov_box_is_valid(&label.box) && isfinite(label.score))
            g_array_append_val(labels, label);
    }
}

static void lift_view(GArray *labels, const SceneLift *job, const OvView *view, int frame,
                      const OvFrameDetections *found)
{
    const OvLift *lift = job->lift;
    const OvRoomLayout layout =
        lift->method == OV_LIFT_COMPLETE ? ov_layout_of_view(view, job->floors) : (OvRoomLayout){0};

    for (size_t i = 0; i < found->n; i++)
        if (found->detections[i].score >= lift->min_score)
            lift_detection(labels, job, view, &layout, &found->detections[i],
                           (OvLabel){.frame = frame, .frames_searched = (int32_t)job->detections->n_frames});
}

/* Depth is the slow part to read, and a pass over only some names can leave most of it alone. */
static bool needs_depth(const OvLift *lift, const OvFrameDetections *found)
{
    Name names[MAX_NAMES];

    for (size_t i = 0; i < found->n; i++)
        if (!lift->least_score || list_names(names, lift, &found->detections[i]) > 0)
            return true;
    return false;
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
    if (needs_depth(job->lift, found)) {
        g_autoptr(OvView) view = ov_view_read(job->scene, (size_t)frame, error);

        if (!view)
            return NULL;
        lift_view(labels, job, view, frame, found);
    }
    job->counts->frames++;
    return g_steal_pointer(&labels);
}

static gboolean keep_frame(G_GNUC_UNUSED size_t item, void *result, void *context,
                           G_GNUC_UNUSED GError **error)
{
    const GArray *labels = result;

    g_array_append_vals(((SceneLift *)context)->labels, labels->data, labels->len);
    return TRUE;
}

static const char *scene_name(const Pass *pass, size_t item)
{
    return ov_scenes_names(pass->lift->scenes)->name[pass->first + item * pass->stride];
}

static bool is_listed(const Pass *pass, size_t item)
{
    const OvLift *lift = pass->lift;

    return ov_names_find(ov_detections_scenes(lift->detections), scene_name(pass, item)) >= 0 &&
           (!lift->only_scenes || ov_names_find(lift->only_scenes, scene_name(pass, item)) >= 0);
}

static void *lift_scene(size_t item, void *context, GError **error)
{
    const Pass *pass = context;
    const OvLift *lift = pass->lift;

    if (!is_listed(pass, item))
        return ov_labels_new();
    g_autoptr(OvSceneDetections) found = ov_detections_get(lift->detections, scene_name(pass, item), error);
    g_autoptr(OvScene) scene =
        found ? ov_scenes_get(lift->scenes, pass->first + item * pass->stride, error) : NULL;
    g_autoptr(GArray) labels = ov_labels_new();
    SceneLift job = {lift, pass->counts, scene, found, .labels = labels};
    const OvJob frames = {NULL, lift_frame, keep_frame, (GDestroyNotify)g_array_unref, &job};
    g_autoptr(OvFloors) floors = NULL;
    bool needs_floor = false;

    if (!scene)
        return NULL;
    for (size_t f = 0; f < found->n_frames && lift->method == OV_LIFT_COMPLETE && !needs_floor; f++)
        needs_floor = needs_depth(lift, &found->frames[f]);
    if (needs_floor) {
        ov_scene_keep_depth(scene);
        if (!(job.floors = floors = ov_scene_floors(scene, NULL, error)))
            return NULL;
    }
    return ov_parallel(&frames, 0, found->n_frames, error) ? g_steal_pointer(&labels) : NULL;
}

static gboolean keep_scene(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    const Pass *pass = context;

    if (is_listed(pass, item))
        ov_labels_append(pass->lifted, scene_name(pass, item), result, OV_COLUMNS_LIFTED);
    return TRUE;
}

OvBoxes *ov_lift_scenes(OvLiftCounts *counts, const OvLift *lift, size_t first, size_t end, size_t stride,
                        GError **error)
{
    g_autoptr(OvBoxes) lifted = ov_discover_classes_new_boxes(lift->vocab, &lift->shape);
    Pass pass = {lift, counts, first, stride, lifted};
    const OvJob job = {lift->least_score ? "learning" : "lifting", lift_scene, keep_scene,
                       (GDestroyNotify)g_array_unref, &pass};

    return ov_parallel(&job, 0, (end - first + stride - 1) / stride, error) ? g_steal_pointer(&lifted) : NULL;
}

gboolean ov_lift_each_detection(const OvLift *lift, OvVisitDetection visit, void *context, GError **error)
{
    const OvNames *scenes = ov_detections_scenes(lift->detections);

    for (size_t s = 0; s < scenes->n; s++) {
        g_autoptr(OvSceneDetections) found = ov_detections_get(lift->detections, scenes->name[s], error);

        if (!found)
            return FALSE;
        for (const OvFrameDetections *frame = found->frames; frame < found->frames + found->n_frames; frame++)
            for (const OvDetection *one = frame->detections; one < frame->detections + frame->n; one++)
                if (one->label >= 0 && lift->class_map[one->label] >= 0)
                    visit(one, lift->class_map[one->label], s, context);
    }
    return TRUE;
}
