#include "stages/view/report.h"

#include "base/output.h"
#include "eval/breakdown.h"
#include "stages/view/html.h"
#include "stages/view/losses.h"

static json_t *read_logs(char *const *paths, GError **error)
{
    g_autoptr(json_t) logs = json_array();

    for (size_t i = 0; paths && paths[i]; i++)
        if (json_array_append_new(logs, ov_losses_read(paths[i], error)) != 0)
            return NULL;
    return g_steal_pointer(&logs);
}

static json_t *break_down_stages(const char *truth_path, char *const *box_paths,
                                 const OvReportOptions *options, GError **error)
{
    g_autoptr(OvTruth) truth = ov_truth_read(truth_path, &options->eval, error);
    g_autoptr(GPtrArray) stages = truth ? ov_stages_read(box_paths, error) : NULL;
    g_autoptr(OvScenes) scenes = NULL;
    g_autoptr(OvDetections) detections = NULL;

    if (!stages)
        return NULL;
    if (options->scenes_path) {
        scenes = ov_scenes_open(options->scenes_path, error);
        if (!scenes ||
            !ov_check_same_scenes(scenes, truth_path, &truth->boxes->protocol, truth->boxes->scenes, error))
            return NULL;
        detections = ov_detections_open_for(options->detections_path, scenes, error);
        if (!detections)
            return NULL;
    }
    for (guint i = 0; i < stages->len; i++)
        if (!ov_stage_evaluate(stages->pdata[i], truth, scenes, detections, error))
            return NULL;
    json_t *breakdowns = json_array();

    for (guint i = 0; i < stages->len; i++)
        json_array_append_new(breakdowns, ov_breakdown(stages->pdata[i]));
    return breakdowns;
}

static gboolean write_page(const char *path, json_t *breakdowns, json_t *logs, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);

    if (!output)
        return FALSE;
    ov_html_begin(ov_output_stream(output), OV_PAGE_REPORT);
    ov_html_put_data(ov_output_stream(output), "stages", breakdowns);
    ov_html_put_data(ov_output_stream(output), "logs", logs);
    ov_html_end(ov_output_stream(output), OV_PAGE_REPORT);
    return ov_output_commit(output, error);
}

gboolean ov_report(const char *output, const char *truth_path, char *const *box_paths,
                   const OvReportOptions *options, GError **error)
{
    if (!options->scenes_path != !options->detections_path)
        return ov_misuse(error, "expected --scenes and --detections together, found only one");
    if (options->log_paths && !output)
        return ov_misuse(error, "--log: expected -o REPORT.html, since text has no curves");
    g_autoptr(json_t) logs = read_logs(options->log_paths, error);
    g_autoptr(json_t) breakdowns = logs ? break_down_stages(truth_path, box_paths, options, error) : NULL;

    if (!breakdowns)
        return FALSE;
    if (output)
        return write_page(output, breakdowns, logs, error);
    for (size_t i = 0; i < json_array_size(breakdowns); i++) {
        fputs(i ? "\n\n" : "", stdout);
        ov_breakdown_print(stdout, json_array_get(breakdowns, i));
    }
    return TRUE;
}
