#include "stages/detect3d/detect3d.h"

int main(int argc, char **argv)
{
    g_auto(OvDetect3dOptions) options = {.detect = OV_DETECT_DEFAULTS};
    g_autofree char *out = NULL;
    GError *error = NULL;
    const GOptionEntry entries[] = {
        {"classes", 0, 0, G_OPTION_ARG_FILENAME, &options.classes,
         "Detect these classes, which may be zero-shot (default: those of training)", "CLASSES.h5"},
        {"agnostic", 0, 0, G_OPTION_ARG_NONE, &options.detect.agnostic,
         "Give class-agnostic boxes, one for each object", NULL},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.detect.min_score,
         "Drop boxes that score less (default " G_STRINGIFY(OV_DETECT_MIN_SCORE) ")", "S"},
        {"max-boxes", 0, 0, G_OPTION_ARG_INT, &options.detect.max_boxes,
         "Keep this many boxes a scene (default " G_STRINGIFY(OV_DETECT_MAX_BOXES) ")", "N"},
        {"nms", 0, 0, G_OPTION_ARG_DOUBLE, &options.detect.nms_iou,
         "Merge boxes of one class that overlap more (default: the preset's)", "IOU"},
        {"views", 0, 0, G_OPTION_ARG_INT, &options.detect.views,
         "Test-time augmentation: merge N mirrored and rotated copies of each scene (default: the preset's)",
         "N"},
        {"fold", 0, 0, G_OPTION_ARG_STRING, &options.fold,
         "Do only the scenes that train3d --hold-out I/N left out", "I/N"},
        OV_DEVICE_OPTION_ENTRIES(&options.detect.device),
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) in =
        ov_tool_parse(&(OvTool){.summary = "Find boxes in scenes' points with a trained detector.",
                                .operands = "MODEL.h5 SCENES.h5",
                                .min_operands = 2,
                                .max_operands = 2,
                                .options = {entries},
                                .output = &out,
                                .output_name = "PREDICTIONS.h5",
                                .shard = &options.detect.shard},
                      argc, argv);

    return ov_tool_finish(ov_detect3d_files(out, in[0], in[1], &options, &error), &error);
}
