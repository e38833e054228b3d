#include "eval/summary.h"

#include "base/log.h"

#include <math.h>
#include <stdio.h>

enum { MOST_NAMES_IN_A_MESSAGE = 8, NARROWEST_NAME_COLUMN = 12 };

const OvNamedGroup ov_main_groups[OV_MAIN_GROUPS] = {
    {"base", {.pick = OV_PICK_BASE}}, {"novel", {.pick = OV_PICK_NOVEL}}, {"mean", {.pick = OV_PICK_ALL}}};

/* Ground truth from CSV states no protocol, but its boxes show whether they are oriented. */
static OvProtocol protocol_of(const OvMatching *matching)
{
    const OvBoxes *truth = matching->truth->boxes;

    if (truth->protocol.dataset[0])
        return truth->protocol;
    OvProtocol protocol = matching->predictions->protocol;

    protocol.axis_aligned = TRUE;
    for (size_t t = 0; t < truth->n; t++)
        protocol.axis_aligned &= truth->box[t].yaw == 0;
    return protocol;
}

char *ov_matching_describe_at(const OvMatching *matching, const char *ious)
{
    const OvEvalOptions *options = &matching->truth->options;
    const OvProtocol protocol = protocol_of(matching);
    g_autofree char *known = ov_protocol_describe(&protocol);
    GString *text = g_string_new(known);

    if (!known)
        g_string_printf(text, "dataset not stated, %s boxes",
                        protocol.axis_aligned ? "axis-aligned" : "oriented");
    g_string_append_printf(text, "; %zu%s scene%s; IoU > %s", matching->n_scenes,
                           options->listed_scenes ? " listed" : "", matching->n_scenes == 1 ? "" : "s", ious);
    if (matching->truth->pick != OV_PICK_ALL)
        g_string_append_printf(text, "; %s classes only", OV_PICK_NAMES[matching->truth->pick]);
    if (options->top > 0)
        g_string_append_printf(text, "; at most %d boxes a scene", options->top);
    g_string_append(text, options->agnostic      ? "; class-agnostic"
                          : options->count_empty ? "; classes without truth count as 0"
                                                 : "; classes without truth left out");
    return g_string_free(text, FALSE);
}

char *ov_matching_describe(const OvMatching *matching)
{
    g_autofree char *iou = g_strdup_printf("%g", matching->truth->options.iou);

    return ov_matching_describe_at(matching, iou);
}

const char *ov_class_kind(const OvTruth *truth, size_t class_id)
{
    return !truth->vocab ? "" : truth->vocab->classes[class_id].base ? "base" : "novel";
}

/* The vocabulary's classes that have no ground truth, or without one the boxes' classes. */
static OvNames *classes_without_truth(const OvScores *scores)
{
    const OvTruth *truth = scores->matching->truth;
    const OvNames *asked = truth->vocab ? truth->boxes->classes : scores->matching->predictions->classes;
    OvNames *names = ov_names_new();

    for (size_t i = 0; i < asked->n && (truth->vocab || !truth->options.agnostic); i++) {
        const int class_id = ov_truth_find_class(truth, asked->name[i]);

        if (class_id < 0 || (scores->classes[class_id].truth == 0 &&
                             ov_truth_is_picked(truth, truth->pick, (size_t)class_id)))
            ov_names_add(names, asked->name[i]);
    }
    return names;
}

static char *list_some(const OvNames *names)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < MIN(names->n, MOST_NAMES_IN_A_MESSAGE); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", names->name[i]);
    if (names->n > MOST_NAMES_IN_A_MESSAGE)
        g_string_append_printf(text, " and %zu more", names->n - MOST_NAMES_IN_A_MESSAGE);
    return g_string_free(text, FALSE);
}

static void note_unscored_boxes(const OvMatching *matching, const char *prefix)
{
    const OvBoxes *predictions = matching->predictions;
    g_autoptr(OvNames) foreign = ov_names_new();
    g_autofree size_t *count = g_new0(size_t, predictions->classes->n + 1); /* by label + 1 */
    size_t total = 0;

    for (size_t row = 0; row < predictions->n; row++)
        count[predictions->label[row] + 1]++;
    for (size_t label = 0; label < predictions->classes->n; label++)
        if (count[label + 1] > 0 &&
            ov_truth_find_class(matching->truth, predictions->classes->name[label]) < 0) {
            ov_names_add(foreign, predictions->classes->name[label]);
            total += count[label + 1];
        }
    g_autofree char *list = list_some(foreign);

    if (count[0] > 0)
        ov_note("%sleft out %zu boxes without a class", prefix, count[0]);
    if (total > 0 && matching->truth->vocab)
        ov_note("%sleft out %zu boxes of classes outside the vocabulary: %s", prefix, total, list);
}

