#include "stages/discover/match/match.h"

#include "base/log.h"
#include "base/parallel.h"
#include "geom/voxel.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/fuse.h"
#include "stages/discover/common/visibility.h"
#include "stages/discover/match/annotation.h"
#include "stages/discover/match/naming.h"
#include "stages/discover/match/second.h"
#include "stages/discover/match/settle.h"

#include <stdatomic.h>

typedef enum { FUSED, PAPER, ONLY_2D, ONLY_3D, SECOND, OBJECTS } Method;
static const char *const METHODS[] = {"default", "paper", "2d", "3d", "second", "objects", NULL};

/* The limit on labels a frame spares those that score this much. */
static const float SURE_SCORE = 0.5f;

typedef struct {
    const char *path;
    OvBoxes *boxes;
    int *class_map;
} Input;

typedef struct {
    const OvMatchOptions *options;
    Method method;
    Input lifted, proposals, base;
    const Input *named; /* the one whose classes and scenes the labels take */
    OvScenes *scenes;
    OvVocab *vocab;
    OvNames *wanted; /* the scenes to label */
    OvAgreement *agreement;
    OvClassFacts *facts;
    OvBoxes *labels;
    bool seen_of_amodal; /* the labels cover what was seen, but the proposals are amodal */
    atomic_size_t unnamed, annotated;
} Match;

static void clear_match(Match *match)
{
    Input *inputs[] = {&match->lifted, &match->proposals, &match->base};

    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        g_clear_pointer(&inputs[i]->boxes, ov_boxes_free);
        g_free(inputs[i]->class_map);
    }
    g_clear_pointer(&match->scenes, ov_scenes_free);
    g_clear_pointer(&match->vocab, ov_vocab_free);
    g_clear_pointer(&match->wanted, ov_names_free);
    g_clear_pointer(&match->agreement, ov_agreement_free);
    g_clear_pointer(&match->facts, ov_class_facts_free);
    g_clear_pointer(&match->labels, ov_boxes_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Match, clear_match)

/* The scene's boxes that are confident enough, and have a class if they need one. */
static GArray *read_scene(Match *match, const Input *input, const char *scene, double min_score)
{
    GArray *labels = ov_labels_of_scene(input->boxes, scene, input->class_map);
    const bool lifted = input == &match->lifted;

    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const bool unnamed = input == match->named && label->label < 0;

        if (!lifted && match->seen_of_amodal)
            label->box = label->seen;
        *(lifted ? &label->lifted : &label->proposal) = label->box;
        label->score3d = lifted ? 0 : label->score;
        if (!lifted)
            label->proposal_row = (int32_t)i;
        else if (match->method != SECOND)
            label->proposal_row = -1;
        if (unnamed)
            match->unnamed++;
        if (unnamed || (min_score > 0 && (lifted ? label->score2d : label->score) < (float)min_score))
            label->score = OV_DROPPED;
    }
    ov_labels_sweep(labels);
    return labels;
}

/* Of the labels that each frame saw best, keeps the first few and the sure ones. They must be sorted. */
static void limit_frames(GArray *labels, int limit)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < labels->len && limit > 0; i++) {
        OvLabel *label = ov_label_at(labels, i);
        void *frame = GINT_TO_POINTER(label->frame);
        const int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, frame)) + 1;

        g_hash_table_insert(counts, frame, GINT_TO_POINTER(count));
        if (label->frame >= 0 && count > limit && label->score < SURE_SCORE)
            label->score = OV_DROPPED;
    }
    ov_labels_sweep(labels);
}

static gboolean fail_in_scene(const Match *match, const char *name, GError **error)
{
    return ov_fail_in(error, "%s: scene %s", match->lifted.path, name);
}

static void tidy(GArray *labels, const Match *match)
{
    for (size_t i = 0; i < labels->len && match->labels->protocol.axis_aligned; i++)
        ov_label_at(labels, i)->box = ov_box_aligned(&ov_label_at(labels, i)->box);
    ov_labels_suppress(labels, ov_tuned.nms_iou, true);
}

static bool has_instances(const Match *match)
{
    return ov_boxes_column(match->proposals.boxes, OV_VIEWS, 1) != NULL;
}

