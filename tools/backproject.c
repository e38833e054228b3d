#include "stages/discover/lift/backproject.h"
#include "stages/discover/common/constants.h"

int main(int argc, char **argv)
{
    OvBackprojectOptions options = OV_BACKPROJECT_DEFAULTS;
    char *output = NULL;
    const GOptionEntry entries[] = {
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &options.vocab,
         "Lift these classes, with their sizes (default: the detections' own, from the shipped table)",
         "VOCAB"},
        {"method", 0, 0, G_OPTION_ARG_STRING, &options.method,
         "default (complete each object), paper (the cuboid around its pixels) or cluster (OV-3DET's)",
         "NAME"},
        OV_SHAPE_ENTRIES(options.shape),
        {"no-sizes", 0, 0, G_OPTION_ARG_NONE, &options.no_sizes,
         "Ignore the vocabulary's typical sizes, and learn them", NULL},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score,
         "Skip detections that score less (default 0)", "SCORE"},
        {"even-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.even_score,
         "The score at which the 2D detector is right half the time (default: learnt)", "SCORE"},
        {"base", 0, 0, G_OPTION_ARG_FILENAME, &options.base,
         "Annotated base boxes, from which to learn how often the 2D detector is right", "BOXES"},
        {"learn-priors", 0, 0, G_OPTION_ARG_NONE, &options.learn_priors,
         "Write what is learnt of sizes and scores, and no boxes", NULL},
        {"priors", 0, 0, G_OPTION_ARG_FILENAME, &options.priors,
         "Use what --learn-priors wrote for the whole set (default: learn from the inputs)", "PRIORS.h5"},
        {"partial", 0, 0, G_OPTION_ARG_NONE, &options.partial,
         "The scenes are part of a larger set, so an input may lack them all", NULL},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary = "Lift 2D detections to 3D boxes, using each frame's depth.",
                         .operands = "SCENES.h5 DETECTIONS.h5",
                         .min_operands = 2,
                         .max_operands = 2,
                         .options = {entries, ov_constants_options(OV_TOOL_LIFT)},
                         .output = &output,
                         .output_name = "LIFTED.h5|.csv|.json",
                         .shard = &options.shard};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(ov_backproject(output, in[0], in[1], &options, &error), &error);
}
