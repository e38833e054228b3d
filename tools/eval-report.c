#include "base/parallel.h"
#include "base/tool.h"
#include "stages/view/report.h"

int main(int argc, char **argv)
{
    static OvReportOptions options = {.eval = OV_EVAL_DEFAULTS};
    g_autofree char *output = NULL;
    g_autofree GOptionEntry *scoring = ov_eval_option_entries(&options.eval);
    const GOptionEntry entries[] = {{"iou", 0, 0, G_OPTION_ARG_DOUBLE, &options.eval.iou,
                                     "A true positive has an IoU above this (default 0.25)", "IOU"},
                                    {"scenes", 0, 0, G_OPTION_ARG_FILENAME, &options.scenes_path,
                                     "The scenes of --detections", "SCENES.h5"},
                                    {"detections", 0, 0, G_OPTION_ARG_FILENAME, &options.detections_path,
                                     "Report which false negatives the 2D detector missed or misclassified",
                                     "DETECTIONS.h5"},
                                    {"log", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.log_paths,
                                     "Plot this training log; may be repeated", "LOSSES.csv"},
                                    G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary =
                             "Break false positives and false negatives down by cause: as text, or with -o "
                             "as an HTML page with every class's AP and precision-recall curve.",
                         .operands = "TRUTH BOXES...",
                         .min_operands = 2,
                         .max_operands = -1,
                         .options = {scoring, entries},
                         .output = &output,
                         .output_name = "REPORT.html",
                         .output_optional = TRUE};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;
    gboolean ok = ov_threads_start(&error) && ov_report(output, in[0], in + 1, &options, &error);

    return ov_tool_finish(ok || ov_eval_excuse(&options.eval, error), &error);
}
