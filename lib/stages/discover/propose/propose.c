#include "stages/discover/propose/propose.h"

#include "base/log.h"
#include "base/parallel.h"
#include "formats/cutr.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/propose/instances.h"
#include "stages/discover/propose/segment.h"
#include "store/boxes_place.h"
#include "store/frame_check.h"
#include "store/model.h"

#include <string.h>

/* How many of its points a proposal that scores 1 keeps. */
enum { FRAME_KEPT = 512, ROOM_KEPT = 4096 };

typedef struct {
    const OvProposeOptions *options;
    OvScenes *scenes;
    OvDetections *regions; /* or NULL */
    OvBoxes *given;        /* by a model or a file, or NULL */
    bool in_source;        /* they are in the user's own coordinates */
    OvBoxes *proposals;
} Propose;

/* `covered` is as for ov_segment(). */
static GArray *from_geometry(const Propose *propose, const OvScene *scene, const OvPoints *covered,
                             GError **error)
{
    g_autoptr(OvPoints) points = ov_surface_points(scene, error);
    g_autoptr(OvFloors) floors =
        points ? ov_scene_floors(scene, scene->n_stored_points ? points : NULL, error) : NULL;

    return floors ? ov_segment(points, floors, covered, &propose->proposals->protocol) : NULL;
}

/* The points of the proposals that are probably objects. */
static OvPoints *covered_points(const GArray *proposals)
{
    size_t count = 0;

    for (size_t i = 0; i < proposals->len; i++)
        count += ov_proposal_at(proposals, i)->n_points;
    OvPoints *points = ov_points_new(count, FALSE);

    points->n = 0;
    for (size_t i = 0; i < proposals->len; i++) {
        const OvProposal *proposal = ov_proposal_at(proposals, i);

        if (proposal->score >= ov_tuned.leftover_score) {
            memcpy(points->xyz + points->n, proposal->xyz, proposal->n_points * sizeof *points->xyz);
            points->n += proposal->n_points;
        }
    }
    return points;
}

static GArray *from_regions(const Propose *propose, const OvScene *scene, GError **error)
{
    g_autoptr(GArray) proposals = ov_instances_propose(scene, propose->regions, propose->options->regions,
                                                       &propose->proposals->protocol, error);
    g_autoptr(OvPoints) covered = proposals ? covered_points(proposals) : NULL;
    g_autoptr(GArray) rest = proposals ? from_geometry(propose, scene, covered, error) : NULL;

    if (!rest)
        return NULL;
    /* Where the masks found objects, what they left over is seldom one. */
    for (size_t i = 0; i < rest->len; i++) {
        OvProposal *proposal = ov_proposal_at(rest, i);

        proposal->score *= covered->n > 0 ? ov_tuned.leftover_score : 1;
        g_array_append_val(proposals, *proposal);
        proposal->xyz = NULL;
    }
    ov_proposals_suppress(proposals, ov_tuned.duplicate_iou);
    while (proposals->len > 0 &&
           ov_proposal_at(proposals, proposals->len - 1)->score < ov_tuned.min_objectness)
        g_array_set_size(proposals, proposals->len - 1);
    return g_steal_pointer(&proposals);
}

static GArray *from_given(const OvBoxes *given, const char *scene)
{
    GArray *proposals = ov_proposals_new();
    size_t first, end;

    ov_boxes_find_scene(&first, &end, given, scene);
    for (size_t row = first; row < end; row++)
        g_array_append_vals(proposals, &(OvProposal){.box = given->box[row], .score = given->score[row]}, 1);
    return proposals;
}

static int best_first(const void *left, const void *right)
{
    const OvProposal *a = left, *b = right;

    return (a->score < b->score) - (a->score > b->score);
}

static void *propose_scene(size_t item, void *context, GError **error)
{
    const Propose *propose = context;
    const OvProposeOptions *options = propose->options;
    g_autoptr(OvScene) scene = ov_scenes_get(propose->scenes, item, error);

    /* In a scan, decoding is too little of the work to be worth the memory. */
    if (scene && scene->n_frames == 1)
        ov_scene_keep_depth(scene);
    GArray *found = !scene             ? NULL
                    : propose->given   ? from_given(propose->given, scene->name)
                    : propose->regions ? from_regions(propose, scene, error)
                                       : from_geometry(propose, scene, NULL, error);
    guint kept = 0;

    if (!found)
        return NULL;
    g_array_sort(found, best_first);
    while (kept < found->len && (options->max_boxes == 0 || kept < (guint)options->max_boxes) &&
           (options->min_score == 0 || ov_proposal_at(found, kept)->score >= (float)options->min_score))
        ov_proposal_thin(ov_proposal_at(found, kept++), scene->n_frames == 1 ? FRAME_KEPT : ROOM_KEPT);
    return g_array_set_size(found, kept);
}

static gboolean keep_scene(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    Propose *propose = context;
    const GArray *found = result;
    const char *name = ov_scenes_names(propose->scenes)->name[item];

    if (propose->given && ov_names_find(propose->given->scenes, name) < 0)
        return TRUE;
    ov_boxes_add_scene(propose->proposals, name);
    for (size_t i = 0; i < found->len; i++)
        ov_proposal_append(propose->proposals, ov_proposal_at(found, i), propose->regions != NULL);
    return TRUE;
}

