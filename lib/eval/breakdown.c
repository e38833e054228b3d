#include "eval/breakdown.h"

#include "eval/summary.h"

#include <math.h>

enum { CURVE_STEPS = 100, MOST_CONFUSIONS = 10, FIRST_WIDTH = 13, SECOND_WIDTH = 6 };

typedef size_t MistakeCounts[OV_MISTAKE_KINDS];

/* By class; false positives without a class are in one more row. */
static MistakeCounts *count_mistakes(const OvMistakes *mistakes, size_t n_classes)
{
    const OvMatching *matching = mistakes->matching;
    MistakeCounts *counts = g_new0(MistakeCounts, n_classes + 1);

    for (size_t t = 0; t < matching->truth->boxes->n; t++)
        if (mistakes->truth[t] != OV_NO_MISTAKE)
            counts[matching->truth_class[t]][mistakes->truth[t]]++;
    for (size_t row = 0; row < matching->predictions->n; row++)
        if (mistakes->predictions[row] != OV_NO_MISTAKE)
            counts[matching->truth->options.agnostic ? n_classes : (size_t)matching->predicted_class[row]]
                  [mistakes->predictions[row]]++;
    return counts;
}

static json_t *curve_json(const OvScores *scores, size_t class_id)
{
    g_autoptr(GArray) curve = ov_scores_curve(scores, class_id);
    json_t *points = json_array();

    for (size_t step = 0; step <= CURVE_STEPS; step++) {
        const size_t hits = MAX(1, (step * scores->classes[class_id].truth + CURVE_STEPS - 1) / CURVE_STEPS);

        json_array_append_new(points,
                              json_real(hits <= curve->len ? g_array_index(curve, double, hits - 1) : 0));
    }
    return points;
}

static void add_class_details(json_t *classes, const OvScores *scores, MistakeCounts *counts)
{
    const OvTruth *truth = scores->matching->truth;

    for (size_t class_id = 0; class_id < scores->n_classes; class_id++) {
        json_t *entry = json_object_get(classes, truth->boxes->classes->name[class_id]);

        if (!entry)
            continue;
        json_t *list = json_array();

        for (OvMistake mistake = OV_NO_MISTAKE + 1; mistake < OV_MISTAKE_KINDS; mistake++)
            json_array_append_new(list, json_integer((json_int_t)counts[class_id][mistake]));
        json_object_set_new(entry, "mistakes", list);
        json_object_set_new(entry, "curve", curve_json(scores, class_id));
        if (truth->vocab)
            json_object_set_new(entry, "kind",
                                json_string(truth->vocab->classes[class_id].base ? "base" : "novel"));
    }
}

static json_t *mistake_json(const OvMistakes *mistakes, OvMistake mistake, const OvScores *scores,
                            MistakeCounts *counts)
{
    g_autoptr(OvScores) without = ov_scores_without(mistakes, mistake);
    json_t *entry =
        json_pack("{s:s, s:s, s:s}", "side", ov_mistake_is_miss(mistake) ? "missed" : "wrong", "name",
                  ov_mistake_words[mistake].name, "meaning", ov_mistake_words[mistake].meaning);

    /* A class with no ground truth left has lost nothing; it must not drop out of the mean. */
    for (size_t class_id = 0; class_id < scores->n_classes; class_id++)
        if (without->classes[class_id].truth == 0)
            without->classes[class_id].ap =
                scores->classes[class_id].truth ? 1 : scores->classes[class_id].ap;
    for (const OvNamedGroup *named = ov_main_groups; named < ov_main_groups + OV_MAIN_GROUPS; named++) {
        const double gain =
            ov_scores_mean(without, named->group).ap - ov_scores_mean(scores, named->group).ap;
        size_t count = counts[scores->n_classes][mistake];

        for (size_t class_id = 0; class_id < scores->n_classes; class_id++)
            if (!isnan(scores->classes[class_id].ap) &&
                ov_group_has(named->group, scores->matching->truth, class_id))
                count += counts[class_id][mistake];
        json_object_set_new(entry, named->name,
                            json_pack("{s:I, s:o?}", "count", (json_int_t)count, "gain", json_real(gain)));
    }
    return entry;
}

typedef struct {
    int32_t truth, predicted, count;
} Confusion;

static int commonest_first(const void *left, const void *right)
{
    const Confusion *a = left, *b = right;

    return a->count != b->count   ? b->count - a->count
           : a->truth != b->truth ? a->truth - b->truth
                                  : a->predicted - b->predicted;
}