static gboolean fuse_and_pair(GArray *labels, const GArray *proposals, const Match *match, const char *name,
                              GError **error)
{
    g_autoptr(OvScene) scene = NULL;

    if (match->scenes) {
        scene =
            ov_scenes_get(match->scenes, (size_t)ov_names_find(ov_scenes_names(match->scenes), name), error);
        if (!scene)
            return FALSE;
        if (!has_instances(match)) /* ov_settle_with_boxes() reads the frames again */
            ov_scene_keep_depth(scene);
    }
    ov_fuse_views(labels, match->labels->protocol.seen_extent);
    if (scene && !ov_discount_by_visibility(labels, scene, error))
        return FALSE;
    if (!ov_pair_by_class(labels, proposals, has_instances(match), &match->options->rule, error))
        return fail_in_scene(match, name, error);
    if (!has_instances(match) && !ov_settle_with_boxes(labels, scene, match->vocab, error))
        return FALSE;
    if (has_instances(match) && proposals->len > 0 && match->labels->protocol.seen_extent)
        ov_settle_with_instances(labels);
    if (ov_has_name_scores(match->proposals.boxes))
        ov_weigh_by_names(labels, match->proposals.boxes, name, match->vocab);
    tidy(labels, match);
    return ov_demote_runner_ups(labels, error) || fail_in_scene(match, name, error);
}

static gboolean pair_as_paper(GArray *labels, const GArray *proposals, const Match *match, const char *name,
                              GError **error)
{
    return (match->options->per_frame ? ov_pair_by_frame : ov_pair_literally)(labels, proposals,
                                                                              &match->options->rule, error) ||
           fail_in_scene(match, name, error);
}

/* A scene that the detector did not look at keeps its labels. */
static gboolean revise(GArray *labels, GArray *predictions, const Match *match, const char *name,
                       GError **error)
{
    if (ov_names_find(match->proposals.boxes->scenes, name) < 0)
        return TRUE;
    if (!ov_pair_predictions(labels, predictions, match->options->rule.min_iou, error))
        return fail_in_scene(match, name, error);
    ov_revise_labels(labels, predictions, match->agreement);
    tidy(labels, match);
    return TRUE;
}

/* The paper's method takes its boxes from the proposals, and a weak one gives any false detection a partner.
 * Only instances have a known scale. */
static double least_score3d(const Match *match)
{
    return match->method == PAPER && has_instances(match) && match->options->min_score3d == 0
               ? ov_tuned.paper_min_objectness
               : match->options->min_score3d;
}

static void *match_scene(size_t item, void *context, GError **error)
{
    Match *match = context;
    const OvMatchOptions *options = match->options;
    const char *name = match->wanted->name[item];
    g_autoptr(GArray) lifted = read_scene(match, &match->lifted, name, options->min_score2d);
    g_autoptr(GArray) proposals = read_scene(match, &match->proposals, name, least_score3d(match));
    GArray *labels = match->method == ONLY_3D ? proposals : lifted;
    g_autoptr(GArray) annotation = ov_annotation_of_scene(match->base.boxes, name, match->base.class_map);

    if (annotation && match->method == FUSED)
        match->annotated += ov_relabel_false_base(labels, annotation, match->vocab);
    /* A region has many names and a proposal takes one, which a base class would often be. */
    if (annotation && match->method == PAPER && has_instances(match))
        match->annotated += ov_drop_annotated(labels, annotation, match->vocab, 1);
    if (match->method == ONLY_3D && ov_has_name_scores(match->proposals.boxes))
        ov_score_by_own_names(labels, match->proposals.boxes, name);
    if ((match->method == FUSED && !fuse_and_pair(lifted, proposals, match, name, error)) ||
        (match->method == PAPER && !pair_as_paper(lifted, proposals, match, name, error)) ||
        (match->method == SECOND && !revise(lifted, proposals, match, name, error)))
        return NULL;
    if (annotation)
        match->annotated += ov_drop_annotated(labels, annotation, match->vocab, options->base_iou);
    ov_labels_sort(labels);
    if (match->method == FUSED)
        limit_frames(labels, options->max_per_frame);
    return g_array_ref(labels);
}

static gboolean keep_scene(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    Match *match = context;

    ov_labels_append(match->labels, match->wanted->name[item], result, OV_COLUMNS_LABELS);
    return TRUE;
}

static void *list_objects(size_t item, void *context, GError **error)
{
    const Match *match = context;
    const char *name = match->wanted->name[item];
    const OvObjectSources sources = {.options = &match->options->objects,
                                     .vocab = match->vocab,
                                     .facts = match->facts,
                                     .labels = match->lifted.boxes,
                                     .proposals = match->proposals.boxes,
                                     .class_map = match->lifted.class_map};
    g_autoptr(GArray) annotation = ov_annotation_of_scene(match->base.boxes, name, match->base.class_map);

    return ov_objects_of_scene(name, annotation, &sources, match->scenes, error);
}

static gboolean keep_objects(G_GNUC_UNUSED size_t item, void *result, void *context,
                             G_GNUC_UNUSED GError **error)
{
    ov_boxes_append(((Match *)context)->labels, result);
    return TRUE;
}

