#include "models/detector/detect.h"

static gboolean run(const char *out, const char *model, const char *scenes_path,
                    const OvDetectOptions *options, GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvBoxes) boxes = scenes ? ov_detect_boxes(model, scenes, options, error) : NULL;

    return boxes && ov_boxes_write(boxes, out, error);
}

int main(int argc, char **argv)
{
    g_auto(OvDetectOptions) options = OV_DETECT_DEFAULTS;
    g_autofree char *out = NULL;
    GError *error = NULL;
    const GOptionEntry entries[] = {
        {"classes", 0, 0, G_OPTION_ARG_FILENAME, &options.classes,
         "Look for these names, which may be new to the model (default: those of training)", "CLASSES.h5"},
        {"agnostic", 0, 0, G_OPTION_ARG_NONE, &options.agnostic,
         "Give one box for each object, with no class", NULL},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score,
         "Drop boxes that score less (default " G_STRINGIFY(OV_DETECT_MIN_SCORE) ")", "S"},
        {"max-boxes", 0, 0, G_OPTION_ARG_INT, &options.max_boxes,
         "Keep this many boxes a scene (default " G_STRINGIFY(OV_DETECT_MAX_BOXES) ")", "N"},
        {"nms", 0, 0, G_OPTION_ARG_DOUBLE, &options.nms_iou,
         "Merge boxes of one class that overlap more (default: the preset's)", "IOU"},
        {"views", 0, 0, G_OPTION_ARG_INT, &options.views,
         "Vote over N mirrored and turned copies of each scene (default: the preset's)", "N"},
        {"fold", 0, 0, G_OPTION_ARG_STRING, &options.fold,
         "Do only the scenes that train3d --hold-out I/N left out", "I/N"},
        OV_DEVICE_OPTION_ENTRIES(&options.device),
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) in =
        ov_tool_parse(&(OvTool){.summary = "Find boxes in scenes' points with a trained detector.",
                                .operands = "MODEL.h5 SCENES.h5",
                                .min_operands = 2,
                                .max_operands = 2,
                                .options = {entries},
                                .output = &out,
                                .output_name = "PREDICTIONS.h5",
                                .shard = &options.shard},
                      argc, argv);

    return ov_tool_finish(run(out, in[0], in[1], &options, &error), &error);
}
