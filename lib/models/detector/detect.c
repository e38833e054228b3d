#include "models/detector/detect.h"

#include "base/log.h"
#include "base/parallel.h"
#include "base/random.h"
#include "models/detector/class_head.h"
#include "models/detector/outputs.h"
#include "models/detector/things.h"
#include "models/detector/vote.h"
#include "nn/pool.h"

#include <stdatomic.h>

enum { VIEWS_MAX = 16, BOXES_MAX = 100000 };

/* Test-time augmentation. Views come in mirrored pairs, each further pair is rotated by this many more
 * radians, to alternate sides, and every view has another offset from the voxel grid. */
static const float VIEW_TURN = 0.25F;

struct OvInference {
    OvDetector *detector;
    OvNewNames *new_names; /* NULL unless the zero-shot head scores some classes */
    OvDevicePool *pool;
    gboolean agnostic;
    float min_score;
    int views;
    OvVoteOptions vote;
    guint scene_boxes; /* the most that a scene keeps */
    OvNames *classes;
    atomic_size_t dropped;
    _Atomic float best_dropped;
};

typedef struct {
    OvInference *inference;
    OvScenes *scenes;
    OvShard fold;
    OvBoxes *boxes;
} Job;

void ov_inference_free(OvInference *inference)
{
    ov_detector_free(inference->detector);
    ov_new_names_free(inference->new_names);
    ov_device_pool_free(inference->pool);
    ov_names_free(inference->classes);
    g_free(inference);
}

const OvNames *ov_inference_classes(const OvInference *inference)
{
    return inference->classes;
}

const OvNetSettings *ov_inference_settings(const OvInference *inference)
{
    return &inference->detector->settings;
}

static OvMove view_move(int view, const OvNetSettings *settings)
{
    const int pair = view / 2, steps = pair % 2 ? (pair + 1) / 2 : -(pair / 2);
    OvMove move = {.mirror = view % 2, .scale = 1};
    OvRandom random = ov_random(0, "view", (uint64_t)view);

    move.yaw = settings->axis_aligned ? (float)pair * (float)G_PI_2 : (float)steps * VIEW_TURN;
    for (int k = 0; view > 0 && k < 3; k++)
        move.shift[k] = ov_random_unit(&random);
    return move;
}

/* Appends what the network finds in one view of the scene, in the scene's own frame. */
static gboolean find_in_view(GArray *found, OvInference *inference, const OvExample *scene, int view,
                             GError **error)
{
    const OvDetector *detector = inference->detector;
    const OvMove move = view_move(view, &detector->settings), back = ov_move_inverse(&move);
    g_auto(OvExample) example = ov_example_copy(scene);
    g_auto(OvOutputs) outputs = {0};
    OvRows layers[OV_LAYERS_MAX];

    ov_move_example(&move, &example, detector->settings.axis_aligned);

    void *inputs = detector->preset->prepare(detector->net, &example, 1, FALSE);
    OvDeviceLease *lease = ov_device_pool_take(inference->pool, error);
    gboolean ok = lease && ov_outputs_compute(&outputs, detector, lease->tape, inputs, &example, 1, error);

    g_clear_pointer(&lease, ov_device_lease_release);
    for (int l = 0; ok && l < outputs.layers; l++) {
        layers[l] = ov_outputs_values(&outputs, l, 0);
        ok = ov_rows_are_finite(&layers[l]) || ov_fail(error, "the model's outputs are not finite");
    }
    if (ok && inference->new_names)
        ov_new_names_decode(inference->new_names, detector->preset, detector->net, inputs, layers,
                            outputs.layers, inference->min_score, found);
    else if (ok)
        detector->preset->decode(detector->net, inputs, 0, layers, outputs.layers, inference->min_score,
                                 found);
    detector->preset->inputs_free(inputs);
    for (guint i = 0; i < found->len; i++) {
        OvFound *one = &g_array_index(found, OvFound, i);

        one->box = ov_move_box(&back, &one->box, detector->settings.axis_aligned);
        one->label = inference->agnostic ? -1 : one->label;
    }
    return ok;
}

/* Keeps the first few, and records what it drops. */
static GArray *cap(GArray *found, guint most, OvInference *inference)
{
    if (found->len <= most)
        return found;
    const float score = g_array_index(found, OvFound, most).score;
    float best = inference->best_dropped;

    while (score > best && !atomic_compare_exchange_weak(&inference->best_dropped, &best, score))
        continue;
    inference->dropped += found->len - most;
    return g_array_set_size(found, most);
}

void ov_inference_note_dropped(const OvInference *inference)
{
    if (inference->dropped > 0)
        ov_note(
            "dropped %zu boxes, the best scoring %.2g, to keep %d a %s (--max-boxes sets how many a scene)",
            (size_t)inference->dropped, (double)inference->best_dropped, inference->vote.max_boxes,
            inference->scene_boxes == G_MAXUINT ? "room" : "scene");
}

