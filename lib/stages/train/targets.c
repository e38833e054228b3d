#include "stages/train/targets.h"

#include "base/log.h"
#include "geom/iou.h"
#include "geom/nms.h"
#include "store/edits.h"

#include <math.h>

/* A pseudo-label of weight under 1 that overlaps a better box by this much becomes its secondary label.
 */
static const double SAME_OBJECT_IOU = 0.4;
static const double EMPHASIS_MAX = 4;

typedef struct {
    const OvVocab *vocab;
    const OvTrainOptions *options;
    OvBoxes *base, *labels;
    float *weights; /* of the pseudo-labels */
    size_t annotated, used, ignored, dropped;
} Sources;

static void sources_clear(Sources *sources)
{
    g_clear_pointer(&sources->base, ov_boxes_free);
    g_clear_pointer(&sources->labels, ov_boxes_free);
    g_free(sources->weights);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sources, sources_clear)

static OvBoxes *read_in_scenes(const char *path, const OvScenes *scenes, GError **error)
{
    g_autoptr(OvBoxes) all = ov_boxes_read(path, error);

    if (!all ||
        !ov_protocol_check(ov_scenes_protocol(scenes), ov_scenes_path(scenes), &all->protocol, path, error) ||
        !ov_check_scenes_shared(all->scenes, path, ov_scenes_names(scenes), ov_scenes_path(scenes), error))
        return NULL;

    const size_t absent = all->scenes->n - ov_names_shared(all->scenes, ov_scenes_names(scenes));

    if (absent > 0)
        ov_note("%s: %zu scenes are not in %s, and are left out", path, absent, ov_scenes_path(scenes));
    return g_steal_pointer(&all);
}

OvBoxes *ov_targets_read_agnostic(const char *path, const OvScenes *scenes, GError **error)
{
    OvBoxes *boxes = read_in_scenes(path, scenes, error);

    for (size_t i = 0; boxes && i < boxes->n; i++)
        boxes->label[i] = 0;
    return boxes;
}

/* The file's boxes, whose labels index the vocabulary, if there is one. */
static OvBoxes *read_boxes(const char *path, gboolean annotated, const OvScenes *scenes, const OvVocab *vocab,
                           GError **error)
{
    if (!vocab)
        return ov_targets_read_agnostic(path, scenes, error);

    g_autoptr(OvBoxes) all = read_in_scenes(path, scenes, error);

    if (!all)
        return NULL;

    OvBoxes *picked = annotated ? ov_vocab_pick_truth(vocab, all, OV_PICK_BASE)
                                : ov_vocab_pick_found(vocab, all, OV_PICK_ALL);

    if (picked->n < all->n)
        ov_note("%s: %zu of %zu boxes are not of %s, and are left out", path, all->n - picked->n, all->n,
                annotated ? "a base class" : "the classes");
    return picked;
}

/* A person vouches for this pseudo-label, so it is ground truth and its score says nothing. */
static gboolean is_confirmed(const OvBoxes *labels, size_t row)
{
    const float *confirmed = ov_boxes_column(labels, OV_CONFIRMED, 1);

    return confirmed && confirmed[row] > 0;
}

/* Scores differ in scale between 2D detectors, discovery methods and classes. A class's typical score is
 * sqrt(mu_c mu), where mu_c = sum(s^2) / sum(s) over its pseudo-labels, which a long tail of low scores
 * hardly moves, and mu is the same over all classes. mu keeps the false positives of an absent class from
 * getting full weight. */
static double *typical_scores(const OvBoxes *labels, size_t classes)
{
    g_autofree double *sums = g_new0(double, classes);
    double *typical = g_new0(double, classes), sum = 0, squares = 0;

    for (size_t i = 0; i < labels->n; i++) {
        const double score = is_confirmed(labels, i) ? 0 : MAX(labels->score[i], 0);

        sums[labels->label[i]] += score;
        typical[labels->label[i]] += score * score;
        sum += score;
        squares += score * score;
    }
    for (size_t c = 0; c < classes; c++)
        typical[c] = sums[c] > 0 ? sqrt(typical[c] / sums[c] * squares / sum) : 0;
    return typical;
}

static float label_weight(double score, double typical, double best, const OvRecipe *recipe)
{
    if (recipe->sure_score == 0 || typical == 0)
        return 1;
    if (score < recipe->min_score * typical)
        return -1;
    if (score < recipe->ignore_score * typical)
        return 0;
    return (float)MIN(score / MIN(recipe->sure_score * typical, best), 1);
}

