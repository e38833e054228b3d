#include "base/tool.h"
#include "stages/cat/scene_cat.h"
#include "store/scenes.h"

int main(int argc, char **argv)
{
    static OvSceneCat cat;
    static char *output;
    static gboolean index;
    static const GOptionEntry options[] = {
        {"index", 0, 0, G_OPTION_ARG_NONE, &index,
         "Write a small file that refers to the inputs, and copy nothing", NULL},
        {"scene", 0, 0, G_OPTION_ARG_STRING_ARRAY, &cat.scene_patterns,
         "Keep scenes that match, with * and ?; may be repeated", "PATTERN"},
        {"no-color", 0, 0, G_OPTION_ARG_NONE, &cat.no_color, "Leave out the colour images", NULL},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {
        .summary = "Join scenes files, or copy scenes out of them. Without -o, list the scenes as CSV.",
        .operands = "SCENES.h5...",
        .min_operands = 1,
        .max_operands = -1,
        .options = {options},
        .output = &output,
        .output_name = "SCENES.h5",
        .output_optional = TRUE};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    GError *error = NULL;

    if (index && (!output || cat.scene_patterns || cat.no_color))
        return ov_tool_finish(ov_misuse(&error, "--index needs -o, and takes whole files"), &error);
    return ov_tool_finish(
        index ? ov_scenes_write_index(output, in, &error) : ov_scene_cat(output, in, &cat, &error), &error);
}
