#include "stages/discover/common/constants.h"
#include "stages/discover/match/match.h"

int main(int argc, char **argv)
{
    OvMatchOptions options = OV_MATCH_DEFAULTS;
    char *output = NULL;
    const GOptionEntry entries[] = {
        {"method", 0, 0, G_OPTION_ARG_STRING, &options.method,
         "default (fuse views, then pair), paper (Eq. 1 and 2), 2d (the lifted boxes), 3d (named proposals), "
         "second (labels, revised by a detector's predictions) or objects (one row for each thing, from "
         "labels)",
         "NAME"},
        {"scenes", 0, 0, G_OPTION_ARG_FILENAME, &options.scenes,
         "Label only these scenes, and let their depth choose between a pair's boxes", "SCENES.h5"},
        {"base", 0, 0, G_OPTION_ARG_FILENAME, &options.base, "Annotated base boxes, not to be found again",
         "BOXES"},
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &options.vocab, "The classes, base and novel", "VOCAB"},
        {"min-iou", 0, 0, G_OPTION_ARG_DOUBLE, &options.rule.min_iou,
         "Never pair boxes that overlap less (default 0.1)", "IOU"},
        {"score-weight", 0, 0, G_OPTION_ARG_DOUBLE, &options.rule.score_weight,
         "Weight of the two confidences in a pair's cost (default 0.1)", "W"},
        {"min-score2d", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score2d,
         "Skip lifted boxes whose detection scores less (default 0)", "SCORE"},
        {"min-score3d", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score3d,
         "Skip proposals that score less (default 0; for the paper's method on proposals from masks, 0.1)",
         "SCORE"},
        {"base-iou", 0, 0, G_OPTION_ARG_DOUBLE, &options.base_iou,
         "Drop labels that overlap a base box more (default 0.25)", "IOU"},
        {"max-per-frame", 0, 0, G_OPTION_ARG_INT, &options.max_per_frame,
         "Default method: past this many labels from a frame keep only sure ones (default 0, which keeps "
         "all)",
         "N"},
        {"per-frame", 0, 0, G_OPTION_ARG_NONE, &options.per_frame,
         "Paper's method: pair each frame's boxes on their own, then vote", NULL},
        {"unlisted", 0, 0, G_OPTION_ARG_NONE, &options.objects.unlisted,
         "Objects: also report things that fit no class, as 'object'", NULL},
        {"raw-scores", 0, 0, G_OPTION_ARG_NONE, &options.objects.raw_scores,
         "Objects: the labels are of method paper, 2d or 3d, whose scores are not probabilities", NULL},
        {"no-sizes", 0, 0, G_OPTION_ARG_NONE, &options.no_sizes, "Ignore the classes' typical sizes", NULL},
        OV_SHAPE_ENTRIES(options.shape),
        {"partial", 0, 0, G_OPTION_ARG_NONE, &options.partial,
         "The scenes are part of a larger set, so an input may lack them all", NULL},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary = "Make labels by matching lifted 2D detections with 3D proposals.",
                         .operands = "LIFTED.h5 PROPOSALS.h5",
                         .min_operands = 2,
                         .max_operands = 2,
                         .options = {entries, ov_constants_options(OV_TOOL_MATCH)},
                         .output = &output,
                         .output_name = "LABELS.h5|.csv|.json",
                         .shard = &options.shard};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(ov_match_files(output, in[0], in[1], &options, &error), &error);
}
