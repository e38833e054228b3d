#include "eval/match.h"

#include "base/log.h"
#include "base/tool.h"
#include "eval/greedy.h"
#include "geom/nms.h"

/* Fewer boxes than this are matched sooner than threads start. */
enum { PARALLEL_BOXES = 20000, SCENES_A_TASK = 32 };

GOptionEntry *ov_eval_option_entries(OvEvalOptions *options)
{
    const GOptionEntry entries[] = {
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &options->vocab_path,
         "Score these classes, base and novel apart (default: every class of the ground truth)", "VOCAB"},
        {"only", 0, 0, G_OPTION_ARG_STRING, &options->only,
         "With --vocab: score base, novel or all classes (default all)", "NAME"},
        {"agnostic", 0, 0, G_OPTION_ARG_NONE, &options->agnostic,
         "Ignore the boxes' classes, as for proposals", NULL},
        {"top", 0, 0, G_OPTION_ARG_INT, &options->top,
         "Count only the N best boxes of each scene (default 0: all)", "N"},
        {"listed-scenes", 0, 0, G_OPTION_ARG_NONE, &options->listed_scenes,
         "Leave out scenes that the boxes' file does not list (default: their ground truth counts as missed)",
         NULL},
        {"count-empty", 0, 0, G_OPTION_ARG_NONE, &options->count_empty,
         "Count a class without ground truth as 0 (default: leave it out of the means)", NULL},
        {"optional", 0, 0, G_OPTION_ARG_NONE, &options->optional,
         "Where no ground truth is of these classes and scenes, say so and succeed", NULL},
        G_OPTION_ENTRY_NULL};

    return g_memdup2(entries, sizeof entries);
}

gboolean ov_eval_excuse(const OvEvalOptions *options, const GError *failure)
{
    if (!options->optional || !g_error_matches(failure, OV_ERROR, OV_ERROR_NO_TRUTH))
        return FALSE;
    ov_note("not scored: there is no ground truth for these classes and scenes");
    return TRUE;
}

OvBoxes *ov_upright_boxes_read(const char *path, GError **error)
{
    g_autoptr(OvBoxes) boxes = ov_boxes_read(path, error);

    if (boxes && ov_boxes_column(boxes, OV_ROTATION, 4)) {
        ov_fail(error,
                "%s: expected upright boxes, found boxes with rotations in another frame; box-cat --scenes "
                "moves them into the world",
                path);
        return NULL;
    }
    return g_steal_pointer(&boxes);
}

OvTruth *ov_truth_read(const char *path, const OvEvalOptions *options, GError **error)
{
    g_autoptr(OvTruth) truth = g_new0(OvTruth, 1);
    int pick = OV_PICK_ALL;

    if (!ov_option_range("--iou", options->iou, 0, OV_IOU_MAX, error) ||
        !ov_option_range("--top", options->top, 0, G_MAXINT, error) ||
        (options->only && !ov_option_choice(&pick, "--only", options->only, OV_PICK_NAMES, error)))
        return NULL;
    if (pick != OV_PICK_ALL && !options->vocab_path) {
        ov_misuse(error, "--only needs --vocab");
        return NULL;
    }
    truth->pick = (OvPick)pick;
    truth->path = path;
    truth->options = *options;
    if (options->vocab_path && !(truth->vocab = ov_vocab_read(options->vocab_path, error)))
        return NULL;
    g_autoptr(OvBoxes) boxes = ov_upright_boxes_read(path, error);

    if (!boxes)
        return NULL;
    truth->boxes =
        truth->vocab ? ov_vocab_pick_truth(truth->vocab, boxes, OV_PICK_ALL) : g_steal_pointer(&boxes);
    /* Boxes without a class are ground truth too, for when classes do not matter. */
    for (size_t row = 0; options->agnostic && row < truth->boxes->n; row++)
        if (truth->boxes->label[row] < 0)
            truth->boxes->label[row] = ov_names_add(truth->boxes->classes, "(no class)");
    truth->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int label = (int)truth->boxes->classes->n; label-- > 0;)
        g_hash_table_insert(truth->by_key, ov_name_key(truth->boxes->classes->name[label]),
                            GINT_TO_POINTER(label + 1));
    return g_steal_pointer(&truth);
}

void ov_truth_free(OvTruth *truth)
{
    g_clear_pointer(&truth->by_key, g_hash_table_unref);
    g_clear_pointer(&truth->vocab, ov_vocab_free);
    g_clear_pointer(&truth->boxes, ov_boxes_free);
    g_free(truth);
}

int ov_truth_find_class(const OvTruth *truth, const char *name)
{
    if (!truth->vocab) {
        const int exact = ov_names_find(truth->boxes->classes, name);
        g_autofree char *key = exact < 0 ? ov_name_key(name) : NULL;

        return key ? GPOINTER_TO_INT(g_hash_table_lookup(truth->by_key, key)) - 1 : exact;
    }
    const int label = ov_vocab_find(truth->vocab, name);

    return label >= 0 ? label : ov_vocab_find_truth(truth->vocab, name);
}

static int32_t scored_class(const OvTruth *truth, int label)
{
    return label >= 0 && ov_truth_is_picked(truth, truth->pick, (size_t)label) ? label : OV_NOT_SCORED;
}

static int32_t *new_filled(size_t n, int32_t value)
{
    int32_t *values = g_new(int32_t, n + 1);

    for (size_t i = 0; i < n; i++)
        values[i] = value;
    return values;
}