float *ov_label_weights(const OvBoxes *labels, int classes, const OvRecipe *recipe)
{
    g_autofree double *typical = typical_scores(labels, (size_t)classes);
    float *weights = g_new(float, labels->n), best = 0;

    for (size_t i = 0; i < labels->n; i++)
        best = is_confirmed(labels, i) ? best : MAX(best, labels->score[i]);
    for (size_t i = 0; i < labels->n; i++)
        weights[i] = is_confirmed(labels, i)
                         ? 1
                         : label_weight(labels->score[i], typical[labels->label[i]], best, recipe);
    return weights;
}

OvBox ov_target_box(const OvBox *box, const OvTrainOptions *options)
{
    return options->net.axis_aligned && box->yaw != 0 ? ov_box_aligned(box) : *box;
}

static void add_object(GArray *objects, const Sources *sources, const OvBoxes *boxes, size_t row,
                       float weight)
{
    const OvObject object = {ov_target_box(&boxes->box[row], sources->options), .label = boxes->label[row],
                             .annotated = boxes == sources->base || is_confirmed(boxes, row),
                             .weight = weight};

    g_array_append_val(objects, object);
}

/* The first object that overlaps `box` by more than SAME_OBJECT_IOU, or NULL. */
static OvObject *same_object(const GArray *objects, const OvBox *box)
{
    for (guint i = 0; i < objects->len; i++)
        if (ov_box_iou(box, &g_array_index(objects, OvObject, i).box) > SAME_OBJECT_IOU)
            return &g_array_index(objects, OvObject, i);
    return NULL;
}

static gboolean add_secondary_label(OvObject *object, int label, float weight)
{
    for (int r = 0; r < OV_SECONDARY_LABELS && weight > 0 && !object->annotated && object->label != label;
         r++) {
        if (object->secondary[r].weight == 0) {
            object->secondary[r].label = label;
            object->secondary[r].weight = weight;
            return TRUE;
        }
        if (object->secondary[r].label == label)
            break;
    }
    return FALSE;
}

/* A confirmed object takes the place of a ground-truth box that shows the same one. */
static void add_confirmed(GArray *objects, const Sources *sources, size_t first, size_t end)
{
    for (size_t row = first; row < end; row++) {
        const OvObject *same =
            is_confirmed(sources->labels, row) ? same_object(objects, &sources->labels->box[row]) : NULL;

        if (same)
            g_array_remove_index(objects, (guint)(same - &g_array_index(objects, OvObject, 0)));
    }
    for (size_t row = first; row < end; row++)
        if (is_confirmed(sources->labels, row))
            add_object(objects, sources, sources->labels, row, 1);
}

/* In a scene with ground truth, pseudo-labels of base classes are dropped. */
static void add_labels(GArray *objects, Sources *sources, size_t first, size_t end, gboolean annotated)
{
    const OvBoxes *labels = sources->labels;
    g_autofree int32_t *order = g_new(int32_t, end - first);

    ov_rank_scores(labels->score + first, end - first, order);
    for (size_t i = 0; i < end - first; i++) {
        const size_t row = first + (size_t)order[i];
        const float weight = sources->weights[row];

        if (is_confirmed(labels, row))
            continue;
        if (weight < 0 || (annotated && sources->vocab && sources->vocab->classes[labels->label[row]].base)) {
            sources->dropped++;
            continue;
        }

        OvObject *better = weight < 1 ? same_object(objects, &labels->box[row]) : NULL;

        if (better) {
            ++*(add_secondary_label(better, labels->label[row], weight) ? &sources->used : &sources->dropped);
        } else {
            ++*(weight > 0 ? &sources->used : &sources->ignored);
            add_object(objects, sources, labels, row, weight);
        }
    }
}

static void add_scene(OvTargets *targets, Sources *sources, size_t index, const char *name)
{
    size_t base_first = 0, base_end = 0, first = 0, end = 0;
    const gboolean annotated =
        sources->base && ov_boxes_find_scene(&base_first, &base_end, sources->base, name);
    const gboolean searched = sources->labels && ov_boxes_find_scene(&first, &end, sources->labels, name);

    if (!annotated && !searched)
        return;

    GArray *objects = g_array_new(FALSE, FALSE, sizeof(OvObject));
    OvSceneTargets *scene = &targets->scenes[targets->n++];

    for (size_t row = base_first; row < base_end; row++)
        add_object(objects, sources, sources->base, row, 1);
    add_confirmed(objects, sources, first, end);
    sources->annotated += objects->len;
    if (end > first)
        add_labels(objects, sources, first, end, annotated);
    scene->index = index;
    scene->complete = targets->complete + (ptrdiff_t)(searched ? 1 + annotated : 0) * targets->classes;
    scene->n_objects = (int)objects->len;
    scene->objects = (OvObject *)g_array_free(objects, FALSE);
    for (int i = 0; i < scene->n_objects; i++)
        targets->count[scene->objects[i].label] += scene->objects[i].weight;
}