void ov_scores_warn(const OvScores *scores, const char *result)
{
    g_autofree char *prefix = result ? g_strconcat(result, ": ", NULL) : g_strdup("");
    const OvMatching *matching = scores->matching;
    const OvEvalOptions *options = &matching->truth->options;
    g_autoptr(OvNames) empty = classes_without_truth(scores);
    g_autofree char *list = list_some(empty);

    if (matching->unannotated_scenes > 0)
        ov_note("%sleft out %zu scenes that are not annotated", prefix, matching->unannotated_scenes);
    if (matching->unlisted_scenes > 0)
        ov_note(options->listed_scenes
                    ? "%sleft out %zu annotated scenes that the boxes do not list"
                    : "%sthe boxes do not list %zu annotated scenes, whose ground truth counts as missed",
                prefix, matching->unlisted_scenes);
    if (!options->agnostic)
        note_unscored_boxes(matching, prefix);
    if (empty->n > 0)
        ov_note("%swarning: no ground truth for %zu class%s: %s", prefix, empty->n, empty->n == 1 ? "" : "es",
                list);
}

static json_t *score_json(OvScore score)
{
    return json_pack("{s:o?, s:o?, s:I, s:I, s:I}", "ap", json_real(score.ap), "ar", json_real(score.ar),
                     "truth", (json_int_t)score.truth, "boxes", (json_int_t)score.boxes, "hits",
                     (json_int_t)score.hits);
}

static json_t *word_or_null(const char *word)
{
    return word[0] ? json_string(word) : NULL;
}

static json_t *protocol_json(const OvScores *scores)
{
    const OvEvalOptions *options = &scores->matching->truth->options;
    const OvProtocol protocol = protocol_of(scores->matching);
    g_autofree char *description = ov_matching_describe(scores->matching);
    g_autoptr(OvNames) empty = classes_without_truth(scores);
    json_t *names = json_array();

    for (size_t i = 0; i < empty->n; i++)
        json_array_append_new(names, json_string(empty->name[i]));
    return json_pack("{s:s?, s:o?, s:o?, s:o?, s:b, s:I, s:f, s:b, s:o?, s:b, s:b, s:s, s:o}", "description",
                     description, "dataset", word_or_null(protocol.dataset), "unit",
                     word_or_null(protocol.unit), "annotation", word_or_null(protocol.annotation),
                     "axis_aligned", protocol.axis_aligned, "scenes", (json_int_t)scores->matching->n_scenes,
                     "iou", options->iou, "agnostic", options->agnostic, "top",
                     options->top ? json_integer(options->top) : NULL, "listed_scenes",
                     options->listed_scenes, "count_empty", options->count_empty, "only",
                     OV_PICK_NAMES[scores->matching->truth->pick], "classes_without_truth", names);
}

static json_t *groups_json(const OvScores *scores, OvRests rests)
{
    json_t *groups = json_object();

    for (const OvNamedGroup *named = ov_main_groups; named < ov_main_groups + OV_MAIN_GROUPS; named++)
        json_object_set_new(groups, named->name,
                            score_json(ov_scores_mean(scores, (OvGroup){named->group.pick, rests})));
    return groups;
}

json_t *ov_scores_json(const OvScores *scores)
{
    const OvNames *names = scores->matching->truth->boxes->classes;
    json_t *root = groups_json(scores, OV_RESTS_UNKNOWN), *classes = json_object(), *by_rests = json_object();

    for (size_t class_id = 0; class_id < scores->n_classes; class_id++)
        if (!isnan(scores->classes[class_id].ap))
            json_object_set_new(classes, names->name[class_id], score_json(scores->classes[class_id]));
    for (OvRests rests = OV_RESTS_FLOOR; rests <= OV_RESTS_ANY; rests++)
        if (ov_scores_mean(scores, (OvGroup){.rests = rests}).truth > 0)
            json_object_set_new(by_rests, ov_rests_name(rests), groups_json(scores, rests));
    json_object_set_new(root, "classes", classes);
    json_object_set_new(root, "rests", by_rests);
    json_object_set_new(root, "protocol", protocol_json(scores));
    return root;
}

static void print_row(FILE *stream, const char *name, long width, const char *kind, OvScore score)
{
    if (!isnan(score.ap))
        fprintf(stream, "%s%*s %-5s %7zu %8zu %6.2f %6.2f\n", name, (int)(width - g_utf8_strlen(name, -1)),
                "", kind, score.truth, score.boxes, 100 * score.ap, 100 * score.ar);
}

void ov_scores_print(FILE *stream, const OvScores *scores)
{
    const OvTruth *truth = scores->matching->truth;
    char *const *names = truth->boxes->classes->name;
    g_autofree char *description = ov_matching_describe(scores->matching);
    g_autofree char *ap = g_strdup_printf("AP%.3g", 100 * truth->options.iou);
    g_autofree char *ar = g_strdup_printf("AR%.3g", 100 * truth->options.iou);
    long width = NARROWEST_NAME_COLUMN;

    for (size_t class_id = 0; class_id < scores->n_classes; class_id++)
        width = MAX(width, g_utf8_strlen(names[class_id], -1));
    fprintf(stream, "%-*s %13s %8s %6s %6s\n", (int)width, "class", "truth", "boxes", ap, ar);
    for (size_t class_id = 0; class_id < scores->n_classes; class_id++)
        print_row(stream, names[class_id], width, ov_class_kind(truth, class_id), scores->classes[class_id]);
    fputc('\n', stream);
    for (const OvNamedGroup *named = ov_main_groups; named < ov_main_groups + OV_MAIN_GROUPS; named++)
        print_row(stream, named->name, width, "", ov_scores_mean(scores, named->group));
    fprintf(stream, "protocol: %s\n", description);
}