static void pair_scenes(OvMatching *matching)
{
    const OvBoxes *truth = matching->truth->boxes;

    matching->scenes = g_new(OvScoredScene, truth->scenes->n);
    for (size_t s = 0; s < truth->scenes->n; s++) {
        OvScoredScene scene = {truth->scenes->name[s], truth->offsets[s], truth->offsets[s + 1], 0, 0};
        const gboolean listed = ov_boxes_find_scene(&scene.first_prediction, &scene.end_prediction,
                                                    matching->predictions, scene.name);

        matching->unlisted_scenes += !listed;
        if (listed || !matching->truth->options.listed_scenes)
            matching->scenes[matching->n_scenes++] = scene;
    }
    matching->unannotated_scenes =
        matching->predictions->scenes->n - (truth->scenes->n - matching->unlisted_scenes);
}

static void keep_best(int32_t *classes, const float *scores, size_t n, int top)
{
    g_autofree int32_t *order = g_new(int32_t, n);

    ov_rank_scores(scores, n, order);
    for (size_t rank = 0; rank < n; rank++)
        if (classes[order[rank]] != OV_NOT_SCORED && top-- <= 0)
            classes[order[rank]] = OV_NOT_SCORED;
}

static void match_scene(OvMatching *matching, const OvScoredScene *scene, const int32_t *class_of_label)
{
    const OvBoxes *truth = matching->truth->boxes, *predictions = matching->predictions;
    const size_t n_predictions = scene->end_prediction - scene->first_prediction;
    const int top = matching->truth->options.top;

    for (size_t t = scene->first_truth; t < scene->end_truth; t++)
        matching->truth_class[t] = scored_class(matching->truth, truth->label[t]);
    for (size_t row = scene->first_prediction; row < scene->end_prediction; row++)
        matching->predicted_class[row] = class_of_label[predictions->label[row] + 1];
    if (top > 0 && n_predictions > (size_t)top)
        keep_best(matching->predicted_class + scene->first_prediction,
                  predictions->score + scene->first_prediction, n_predictions, top);
    ov_match_greedily(matching, scene);
}

gboolean ov_boxes_lack_classes(const OvBoxes *boxes)
{
    for (size_t row = 0; row < boxes->n; row++)
        if (boxes->label[row] >= 0)
            return FALSE;
    return boxes->n > 0;
}

static gboolean check_has_truth(const OvMatching *matching, const char *predictions_path, GError **error)
{
    const OvTruth *truth = matching->truth;
    const OvBoxes *predictions = matching->predictions;
    gboolean any_truth = FALSE;

    for (size_t t = 0; t < truth->boxes->n && !any_truth; t++)
        any_truth = matching->truth_class[t] != OV_NOT_SCORED;
    if (truth->boxes->scenes->n > 0 && !ov_check_scenes_shared(predictions->scenes, predictions_path,
                                                               truth->boxes->scenes, truth->path, error))
        return FALSE;
    return any_truth || ov_fail(error, "%s: nothing to score: no box has a class%s%s", truth->path,
                                truth->pick != OV_PICK_ALL ? " that --only picks"
                                : truth->vocab             ? " of the vocabulary"
                                                           : "",
                                matching->n_scenes < truth->boxes->scenes->n ? " in the listed scenes" : "");
}

static gboolean check_matching(const OvMatching *matching, const char *predictions_path, GError **error)
{
    if (!check_has_truth(matching, predictions_path, error)) {
        (*error)->code = OV_ERROR_NO_TRUTH;
        return FALSE;
    }
    if (!matching->truth->options.agnostic && ov_boxes_lack_classes(matching->predictions))
        return ov_fail(error, "%s: no box has a class; score such boxes with --agnostic", predictions_path);
    return TRUE;
}

OvMatching *ov_match_truth(const OvTruth *truth, const OvBoxes *predictions, const char *predictions_path,
                           GError **error)
{
    if (!ov_protocol_check(&truth->boxes->protocol, truth->path, &predictions->protocol, predictions_path,
                           error))
        return NULL;
    g_autoptr(OvMatching) matching = g_new(OvMatching, 1);
    /* Indexed by label + 1, for boxes without a class. */
    g_autofree int32_t *class_of_label =
        new_filled(predictions->classes->n + 1, truth->options.agnostic ? 0 : OV_NOT_SCORED);

    *matching = (OvMatching){.truth = truth,
                             .predictions = predictions,
                             .ranking = g_new(int32_t, predictions->n),
                             .truth_class = new_filled(truth->boxes->n, OV_NOT_SCORED),
                             .predicted_class = new_filled(predictions->n, OV_NOT_SCORED),
                             .matched_truth = new_filled(predictions->n, OV_NO_ROW),
                             .matched_prediction = new_filled(truth->boxes->n, OV_NO_ROW)};
    for (size_t label = 0; label < predictions->classes->n && !truth->options.agnostic; label++)
        class_of_label[label + 1] =
            scored_class(truth, ov_truth_find_class(truth, predictions->classes->name[label]));
    ov_rank_scores(predictions->score, predictions->n, matching->ranking);
    pair_scenes(matching);
#pragma omp parallel for schedule(dynamic, SCENES_A_TASK) if (predictions->n > PARALLEL_BOXES)
    for (size_t s = 0; s < matching->n_scenes; s++)
        match_scene(matching, &matching->scenes[s], class_of_label);
    return check_matching(matching, predictions_path, error) ? g_steal_pointer(&matching) : NULL;
}

void ov_matching_free(OvMatching *matching)
{
    g_free(matching->scenes);
    g_free(matching->ranking);
    g_free(matching->truth_class);
    g_free(matching->predicted_class);
    g_free(matching->matched_truth);
    g_free(matching->matched_prediction);
    g_free(matching);
}