static size_t most_in_a_cube(const OvBoxes *boxes, size_t scene)
{
    const size_t first = boxes->offsets[scene], end = boxes->offsets[scene + 1];
    g_autoptr(OvVoxels) cubes = ov_voxels_new(0);
    g_autofree size_t *counts = g_new0(size_t, end - first);
    size_t most = 0;

    for (const OvBox *box = boxes->box + first; box < boxes->box + end; box++) {
        const size_t count =
            ++counts[ov_voxels_add(cubes, ov_voxel_key((float[]){box->x, box->y, box->z}, 0.1f))];

        most = MAX(most, count);
    }
    return most;
}

static gboolean read_input(Input *input, const char *path, const OvNames *wanted, GError **error)
{
    *input = (Input){.path = path, .boxes = ov_boxes_read_for(path, wanted, error)};
    for (size_t s = 0; input->boxes && s < input->boxes->scenes->n; s++) {
        const size_t count = most_in_a_cube(input->boxes, s);

        if (count > OV_MATCH_MAX_BOXES)
            return ov_fail(error, "%s: scene %s: expected at most %d boxes within 10 m, found %zu", path,
                           input->boxes->scenes->name[s], OV_MATCH_MAX_BOXES, count);
    }
    return input->boxes != NULL;
}

static gboolean check_protocols(const Match *match, GError **error)
{
    const Input *inputs[] = {&match->lifted, &match->proposals, &match->base};

    for (size_t i = 0; i < G_N_ELEMENTS(inputs) && inputs[i]->boxes; i++) {
        const OvProtocol *protocol = &inputs[i]->boxes->protocol;

        if (match->scenes &&
            !ov_protocol_check(ov_scenes_protocol(match->scenes), ov_scenes_path(match->scenes), protocol,
                               inputs[i]->path, error))
            return FALSE;
        for (size_t k = 0; k < i; k++)
            if (!ov_protocol_check(&inputs[k]->boxes->protocol, inputs[k]->path, protocol, inputs[i]->path,
                                   error))
                return FALSE;
    }
    return TRUE;
}

static gboolean map_classes(Match *match, GError **error)
{
    const OvBoxes *named = match->named->boxes;
    const char *vocab_path = match->options->vocab;
    size_t with_class = 0;

    match->vocab = ov_discover_classes_read(vocab_path, named->classes, match->named->path,
                                            match->options->no_sizes, error);
    if (!match->vocab)
        return FALSE;
    int *map = ov_discover_classes_map(match->vocab, named->classes);

    (match->method == ONLY_3D ? &match->proposals : &match->lifted)->class_map = map;
    for (size_t row = 0; row < named->n; row++)
        with_class += named->label[row] >= 0;
    /* One shard's proposals may all lack a name, where the file's others have one. */
    if (named->n > 0 && with_class == 0 && (match->options->shard.count <= 1 || named->classes->n == 0))
        return ov_fail(error, "%s: expected boxes with classes, found none; %s", match->named->path,
                       match->method == ONLY_3D ? "ov2d-detect --name gives proposals theirs"
                                                : "the lifted boxes come first, then the proposals");
    if (match->base.boxes)
        match->base.class_map = ov_annotation_map(match->vocab, match->base.boxes, vocab_path != NULL);
    return TRUE;
}

/* The named input's scenes; with a scenes file, those of them that it holds, in its order. */
static gboolean choose_scenes(Match *match, GError **error)
{
    const OvNames *named = match->named->boxes->scenes, *proposed = match->proposals.boxes->scenes;
    const OvNames *order = match->scenes ? ov_scenes_names(match->scenes) : named;
    const bool pairs = match->method != ONLY_2D && match->method != ONLY_3D;
    size_t first, end, unproposed = 0;

    match->wanted = ov_names_new();
    ov_shard_range(&first, &end, match->options->shard, order->n);
    for (size_t s = first; s < end; s++) {
        if (ov_names_find(named, order->name[s]) >= 0) {
            ov_names_add(match->wanted, order->name[s]);
            unproposed += ov_names_find(proposed, order->name[s]) < 0;
        }
    }
    if (!match->options->partial &&
        (!ov_check_scenes_shared(named, match->named->path, order, match->options->scenes, error) ||
         (pairs && named->n > 0 &&
          !ov_check_scenes_shared(proposed, match->proposals.path, named, match->lifted.path, error))))
        return FALSE;
    if (match->wanted->n < end - first)
        ov_note("skipped %zu scenes that are not in %s", end - first - match->wanted->n, match->named->path);
    if (pairs && unproposed > 0)
        ov_note("%zu scenes are not in %s, and so have no proposals", unproposed, match->proposals.path);
    return TRUE;
}

