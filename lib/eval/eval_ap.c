#include "eval/eval_ap.h"

#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tool.h"
#include "eval/compare.h"
#include "eval/stage.h"
#include "eval/summary.h"

/* In the order of OvTableFormat. */
static const char *const FORMATS[] = {"text", "csv", "markdown", "latex", "json", NULL};
static const char *const ENDINGS[] = {".txt", ".csv", ".md", ".tex", ".json", NULL};
enum { JSON = OV_TABLE_LATEX + 1, MAX_IOUS = 100 };

static gboolean choose_format(int *format, const char *output, const OvEvalAp *options, GError **error)
{
    const char *asked = options->format ? options->format : options->json ? "json" : NULL;

    if (!ov_option_choice(format, "--format", asked ? asked : "text", FORMATS, error))
        return FALSE;
    if (options->json && *format != JSON)
        return ov_misuse(error, "--json and --format %s disagree", asked);
    for (int f = 0; output && ENDINGS[f]; f++)
        if (ov_path_has_ending(output, ENDINGS[f])) {
            if (asked && f != *format)
                return ov_misuse(error, "-o %s: expected a name ending in %s for %s", output,
                                 ENDINGS[*format], asked);
            *format = f;
        }
    return TRUE;
}

/* Doubles, each once, in the order given. */
static GArray *parse_ious(const OvEvalAp *options, GError **error)
{
    g_autoptr(GArray) ious = g_array_new(FALSE, FALSE, sizeof(double));
    g_autofree char *list = options->ious ? g_strjoinv(",", options->ious) : NULL;
    g_auto(GStrv) words = list ? g_strsplit(*list ? list : " ", ",", -1) : NULL;

    if (!words)
        g_array_append_val(ious, options->scoring.iou);
    for (GStrv word = words; word && *word; word++) {
        double iou;
        guint known = 0;

        if (!ov_text_number(&iou, *word) || ious->len == MAX_IOUS) {
            ov_misuse(error, "--iou: expected up to %d numbers, such as 0.25,0.5; found '%.40s'", MAX_IOUS,
                      list);
            return NULL;
        }
        if (!ov_option_range("--iou", iou, 0, OV_IOU_MAX, error))
            return NULL;
        while (known < ious->len && g_array_index(ious, double, known) != iou)
            known++;
        if (known == ious->len)
            g_array_append_val(ious, iou);
    }
    return g_steal_pointer(&ious);
}

/* One score is an object, and several are an array of them. */
static void write_json(FILE *stream, const OvComparison *comparison)
{
    const size_t n = comparison->n_results * comparison->n_ious;
    g_autoptr(json_t) all = json_array();

    for (size_t i = 0; i < n; i++) {
        json_t *scores = ov_scores_json(comparison->scores[i]);

        if (n > 1)
            json_object_set_new(scores, "result", json_string(comparison->names[i / comparison->n_ious]));
        json_array_append_new(all, scores);
    }
    json_dumpf(n > 1 ? all : json_array_get(all, 0), stream, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
    fputc('\n', stream);
}

static void write_scores(FILE *stream, const OvComparison *comparison, int format, gboolean per_class)
{
    if (format == JSON) {
        write_json(stream, comparison);
    } else if (format == OV_TABLE_TEXT && comparison->n_results * comparison->n_ious == 1) {
        ov_scores_print(stream, comparison->scores[0]);
    } else {
        g_autoptr(OvTable) table = per_class || comparison->n_results == 1 ? ov_table_of_classes(comparison)
                                                                           : ov_table_of_results(comparison);

        ov_table_write(stream, table, (OvTableFormat)format);
        for (guint i = 0; format == OV_TABLE_CSV && i < table->notes->len; i++)
            ov_note("%s", (char *)table->notes->pdata[i]);
    }
}

static gboolean score_and_write(FILE *stream, const OvTruth *truth, const GPtrArray *results,
                                const GArray *ious, int format, const OvEvalAp *options, GError **error)
{
    g_autofree OvTruth *truths = g_new(OvTruth, ious->len); /* views of `truth`, each with its IoU */
    g_autofree char **names = g_new(char *, results->len);
    g_autoptr(GPtrArray) matchings = g_ptr_array_new_with_free_func((GDestroyNotify)ov_matching_free);
    g_autoptr(GPtrArray) scores = g_ptr_array_new_with_free_func((GDestroyNotify)ov_scores_free);

    for (guint i = 0; i < ious->len; i++) {
        truths[i] = *truth;
        truths[i].options.iou = g_array_index(ious, double, i);
    }
    for (guint r = 0; r < results->len; r++) {
        const OvStage *result = results->pdata[r];

        names[r] = options->names ? options->names[r] : result->name;
        for (guint i = 0; i < ious->len; i++) {
            OvMatching *matching = ov_match_truth(&truths[i], result->boxes, result->path, error);

            if (!matching)
                return FALSE;
            g_ptr_array_add(matchings, matching);
            g_ptr_array_add(scores, ov_scores_new(matching, (OvIgnored){0}));
        }
    }
    for (size_t r = 0; r < results->len; r++)
        ov_scores_warn(scores->pdata[r * ious->len], results->len > 1 ? names[r] : NULL);
    write_scores(stream, &(OvComparison){results->len, ious->len, names, (OvScores **)scores->pdata}, format,
                 options->per_class);
    return TRUE;
}

gboolean ov_eval_ap(const char *output, const char *truth_path, char *const *results, const OvEvalAp *options,
                    GError **error)
{
    const guint n_results = g_strv_length((GStrv)results);
    int format;

    if (options->names && g_strv_length(options->names) != n_results)
        return ov_misuse(error, "--name: expected one for each of %u results, found %u", n_results,
                         g_strv_length(options->names));

    g_autoptr(GArray) ious =
        choose_format(&format, output, options, error) ? parse_ious(options, error) : NULL;
    g_autoptr(OvTruth) truth = ious ? ov_truth_read(truth_path, &options->scoring, error) : NULL;
    g_autoptr(GPtrArray) stages = truth ? ov_stages_read(results, error) : NULL;
    g_autoptr(OvOutput) file = stages && output ? ov_output_open(output, error) : NULL;

    return stages && (file || !output) &&
           score_and_write(file ? ov_output_stream(file) : stdout, truth, stages, ious, format, options,
                           error) &&
           (!file || ov_output_commit(file, error));
}