static GArray *find_in_example(OvInference *inference, const OvExample *example, GError **error)
{
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (int view = 0; view < inference->views && example->n_points > 0; view++) {
        g_ptr_array_add(views, g_array_new(FALSE, FALSE, sizeof(OvFound)));
        if (!find_in_view(views->pdata[view], inference, example, view, error))
            return NULL;
    }

    GArray *found = ov_vote(views, &inference->vote);

    while (found->len > 0 && g_array_index(found, OvFound, found->len - 1).score < inference->min_score)
        g_array_set_size(found, found->len - 1);
    return found;
}

/* One tile at a time, with all the threads, so that memory does not grow with them. */
GArray *ov_inference_find(OvInference *inference, OvTiling *tiling, guint64 key, GError **error)
{
    g_autoptr(GPtrArray) tiles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (size_t t = 0; t < ov_tiling_count(tiling); t++) {
        g_auto(OvExample) example = ov_tiling_take(tiling, t);
        guint owned = 0;

        example.key = key;
        GArray *found = find_in_example(inference, &example, error);

        if (!found)
            return NULL;
        for (guint i = 0; i < found->len; i++) {
            OvFound one = g_array_index(found, OvFound, i);

            if (ov_tiling_box_out(&one.box, tiling, t))
                g_array_index(found, OvFound, owned++) = one;
        }
        g_ptr_array_add(tiles,
                        cap(g_array_set_size(found, owned), (guint)inference->vote.max_boxes, inference));
    }
    return cap(ov_join_tiles(tiles, inference->vote.nms_iou), inference->scene_boxes, inference);
}

static gboolean is_wanted(const Job *job, size_t index)
{
    return ov_in_fold(index, job->fold, ov_scenes_names(job->scenes)->n);
}

static void *find_in_scene(size_t index, void *context, GError **error)
{
    const Job *job = context;
    const char *name = ov_scenes_names(job->scenes)->name[index];

    if (!is_wanted(job, index))
        return g_array_new(FALSE, FALSE, sizeof(OvFound));
    g_autoptr(OvTiling) tiling =
        ov_tiling_read(job->scenes, index, ov_inference_settings(job->inference), error);

    if (!tiling)
        return NULL;
    GArray *found = ov_inference_find(job->inference, tiling, ov_random(0, name, 0).state, error);

    if (!found)
        ov_fail_in(error, "%s: scene %s", ov_scenes_path(job->scenes), name);
    return found;
}

static gboolean add_scene(size_t index, void *result, void *context, GError **error G_GNUC_UNUSED)
{
    const Job *job = context;
    const GArray *found = result;

    if (!is_wanted(job, index))
        return TRUE;
    ov_boxes_add_scene(job->boxes, ov_scenes_names(job->scenes)->name[index]);
    for (guint i = 0; i < found->len; i++) {
        const OvFound *one = &g_array_index(found, OvFound, i);

        ov_boxes_add(job->boxes, one->box, one->label, one->score);
    }
    return TRUE;
}

/* (asked names) whether each is new to the model; NULL if it cannot detect them. */
static gboolean *find_new_names(const OvModelHeader *header, const char *model_path, const OvClasses *asked,
                                const char *asked_path, GError **error)
{
    if (!header->encoder) {
        ov_fail(error, "%s: a class-agnostic model takes no classes", model_path);
        return NULL;
    }
    if (!g_str_equal(header->encoder, asked->encoder) || header->text_width != asked->width) {
        ov_fail(error, "%s: expected vectors from the text encoder of %s (%s, %d wide), found %s, %d wide",
                asked_path, model_path, header->encoder, header->text_width, asked->encoder, asked->width);
        return NULL;
    }

    const OvClassLevel *names = &asked->levels[OV_LEVEL_CLASS];
    g_autoptr(OvVocab) known = ov_vocab_from_names((const char *const *)header->classes.names, error);
    g_autofree gboolean *is_new = g_new(gboolean, (size_t)names->n);

    if (!known) {
        ov_fail_in(error, "%s", model_path);
        return NULL;
    }
    for (int i = 0; i < names->n; i++) {
        is_new[i] = ov_vocab_find(known, names->names[i]) < 0;
        if (is_new[i] && g_str_equal(header->encoder, OV_ENCODER_NONE)) {
            ov_fail(error, "%s: '%s' is new to %s, which was trained without a text encoder", asked_path,
                    names->names[i], model_path);
            return NULL;
        }
    }
    return g_steal_pointer(&is_new);
}

/* Gives the classes that were not in training to the zero-shot head, if there is one, and adds it to
 * `settings`. */
