#include "base/tool.h"
#include "stages/export/export.h"

int main(int argc, char **argv)
{
    static const char *const formats[] = {"frames", "mmdet3d", NULL};
    static OvExportOptions export = {.max_points = -1};
    static char *output, *format = "frames";
    static const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &format,
         "frames (default): images, depth and a COCO index; mmdet3d: points and boxes", "NAME"},
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &export.vocab, "The classes to list and to keep", "VOCAB"},
        {"boxes", 0, 0, G_OPTION_ARG_FILENAME, &export.boxes,
         "mmdet3d: the ground truth or pseudo-labels to write", "BOXES"},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &export.min_score, "mmdet3d: skip weaker boxes (default 0)",
         "S"},
        {"max-points", 0, 0, G_OPTION_ARG_INT, &export.max_points,
         "mmdet3d: points of a scene, 0 for all (default: a room's all, a frame's 50000)", "N"},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary = "Write scenes as other models read them: frames for Detic or CuTR, or "
                                    "mmdetection3d's indoor layout.",
                         .operands = "SCENES.h5",
                         .min_operands = 1,
                         .max_operands = 1,
                         .options = {options},
                         .output = &output,
                         .output_name = "FOLDER"};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    GError *error = NULL;
    int choice = 0;
    gboolean ok =
        ov_option_choice(&choice, "--format", format, formats, &error) &&
        ov_option_range("--min-score", export.min_score, 0, 1, &error) &&
        (!g_str_equal(output, "-") || ov_misuse(&error, "-o must name a folder")) &&
        (!export.boxes || choice == OV_EXPORT_MMDET3D || ov_misuse(&error, "--boxes needs --format mmdet3d"));

    export.format = (OvExportFormat)choice;
    return ov_tool_finish(ok && ov_export(output, in[0], &export, &error), &error);
}