/* Ground truth gives negatives for the base classes, and pseudo-labels for the novel ones. Without ground
 * truth, or with --labels-complete, pseudo-labels give negatives for all classes. */
static OvTargets *targets_new(const Sources *sources, size_t scenes)
{
    const size_t classes = sources->vocab ? (size_t)sources->vocab->n : 1;
    OvTargets *targets = g_new(OvTargets, 1);

    *targets = (OvTargets){.scenes = g_new0(OvSceneTargets, scenes),
                           .classes = (int)classes,
                           .vocab = sources->vocab,
                           .count = g_new0(double, classes),
                           .complete = g_new(guint8, 3 * classes)};
    for (size_t c = 0; c < classes; c++) {
        const gboolean base = sources->base && (!sources->vocab || sources->vocab->classes[c].base);

        targets->complete[c] = (guint8)base;
        targets->complete[classes + c] = !base || sources->options->labels_complete;
        targets->complete[2 * classes + c] = TRUE;
    }
    return targets;
}

static void note_targets(const OvTargets *targets, const Sources *sources, size_t scenes)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    int unseen = 0;
    enum { NAMED = 8 };

    if (targets->n < scenes)
        ov_note("%zu of %zu scenes are in no file of boxes, and are left out", scenes - targets->n, scenes);
    ov_note("%zu scenes with %zu ground-truth boxes and %zu pseudo-labels; of the other pseudo-labels %zu "
            "are ignored and %zu "
            "dropped",
            targets->n, sources->annotated, sources->used, sources->ignored, sources->dropped);
    for (int c = 0; sources->vocab && c < targets->classes; c++)
        if (targets->count[c] == 0 && ++unseen <= NAMED)
            g_string_append_printf(missing, "%s%s", unseen > 1 ? ", " : "", sources->vocab->classes[c].name);
    if (unseen)
        ov_note("%d classes have no box to learn from: %s%s", unseen, missing->str,
                unseen > NAMED ? ", ..." : "");
}

OvTargets *ov_targets_read(const OvScenes *scenes, const OvVocab *vocab, const OvTrainOptions *options,
                           GError **error)
{
    const OvNames *names = ov_scenes_names(scenes);
    g_auto(Sources) sources = {.vocab = vocab, .options = options};
    size_t offered = 0;

    if ((options->base && !(sources.base = read_boxes(options->base, TRUE, scenes, vocab, error))) ||
        (options->novel && !(sources.labels = read_boxes(options->novel, FALSE, scenes, vocab, error))))
        return NULL;

    if (sources.base && sources.base->scenes->n == 0)
        g_clear_pointer(&sources.base, ov_boxes_free);

    g_autoptr(OvTargets) targets = targets_new(&sources, names->n);

    if (sources.labels)
        sources.weights = ov_label_weights(sources.labels, targets->classes, &options->recipe);
    for (size_t s = 0; s < names->n; s++) {
        if (options->hold_out && ov_in_fold(s, options->held_out, names->n))
            continue;
        add_scene(targets, &sources, s, names->name[s]);
        offered++;
    }
    if (sources.annotated + sources.used == 0) {
        ov_fail(error, "%s: no box to learn from in the scenes of %s",
                options->novel ? options->novel : options->base, ov_scenes_path(scenes));
        return NULL;
    }
    note_targets(targets, &sources, offered);
    return g_steal_pointer(&targets);
}

void ov_targets_free(OvTargets *targets)
{
    if (!targets)
        return;
    for (size_t s = 0; s < targets->n; s++) {
        g_free(targets->scenes[s].objects);
        g_free(targets->scenes[s].things);
    }
    g_free(targets->scenes);
    g_free(targets->count);
    g_free(targets->complete);
    g_free(targets);
}

float *ov_targets_emphasis(const OvTargets *targets, double balance)
{
    float *emphasis = g_new(float, (size_t)targets->classes);
    double boxes = 0, weighted = 0;

    for (int c = 0; c < targets->classes; c++) {
        boxes += targets->count[c];
        weighted += targets->count[c] * pow(MAX(targets->count[c], 1), -balance);
    }
    for (int c = 0; c < targets->classes; c++)
        emphasis[c] = (float)MIN(pow(MAX(targets->count[c], 1), -balance) * boxes / weighted, EMPHASIS_MAX);
    return emphasis;
}
