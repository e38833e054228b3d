#include "base/tool.h"
#include "stages/view/view.h"

int main(int argc, char **argv)
{
    static OvViewOptions options = OV_VIEW_DEFAULTS;
    g_autofree char *output = NULL;
    const GOptionEntry entries[] = {
        {"truth", 0, 0, G_OPTION_ARG_FILENAME, &options.truth_path,
         "The ground truth (default: a file among BOXES called truth.*)", "TRUTH"},
        {"detections", 0, 0, G_OPTION_ARG_FILENAME, &options.detections_path,
         "Draw these 2D detections on the frames", "DETECTIONS.h5"},
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &options.vocab_path,
         "Map the ground truth's raw labels to these classes", "VOCAB"},
        {"edits", 0, 0, G_OPTION_ARG_FILENAME, &options.edits_path,
         "Earlier corrections of the objects, for the page to show and to save again", "EDITS.csv"},
        {"scene", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.scene_names,
         "Show this scene; for a page it may be repeated", "NAME"},
        {"frame", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.frame_names, "Show this frame; may be repeated",
         "NAME"},
        {"max-scenes", 0, 0, G_OPTION_ARG_INT, &options.max_scenes,
         "Put at most N scenes in a page (default 40)", "N"},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score,
         "Hide boxes that score less (default: chosen for each file)", "SCORE"},
        {"iou", 0, 0, G_OPTION_ARG_DOUBLE, &options.iou,
         "A true positive has an IoU above this (default 0.25)", "IOU"},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary = "Show scenes and their boxes: as a page that needs no server, a picture, "
                                    "a mesh, or the frames of a video.",
                         .operands = "SCENES.h5 [BOXES...]",
                         .min_operands = 1,
                         .max_operands = -1,
                         .options = {entries},
                         .output = &output,
                         .output_name = "PAGE.html|PICTURE.png|MESH.ply|FOLDER/"};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(ov_view(output, in[0], in + 1, &options, &error), &error);
}
