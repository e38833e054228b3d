#include "base/tool.h"
#include "stages/export/export.h"

static OvExportOptions export = {.max_points = -1};
static char *output, *format, *frame = "world", *objects;

static const GOptionEntry options[] = {
    {"objects", 0, 0, G_OPTION_ARG_FILENAME, &objects, "Write these objects' points or masks", "OBJECTS.h5"},
    {"format", 0, 0, G_OPTION_ARG_STRING, &format,
     "frames: images, depth and a COCO index; mmdet3d: points and boxes. With --objects, points: a PLY for "
     "each; cloud: one PLY with ids; coco: masks (default: frames, or points)",
     "NAME"},
    {"frame", 0, 0, G_OPTION_ARG_STRING, &frame,
     "points, cloud: write in world (default) coordinates, or in source, the capture's own", "NAME"},
    {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &export.vocab, "The classes to list and to keep", "VOCAB"},
    {"boxes", 0, 0, G_OPTION_ARG_FILENAME, &export.boxes,
     "mmdet3d: the ground truth or pseudo-labels to write", "BOXES"},
    {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &export.min_score, "Skip weaker boxes or objects (default 0)",
     "S"},
    {"max-points", 0, 0, G_OPTION_ARG_INT, &export.max_points,
     "Points of a scene, 0 for all (default: for mmdet3d a room's all and a frame's 50000; for objects "
     "8000000)",
     "N"},
    G_OPTION_ENTRY_NULL};

static gboolean check_options(GError **error)
{
    static const char *const formats[] = {"frames", "mmdet3d", "points", "cloud", "coco", NULL};
    static const char *const frames[] = {"world", "source", NULL};
    int choice = objects ? OV_EXPORT_POINTS : OV_EXPORT_FRAMES;

    if ((format && !ov_option_choice(&choice, "--format", format, formats, error)) ||
        !ov_option_choice(&export.in_source, "--frame", frame, frames, error) ||
        !ov_option_range("--min-score", export.min_score, 0, 1, error))
        return FALSE;
    export.format = (OvExportFormat)choice;
    export.objects = objects;
    if (g_str_equal(output, "-"))
        return ov_misuse(error, "-o must name a folder");
    if (export.boxes && choice != OV_EXPORT_MMDET3D)
        return ov_misuse(error, "--boxes needs --format mmdet3d");
    if ((objects != NULL) != (choice >= OV_EXPORT_POINTS))
        return ov_misuse(error, "--format %s %s --objects", formats[choice], objects ? "takes no" : "needs");
    return !export.in_source || choice == OV_EXPORT_POINTS || choice == OV_EXPORT_CLOUD ||
           ov_misuse(error, "--frame source needs --objects, with --format points or cloud");
}

int main(int argc, char **argv)
{
    const OvTool tool = {.summary = "Write scenes as other programs read them: frames for Detic or CuTR, "
                                    "mmdetection3d's indoor layout, or objects' points and masks.",
                         .operands = "SCENES.h5",
                         .min_operands = 1,
                         .max_operands = 1,
                         .options = {options},
                         .output = &output,
                         .output_name = "FOLDER"};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    GError *error = NULL;

    return ov_tool_finish(check_options(&error) && ov_export(output, in[0], &export, &error), &error);
}
