#include "stages/discover/propose/propose.h"

#include "base/log.h"
#include "base/parallel.h"
#include "formats/cutr.h"
#include "formats/own_boxes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/propose/segment.h"
#include "store/frame_check.h"

/* Enough for one point in each few centimetres of surface. */
enum { FRAME_POINTS = 30000, ROOM_POINTS = 400000 };

typedef struct {
    const OvProposeOptions *options;
    OvScenes *scenes;
    OvBoxes *given; /* by a model or a file; NULL for geometry */
    bool in_source; /* they are in the user's own coordinates */
    OvBoxes *proposals;
} Propose;

static GArray *from_geometry(const Propose *propose, size_t index, GError **error)
{
    g_autoptr(OvScene) scene = ov_scenes_get(propose->scenes, index, error);
    g_autoptr(OvPoints) points =
        scene ? ov_scene_points(scene, scene->n_frames == 1 ? FRAME_POINTS : ROOM_POINTS, FALSE, error)
              : NULL;

    return points ? ov_segment(points, &propose->proposals->protocol) : NULL;
}

static void *propose_scene(size_t item, void *context, GError **error)
{
    const Propose *propose = context;
    const OvProposeOptions *options = propose->options;
    GArray *found = propose->given ? ov_labels_of_scene(propose->given,
                                                        ov_scenes_names(propose->scenes)->name[item], NULL)
                                   : from_geometry(propose, item, error);

    if (!found)
        return NULL;
    ov_labels_sort(found);
    for (size_t i = 0; i < found->len; i++) {
        OvLabel *proposal = ov_label_at(found, i);

        if ((options->min_score > 0 && proposal->score < (float)options->min_score) ||
            (options->max_boxes > 0 && i >= (size_t)options->max_boxes))
            proposal->score = OV_DROPPED;
    }
    ov_labels_sweep(found);
    return found;
}

static gboolean keep_scene(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    Propose *propose = context;
    const char *name = ov_scenes_names(propose->scenes)->name[item];

    if (!propose->given || ov_names_find(propose->given->scenes, name) >= 0)
        ov_labels_append(propose->proposals, name, result, OV_COLUMNS_NONE);
    return TRUE;
}

static gboolean move_to_world(OvBoxes *boxes, OvScenes *scenes, GError **error)
{
    const float *rotations = ov_boxes_column(boxes, OV_ROTATION, 4);

    for (size_t s = 0; s < ov_scenes_names(scenes)->n; s++) {
        g_autoptr(OvScene) scene = ov_scenes_get(scenes, s, error);
        size_t first, end;

        if (!scene)
            return FALSE;
        ov_boxes_find_scene(&first, &end, boxes, scene->name);
        for (size_t row = first; row < end; row++)
            boxes->box[row] = ov_own_box_place(boxes->box[row], rotations ? rotations + 4 * row : NULL,
                                               &scene->world_from_source);
    }
    g_strlcpy(boxes->protocol.coordinates, ov_scenes_protocol(scenes)->coordinates, OV_PROTOCOL_WORD);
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

    if ((in_source && !move_to_world(boxes, propose->scenes, error)) ||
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

static OvBoxes *from_model(const Propose *propose, GError **error)
{
    const OvProposeOptions *options = propose->options;
    const OvDetectOptions detect = {
        .device = options->device,
        .agnostic = TRUE,
        .min_score = options->min_score > 0 ? options->min_score : OV_DETECT_MIN_SCORE,
        .nms_iou = OV_UNSET,
        .max_boxes = options->max_boxes ? options->max_boxes : OV_DETECT_MAX_BOXES,
        .views = OV_UNSET,
        .shard = options->shard};

    return ov_detect_boxes(options->model, propose->scenes, &detect, error);
}

static gboolean check_options(Propose *propose, GError **error)
{
    static const char *const frames[] = {"world", "source", NULL};
    const OvProposeOptions *options = propose->options;
    OvProtocol unused = {0};
    int frame = 0;

    if (options->model && options->import)
        return ov_misuse(error, "expected --model or --import, found both");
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

    g_autoptr(OvBoxes) given = options->model    ? from_model(&propose, error)
                               : options->import ? from_file(&propose, error)
                                                 : NULL;
    g_autoptr(OvBoxes) proposals = ov_boxes_new(ov_scenes_protocol(scenes), NULL);
    const OvJob job = {"proposing", propose_scene, keep_scene, (GDestroyNotify)g_array_unref, &propose};
    size_t first, end;

    if (!given && (options->model || options->import))
        return FALSE;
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