/* Over all the labels, whichever scenes are wanted, so that shards agree with the whole. */
static gboolean measure_agreement(Match *match, GError **error)
{
    const OvBoxes *predicted = match->proposals.boxes;
    const OvNames *scenes = match->lifted.boxes->scenes;

    if (predicted->n > 0 && predicted->classes->n == 0)
        return ov_fail(error, "%s: expected a detector's boxes with classes, found none",
                       match->proposals.path);
    match->proposals.class_map = ov_discover_classes_map(match->vocab, predicted->classes);
    match->agreement = ov_agreement_new((size_t)match->vocab->n);
    for (size_t s = 0; s < scenes->n; s++) {
        const char *name = scenes->name[s];
        g_autoptr(GArray) labels = read_scene(match, &match->lifted, name, match->options->min_score2d);
        g_autoptr(GArray) predictions =
            read_scene(match, &match->proposals, name, match->options->min_score3d);

        if (!ov_pair_predictions(labels, predictions, match->options->rule.min_iou, error))
            return fail_in_scene(match, name, error);
        if (ov_names_find(predicted->scenes, name) >= 0)
            ov_agreement_add(match->agreement, labels);
    }
    match->unnamed = 0;
    return TRUE;
}

static gboolean check_options(Match *match, GError **error)
{
    const OvMatchOptions *options = match->options;
    OvProtocol unused = {0};
    int method = FUSED;

    if (options->method && !ov_option_choice(&method, "--method", options->method, METHODS, error))
        return FALSE;
    if (method != OBJECTS && (options->objects.unlisted || options->objects.raw_scores))
        return ov_misuse(error, "--unlisted and --raw-scores need --method objects");
    match->method = (Method)method;
    match->named = method == ONLY_3D ? &match->proposals : &match->lifted;
    return ov_shape_apply(&unused, &options->shape, error) &&
           ov_option_range("--min-iou", options->rule.min_iou, 0, 1, error) &&
           ov_option_range("--score-weight", options->rule.score_weight, 0, 1000, error) &&
           ov_option_range("--min-score2d", options->min_score2d, 0, 1, error) &&
           ov_option_range("--min-score3d", options->min_score3d, 0, 1, error) &&
           ov_option_range("--base-iou", options->base_iou, 0, 1, error) &&
           ov_option_range("--max-per-frame", options->max_per_frame, 0, G_MAXINT, error);
}

static void report(const Match *match)
{
    if (match->labels->n == 0 && match->annotated == 0) {
        ov_note("found nothing of the vocabulary's classes in %zu scenes", match->labels->scenes->n);
        return;
    }
    if (match->unnamed > 0)
        ov_note("skipped %zu boxes with no class of the vocabulary", (size_t)match->unnamed);
    if (match->annotated > 0)
        ov_note("dropped %zu labels that the base annotation covers", (size_t)match->annotated);
    ov_note("%zu %s in %zu scenes", match->labels->n, match->method == OBJECTS ? "objects" : "labels",
            match->labels->scenes->n);
}

gboolean ov_match_files(const char *output, const char *lifted_path, const char *proposals_path,
                        const OvMatchOptions *options, GError **error)
{
    g_auto(Match) match = {.options = options};
    const OvJob job = {"matching", match_scene, keep_scene, (GDestroyNotify)g_array_unref, &match};
    const OvJob objects = {"listing", list_objects, keep_objects, (GDestroyNotify)ov_boxes_free, &match};

    if (!check_options(&match, error) ||
        (options->scenes && !(match.scenes = ov_scenes_open(options->scenes, error))))
        return FALSE;

    g_autoptr(OvNames) wanted = match.scenes && match.method != SECOND
                                    ? ov_shard_names(ov_scenes_names(match.scenes), options->shard)
                                    : NULL;

    if (!read_input(&match.lifted, lifted_path, wanted, error) ||
        !read_input(&match.proposals, proposals_path, wanted, error) ||
        (options->base && !read_input(&match.base, options->base, options->vocab ? wanted : NULL, error)) ||
        !check_protocols(&match, error) || !map_classes(&match, error) || !choose_scenes(&match, error) ||
        (options->objects.unlisted && !(match.facts = ov_class_facts_read(match.vocab, error))) ||
        (match.method == SECOND && !measure_agreement(&match, error)))
        return FALSE;

    /* Boxes from CSV have no protocol of their own. */
    const OvProtocol *own = &match.named->boxes->protocol;

    match.labels = ov_discover_classes_new_boxes(
        match.vocab, match.scenes && !*own->dataset ? ov_scenes_protocol(match.scenes) : own);
    if (!ov_shape_apply(&match.labels->protocol, &options->shape, error))
        return FALSE;
    match.seen_of_amodal = match.labels->protocol.seen_extent && !match.proposals.boxes->protocol.seen_extent;
    if (!ov_parallel(match.method == OBJECTS ? &objects : &job, 0, match.wanted->n, error))
        return FALSE;
    report(&match);
    ov_constants_record(match.labels);
    ov_boxes_add_constants(match.labels, match.lifted.boxes->constants);
    ov_boxes_add_constants(match.labels, match.proposals.boxes->constants);
    return ov_boxes_write(match.labels, output, error);
}
