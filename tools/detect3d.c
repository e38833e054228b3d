#include "stages/detect3d/detect3d.h"

static gboolean run_stream(const char *out, GStrv in, const OvDetect3dOptions *options, GError **error)
{
    if ((in[1] && !g_str_equal(in[1], "-")) || g_str_equal(in[0], "-"))
        return ov_misuse(error, "--stream reads its clouds from stdin, and takes only MODEL.h5");
    if ((out && !g_str_equal(out, "-")) || options->fold || options->detect.shard.count)
        return ov_misuse(error, "--stream prints to stdout, and takes no -o, --fold or --shard");
    return ov_detect3d_stream(in[0], options, error);
}

static gboolean run_files(const char *out, GStrv in, const OvDetect3dOptions *options, GError **error)
{
    if (!in[1])
        return ov_misuse(error, "expected MODEL.h5 SCENES.h5, found 1 argument");
    if (!out)
        return ov_misuse(error, "expected -o PREDICTIONS.h5");
    return options->up ? ov_misuse(error, "--up needs --stream")
                       : ov_detect3d_files(out, in[0], in[1], options, error);
}

int main(int argc, char **argv)
{
    g_auto(OvDetect3dOptions) options = {.detect = OV_DETECT_DEFAULTS};
    g_autofree char *out = NULL;
    gboolean stream = FALSE;
    GError *error = NULL;
    const GOptionEntry entries[] = {
        {"classes", 0, 0, G_OPTION_ARG_FILENAME, &options.classes,
         "Detect these classes, which may be zero-shot (default: those of training)", "CLASSES.h5"},
        {"siglip", 0, 0, G_OPTION_ARG_FILENAME, &options.detect.siglip,
         "For zero-shot classes: the SigLIP that embedded train3d's --things, if not the default", "MODEL"},
        {"agnostic", 0, 0, G_OPTION_ARG_NONE, &options.detect.agnostic,
         "Give class-agnostic boxes, one for each object", NULL},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.detect.min_score,
         "Drop boxes that score less (default " G_STRINGIFY(OV_DETECT_MIN_SCORE) ")", "S"},
        {"max-boxes", 0, 0, G_OPTION_ARG_INT, &options.detect.max_boxes,
         "Keep this many boxes a scene (default: " G_STRINGIFY(OV_DETECT_MAX_BOXES) " for each room of it)",
         "N"},
        {"nms", 0, 0, G_OPTION_ARG_DOUBLE, &options.detect.nms_iou,
         "Merge boxes of one class that overlap more (default: the preset's)", "IOU"},
        {"views", 0, 0, G_OPTION_ARG_INT, &options.detect.views,
         "Test-time augmentation: merge N mirrored and rotated copies of each scene (default: the preset's)",
         "N"},
        {"fold", 0, 0, G_OPTION_ARG_STRING, &options.fold,
         "Do only the scenes that train3d --hold-out I/N left out", "I/N"},
        {"stream", 0, 0, G_OPTION_ARG_NONE, &stream,
         "Read PLY clouds from stdin, in place of SCENES.h5, and print a line of JSON for each", NULL},
        {"up", 0, 0, G_OPTION_ARG_STRING, &options.up,
         "With --stream: an axis such as +z or -y, or a vector X,Y,Z (default: found once)", "UP"},
        OV_DEVICE_OPTION_ENTRIES(&options.detect.device),
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) in =
        ov_tool_parse(&(OvTool){.summary = "Find boxes in scenes' points with a trained detector.",
                                .operands = "MODEL.h5 [SCENES.h5]",
                                .min_operands = 1,
                                .max_operands = 2,
                                .options = {entries},
                                .output = &out,
                                .output_name = "PREDICTIONS.h5|.csv|.json",
                                .output_optional = TRUE,
                                .shard = &options.detect.shard},
                      argc, argv);

    return ov_tool_finish(
        stream ? run_stream(out, in, &options, &error) : run_files(out, in, &options, &error), &error);
}
