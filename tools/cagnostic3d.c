#include "stages/discover/common/constants.h"
#include "stages/discover/propose/propose.h"

int main(int argc, char **argv)
{
    OvProposeOptions options = {0};
    char *output = NULL;
    const GOptionEntry entries[] = {
        {"regions", 0, 0, G_OPTION_ARG_FILENAME, &options.regions,
         "Lift these class-agnostic masks and merge their views; geometry adds the rest", "REGIONS.h5"},
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options.model, "Run this detector, instead of using geometry",
         "MODEL.h5"},
        {"import", 0, 0, G_OPTION_ARG_FILENAME, &options.import,
         "Take another model's boxes: CSV, HDF5, or JSON in cameras' frames as CuTR's; a trained detector is "
         "run",
         "BOXES"},
        {"frame", 0, 0, G_OPTION_ARG_STRING, &options.frame,
         "Imported CSV is in the world (default) or in the source, your own coordinates", "NAME"},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score, "Drop proposals that score less",
         "SCORE"},
        {"max-boxes", 0, 0, G_OPTION_ARG_INT, &options.max_boxes, "Keep each scene's N best", "N"},
        OV_SHAPE_ENTRIES(options.shape),
        OV_DEVICE_OPTION_ENTRIES(&options.device),
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {
        .summary = "Propose 3D boxes without classes: from 2D masks, geometry, a trained model or a file.",
        .operands = "SCENES.h5",
        .min_operands = 1,
        .max_operands = 1,
        .options = {entries, ov_constants_options(OV_TOOL_PROPOSE)},
        .output = &output,
        .output_name = "PROPOSALS.h5|.csv|.json",
        .shard = &options.shard};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    return ov_tool_finish(ov_propose_files(output, in[0], &options, &error), &error);
}
