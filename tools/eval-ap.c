#include "base/tool.h"
#include "eval/summary.h"

int main(int argc, char **argv)
{
    static OvEvalOptions options = OV_EVAL_DEFAULTS;
    gboolean json = FALSE;
    g_autofree GOptionEntry *scoring = ov_eval_option_entries(&options);
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with scores as fractions", NULL},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary =
                             "Score boxes against ground truth: average precision and recall for each class.",
                         .operands = "TRUTH PREDICTIONS",
                         .min_operands = 2,
                         .max_operands = 2,
                         .options = {scoring, entries}};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(
        ov_eval_files(in[0], in[1], &options, json, &error) || ov_eval_excuse(&options, error), &error);
}