static gboolean ask(OvInference *inference, OvNetSettings *settings, const OvPreset *preset, OvH5 *model,
                    const OvModelHeader *header, const OvDetectOptions *options, GError **error)
{
    const OvClasses *asked = options->classes;
    const OvClassLevel *names = &asked->levels[OV_LEVEL_CLASS];
    g_autofree gboolean *is_new =
        find_new_names(header, ov_h5_path(model), asked, options->classes_path, error);
    g_autoptr(OvPrototypes) prototypes = NULL;
    size_t count = 0;

    if (!is_new)
        return FALSE;
    for (int i = 0; i < names->n; i++)
        count += is_new[i] != FALSE;
    if (count == 0)
        return TRUE;
    if (preset->learns_things && !ov_detector_read_prototypes(&prototypes, model, header, error))
        return FALSE;
    if (prototypes && !ov_new_names(&inference->new_names, prototypes, options->siglip, &header->classes,
                                    asked, is_new, error))
        return FALSE;
    if (inference->new_names)
        settings->prototypes = prototypes->vectors->n;

    const size_t as_things = ov_new_names_count(inference->new_names);

    if (as_things > 0)
        ov_note("%zu of %d classes were not trained on, and are scored by the zero-shot head", as_things,
                names->n);
    if (count > as_things)
        ov_note("%zu of %d classes were not trained on, and are scored by their text similarity to those "
                "that were",
                count - as_things, names->n);
    return TRUE;
}

/* Makes the detector, and lists its classes. */
static gboolean load(OvInference *inference, const char *model_path, const OvDetectOptions *options,
                     GError **error)
{
    g_auto(OvModelHeader) header = {0};
    g_autoptr(OvH5) model = ov_model_open(model_path, &header, error);
    const OvClasses *asked = options->classes;
    OvNetSettings settings;
    const OvPreset *preset = model ? ov_detector_read_settings(&settings, model, &header, error) : NULL;

    if (!preset)
        return FALSE;
    if (asked && !ask(inference, &settings, preset, model, &header, options, error))
        return FALSE;
    if (!(inference->pool = ov_device_pool_new(&options->device, error)))
        return FALSE;

    const OvClassLevel trained[OV_LEVELS] = {header.classes};
    const OvClassLevel *names = asked ? &asked->levels[OV_LEVEL_CLASS] : &header.classes;

    inference->agnostic = options->agnostic || !header.encoder;
    for (int i = 0; !inference->agnostic && i < names->n; i++)
        if (ov_names_add(inference->classes, names->names[i]) != i)
            return ov_fail(error, "%s: the class '%s' is listed twice", model_path, names->names[i]);
    inference->detector = ov_detector_new(
        preset, &settings, ov_class_head_names(trained, names, header.text_width, settings.bare_cosine),
        ov_device_pool_main(inference->pool), FALSE);
    return ov_detector_read_weights(inference->detector, model, NULL, error);
}

OvInference *ov_inference_new(const char *model_path, const OvDetectOptions *options, GError **error)
{
    g_autoptr(OvInference) inference = g_new0(OvInference, 1);

    inference->classes = ov_names_new();
    if (!ov_device_options_check(&options->device, error) ||
        !ov_option_range("--min-score", options->min_score, 0, 1, error) ||
        (options->nms_iou != OV_UNSET && !ov_option_range("--nms", options->nms_iou, 0, 1, error)) ||
        (options->max_boxes != OV_UNSET &&
         !ov_option_range("--max-boxes", options->max_boxes, 1, BOXES_MAX, error)) ||
        (options->views != OV_UNSET && !ov_option_range("--views", options->views, 1, VIEWS_MAX, error)) ||
        !load(inference, model_path, options, error))
        return NULL;

    const OvPresetDefaults *defaults = &inference->detector->preset->defaults;

    inference->min_score = (float)options->min_score;
    inference->views = options->views != OV_UNSET ? options->views : defaults->views;
    inference->vote = (OvVoteOptions){
        .nms_iou = options->nms_iou != OV_UNSET ? options->nms_iou : defaults->nms_iou,
        .vote_iou = defaults->vote_iou,
        .max_boxes = options->max_boxes != OV_UNSET ? options->max_boxes : OV_DETECT_MAX_BOXES};
    inference->scene_boxes = options->max_boxes != OV_UNSET ? (guint)options->max_boxes : G_MAXUINT;
    return g_steal_pointer(&inference);
}

OvBoxes *ov_detect_boxes(const char *model_path, OvScenes *scenes, const OvDetectOptions *options,
                         GError **error)
{
    g_autoptr(OvInference) inference = ov_inference_new(model_path, options, error);

    if (!inference)
        return NULL;

    g_autoptr(OvBoxes) boxes = ov_boxes_new(ov_scenes_protocol(scenes), inference->classes);
    const OvJob job = {"detecting", find_in_scene, add_scene, (GDestroyNotify)g_array_unref,
                       &(Job){inference, scenes, options->fold, boxes}};
    size_t first, end;

    if (inference->detector->settings.axis_aligned && *boxes->protocol.dataset &&
        !boxes->protocol.axis_aligned)
        ov_note("%s was trained on axis-aligned boxes, so its boxes are axis-aligned too", model_path);
    ov_shard_range(&first, &end, options->shard, ov_scenes_names(scenes)->n);
    if (!ov_parallel(&job, first, end, error))
        return NULL;
    ov_inference_note_dropped(inference);
    return g_steal_pointer(&boxes);
}
