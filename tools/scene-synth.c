#include "base/tool.h"
#include "stages/synth/synth.h"

int main(int argc, char **argv)
{
    OvSynthOptions options = OV_SYNTH_DEFAULTS;
    g_autofree char *folder = NULL;
    const GOptionEntry entries[] = {
        {"rooms", 0, 0, G_OPTION_ARG_INT, &options.rooms, "Rooms; a fifth are for validation (default 20)",
         "N"},
        {"frames", 0, 0, G_OPTION_ARG_INT, &options.frames, "Frames in each room (default 12)", "N"},
        {"width", 0, 0, G_OPTION_ARG_INT, &options.width, "Width of the frames, which are 4:3 (default 320)",
         "PIXELS"},
        {"no-masks", 0, 0, G_OPTION_ARG_NONE, &options.no_masks, "Simulate a 2D detector without masks",
         NULL},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {
        .summary =
            "Generate furnished rooms in ScanNet's layout, with ground truth and simulated 2D detections.",
        .options = {entries},
        .output = &folder,
        .output_name = "FOLDER",
        .seed = &options.seed};
    g_autoptr(GError) error = NULL;

    g_strfreev(ov_tool_parse(&tool, argc, argv));
    return ov_tool_finish(ov_synth_write(folder, &options, &error), &error);
}