static OvBoxes *from_file(const Propose *propose, GError **error)
{
    const char *path = propose->options->import, *scenes_path = ov_scenes_path(propose->scenes);
    const OvNames *names = ov_scenes_names(propose->scenes);
    const bool json = ov_cutr_is_json(path);
    g_autoptr(OvBoxes) boxes = json ? ov_cutr_read(path, propose->scenes, error) : ov_boxes_read(path, error);

    if (!boxes || !ov_check_scenes_shared(boxes->scenes, path, names, scenes_path, error))
        return NULL;
    if (boxes->scenes->n == 0) {
        ov_fail(error, "%s: none of its %s is in %s", path, json ? "images" : "scenes", scenes_path);
        return NULL;
    }
    const char *stated = boxes->protocol.coordinates;
    const bool in_source = *stated ? g_str_equal(stated, "source") : propose->in_source;

    if ((in_source && !ov_boxes_move_to_world(boxes, propose->scenes, error)) ||
        !ov_protocol_check(ov_scenes_protocol(propose->scenes), scenes_path, &boxes->protocol, path, error) ||
        !ov_boxes_check_frame(boxes, path, propose->scenes, error))
        return NULL;
    const size_t shared = ov_names_shared(boxes->scenes, names);

    if (shared < boxes->scenes->n)
        ov_note("skipped %zu scenes of %s that are not in %s", boxes->scenes->n - shared, path, scenes_path);
    if (shared < names->n)
        ov_note("%zu scenes are not in %s, and so have no proposals", names->n - shared, path);
    return g_steal_pointer(&boxes);
}

static OvBoxes *from_model(const Propose *propose, const char *path, GError **error)
{
    const OvProposeOptions *options = propose->options;
    const OvDetectOptions detect = {.device = options->device,
                                    .agnostic = TRUE,
                                    .min_score =
                                        options->min_score > 0 ? options->min_score : OV_DETECT_MIN_SCORE,
                                    .nms_iou = OV_UNSET,
                                    .max_boxes = options->max_boxes ? options->max_boxes : OV_UNSET,
                                    .views = OV_UNSET,
                                    .shard = options->shard};

    return ov_detect_boxes(path, propose->scenes, &detect, error);
}

static OvDetections *open_regions(const Propose *propose, GError **error)
{
    const char *path = propose->options->regions, *scenes_path = ov_scenes_path(propose->scenes);
    g_autoptr(OvDetections) regions = ov_detections_open(path, error);

    return regions &&
                   ov_protocol_check(ov_scenes_protocol(propose->scenes), scenes_path,
                                     &ov_detections_info(regions)->protocol, path, error) &&
                   ov_check_scenes_shared(ov_detections_scenes(regions), path,
                                          ov_scenes_names(propose->scenes), scenes_path, error)
               ? g_steal_pointer(&regions)
               : NULL;
}

static gboolean check_options(Propose *propose, GError **error)
{
    static const char *const frames[] = {"world", "source", NULL};
    const OvProposeOptions *options = propose->options;
    OvProtocol unused = {0};
    int frame = 0;

    if (options->model && options->import)
        return ov_misuse(error, "expected --model or --import, found both");
    if (options->regions && (options->model || options->import))
        return ov_misuse(error, "expected --regions or %s, found both",
                         options->model ? "--model" : "--import");
    if (options->frame && !options->import)
        return ov_misuse(error, "--frame needs --import");
    if (options->frame && !ov_option_choice(&frame, "--frame", options->frame, frames, error))
        return FALSE;
    propose->in_source = frame == 1;
    return ov_shape_apply(&unused, &options->shape, error) &&
           ov_device_options_check(&options->device, error) &&
           ov_option_range("--min-score", options->min_score, 0, 1, error) &&
           ov_option_range("--max-boxes", options->max_boxes, 0, G_MAXINT, error);
}

gboolean ov_propose_files(const char *output, const char *scenes_path, const OvProposeOptions *options,
                          GError **error)
{
    Propose propose = {.options = options};
    g_autoptr(OvScenes) scenes = check_options(&propose, error) ? ov_scenes_open(scenes_path, error) : NULL;

    if (!scenes)
        return FALSE;
    propose.scenes = scenes;

    const char *model =
        options->import && ov_is_model_file(options->import) ? options->import : options->model;
    g_autoptr(OvBoxes) given = model             ? from_model(&propose, model, error)
                               : options->import ? from_file(&propose, error)
                                                 : NULL;
    g_autoptr(OvDetections) regions = options->regions ? open_regions(&propose, error) : NULL;
    g_autoptr(OvBoxes) proposals = ov_boxes_new(ov_scenes_protocol(scenes), NULL);
    const OvJob job = {"proposing", propose_scene, keep_scene, (GDestroyNotify)g_array_unref, &propose};
    size_t first, end;

    if (!given && !regions && (options->model || options->import || options->regions))
        return FALSE;
    propose.regions = regions;
    propose.given = given;
    propose.proposals = proposals;
    ov_shard_range(&first, &end, options->shard, ov_scenes_names(scenes)->n);
    if (!ov_shape_apply(&proposals->protocol, &options->shape, error) ||
        !ov_parallel(&job, first, end, error))
        return FALSE;
    ov_note("%zu proposals in %zu scenes", proposals->n, proposals->scenes->n);
    ov_constants_record(proposals);
    return ov_boxes_write(proposals, output, error);
}
