#include "base/tool.h"
#include "stages/edit/edit.h"

int main(int argc, char **argv)
{
    g_autofree char *output = NULL;
    const OvTool tool = {
        .summary = "Apply the corrections that scene-view's page saved to objects or pseudo-labels.",
        .operands = "SCENES.h5 BOXES EDITS.csv",
        .min_operands = 3,
        .max_operands = 3,
        .output = &output,
        .output_name = "BOXES.h5|.csv|.json"};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;
    g_autoptr(OvBoxes) corrected = ov_box_edit(in[0], in[1], in[2], &error);

    return ov_tool_finish(corrected && ov_boxes_write(corrected, output, &error), &error);
}