static json_t *confusions_json(const OvMistakes *mistakes)
{
    const OvBoxes *truth = mistakes->matching->truth->boxes;
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Confusion));
    json_t *list = json_array();
    guint distinct = 0;

    for (size_t t = 0; t < truth->n; t++)
        if (mistakes->truth[t] == OV_MISSED_CLASS)
            g_array_append_vals(pairs, &(Confusion){truth->label[t], mistakes->confused_with[t], 1}, 1);
    g_array_sort(pairs, commonest_first);
    Confusion *pair = (Confusion *)pairs->data;

    for (guint i = 0; i < pairs->len; i++)
        if (distinct > 0 && pair[distinct - 1].truth == pair[i].truth &&
            pair[distinct - 1].predicted == pair[i].predicted)
            pair[distinct - 1].count++;
        else
            pair[distinct++] = pair[i];
    g_array_sort(g_array_set_size(pairs, distinct), commonest_first);
    for (guint i = 0; i < MIN(distinct, MOST_CONFUSIONS); i++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:i}", "truth", truth->classes->name[pair[i].truth],
                                              "found", truth->classes->name[pair[i].predicted], "count",
                                              pair[i].count));
    return list;
}

json_t *ov_breakdown(const OvStage *stage)
{
    g_autoptr(OvScores) scores = ov_scores_new(stage->matching, (OvIgnored){0});
    g_autofree MistakeCounts *counts = count_mistakes(stage->mistakes, scores->n_classes);
    json_t *root = ov_scores_json(scores), *mistakes = json_array();

    ov_scores_warn(scores, NULL);
    add_class_details(json_object_get(root, "classes"), scores, counts);
    for (OvMistake mistake = OV_NO_MISTAKE + 1; mistake < OV_MISTAKE_KINDS; mistake++)
        json_array_append_new(mistakes, mistake_json(stage->mistakes, mistake, scores, counts));
    json_object_set_new(root, "name", json_string(stage->name));
    json_object_set_new(root, "mistakes", mistakes);
    json_object_set_new(root, "confusions", confusions_json(stage->mistakes));
    return root;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static double number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* A label, then for each group that the stage has, two of its numbers; fractions become percentages. */
static void print_groups(FILE *stream, const json_t *breakdown, const char *label, const json_t *row,
                         const char *first, const char *second)
{
    fprintf(stream, "  %-18s", label);
    for (const OvNamedGroup *named = ov_main_groups; named < ov_main_groups + OV_MAIN_GROUPS; named++) {
        if (isnan(number_at(json_object_get(breakdown, named->name), "ap")))
            continue;
        for (int i = 0; i < 2; i++) {
            const int width = i ? SECOND_WIDTH : FIRST_WIDTH;
            const json_t *value = json_object_get(json_object_get(row, named->name), i ? second : first);

            if (json_is_integer(value))
                fprintf(stream, " %*" JSON_INTEGER_FORMAT, width, json_integer_value(value));
            else if (json_is_real(value))
                fprintf(stream, " %*.1f", width, 100 * json_real_value(value));
            else
                fprintf(stream, " %*s", width, "-");
        }
    }
    fputc('\n', stream);
}

static void print_heading(FILE *stream, const json_t *breakdown, const char *title, const char *first,
                          const char *second)
{
    fprintf(stream, "\n%-20s", title);
    for (const OvNamedGroup *named = ov_main_groups; named < ov_main_groups + OV_MAIN_GROUPS; named++)
        if (!isnan(number_at(json_object_get(breakdown, named->name), "ap")))
            fprintf(stream, " %*s %s %*s", FIRST_WIDTH - 1 - (int)strlen(first), named->name, first,
                    SECOND_WIDTH, second);
    fputc('\n', stream);
}

void ov_breakdown_print(FILE *stream, const json_t *breakdown)
{
    const char *key, *side = "";
    json_t *entry;
    size_t i;

    fprintf(stream, "%s: %s\n", text_at(breakdown, "name"),
            text_at(json_object_get(breakdown, "protocol"), "description"));
    print_heading(stream, breakdown, "rests on", "AP", "AR");
    print_groups(stream, breakdown, "(all classes)", breakdown, "ap", "ar");
    json_object_foreach (json_object_get(breakdown, "rests"), key, entry) {
        print_groups(stream, breakdown, key, entry, "ap", "ar");
    }
    json_array_foreach (json_object_get(breakdown, "mistakes"), i, entry) {
        if (number_at(json_object_get(entry, "mean"), "count") == 0)
            continue;
        if (!g_str_equal(side, text_at(entry, "side"))) {
            side = text_at(entry, "side");
            print_heading(stream, breakdown, side, "count", "costs");
        }
        print_groups(stream, breakdown, text_at(entry, "name"), entry, "count", "gain");
    }
    json_array_foreach (json_object_get(breakdown, "confusions"), i, entry) {
        fprintf(stream, "%s  %s, called %s: %.0f\n", i ? "" : "\nmissed for a wrong class\n",
                text_at(entry, "truth"), text_at(entry, "found"), number_at(entry, "count"));
    }
}
