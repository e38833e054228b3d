#include "base/tool.h"
#include "eval/eval_ap.h"

int main(int argc, char **argv)
{
    static OvEvalAp options = {.scoring = OV_EVAL_DEFAULTS};
    static char *output;
    g_autofree GOptionEntry *scoring = ov_eval_option_entries(&options.scoring);
    const GOptionEntry entries[] = {
        {"iou", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.ious,
         "A true positive has an IoU above this; give several as 0.25,0.5 (default 0.25)", "IOU"},
        {"format", 0, 0, G_OPTION_ARG_STRING, &options.format,
         "Print text, csv, markdown, latex or json (default: as -o ends, or else text)", "NAME"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Print JSON, with scores as fractions", NULL},
        {"per-class", 0, 0, G_OPTION_ARG_NONE, &options.per_class,
         "With several results: a row for each class, in place of one for each result", NULL},
        {"name", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.names,
         "What the table calls a result; give one for each (default: its file's name)", "TEXT"},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary =
                             "Score boxes against ground truth: average precision and recall for each class.",
                         .operands = "TRUTH PREDICTIONS...",
                         .min_operands = 2,
                         .max_operands = -1,
                         .options = {scoring, entries},
                         .output = &output,
                         .output_name = "TABLE.txt|.csv|.md|.tex|.json",
                         .output_optional = TRUE};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(ov_eval_ap(output, in[0], in + 1, &options, &error) ||
                              ov_eval_excuse(&options.scoring, error),
                          &error);
}
