#include "stages/import/frame_choice.h"
#include "stages/import/import.h"

enum { ROOM, FRAME, MAX_COUNT = 1000000 };

static const char *const PROTOCOLS[] = {"room", "frame", NULL};

int main(int argc, char **argv)
{
    static OvImportOptions options = {
        .split = "all", .max_frames = OV_FRAMES_BY_SIZE, .stride = 1, .voxel_m = 0.02};
    static char *out, *truth, *protocol = "room";
    static gboolean list, list_inputs, digest;
    static const GOptionEntry entries[] = {
        {"truth", 0, 0, G_OPTION_ARG_FILENAME, &truth, "Write the ground-truth boxes here",
         "TRUTH.h5|.csv|.json"},
        {"split", 0, 0, G_OPTION_ARG_FILENAME, &options.split,
         "train, val, test, all (default) or a file of scans' names", "SPLIT"},
        {"dataset", 0, 0, G_OPTION_ARG_STRING, &options.source.dataset,
         "scannet, sunrgbd, synthetic or custom (default: told from the files)", "NAME"},
        {"protocol", 0, 0, G_OPTION_ARG_STRING, &protocol, "What a scene is: room (default) or frame",
         "UNIT"},
        {"index", 0, 0, G_OPTION_ARG_FILENAME, &options.index, "Keep the frames that this COCO index lists",
         "COCO.json"},
        {"max-frames", 0, 0, G_OPTION_ARG_INT, &options.max_frames,
         "Otherwise keep this many of a scan, those that show the most (default: 100, or more of a large "
         "one; 0 for all)",
         "N"},
        {"stride", 0, 0, G_OPTION_ARG_INT, &options.stride, "Choose them from every Nth frame (default 1)",
         "N"},
        {"voxel", 0, 0, G_OPTION_ARG_DOUBLE, &options.voxel_m,
         "Spacing of the points fused from depth (default 0.02)", "METRES"},
        {"capture", 0, 0, G_OPTION_ARG_FILENAME, &options.source.capture,
         "Intrinsics, units, pose convention or up of own captures", "CAPTURE.yaml"},
        {"boxes", 0, 0, G_OPTION_ARG_FILENAME, &options.boxes,
         "Take the ground truth from here (default: boxes.csv in SOURCE)", "BOXES"},
        {"annotation", 0, 0, G_OPTION_ARG_STRING, &options.source.annotation,
         "SUN RGB-D's boxes: v1, v2 or json (default: the first that is there)", "VERSION"},
        {"label-table", 0, 0, G_OPTION_ARG_FILENAME, &options.source.labels,
         "ScanNet's scannetv2-labels.combined.tsv, if it is not in SOURCE", "FILE"},
        {"list", 0, 0, G_OPTION_ARG_NONE, &list, "Only print the scans' names", NULL},
        {"list-inputs", 0, 0, G_OPTION_ARG_NONE, &list_inputs, "Only print the files that would be read",
         NULL},
        {"digest", 0, 0, G_OPTION_ARG_NONE, &digest,
         "Only print a digest of those files' names, sizes and times, then the scans' names", NULL},
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) in = ov_tool_parse(
        &(OvTool){.summary = "Read ScanNet, SUN RGB-D, own captures or a point cloud into a scenes file.",
                  .operands = "SOURCE",
                  .min_operands = 1,
                  .max_operands = 1,
                  .options = {entries},
                  .output = &out,
                  .output_name = "SCENES.h5",
                  .output_optional = TRUE,
                  .other_outputs = {&truth},
                  .shard = &options.shard},
        argc, argv);
    g_autoptr(GError) error = NULL;
    int unit = ROOM;
    gboolean listing = list || list_inputs || digest;
    OvListing what = digest ? OV_LIST_DIGEST : list_inputs ? OV_LIST_INPUTS : OV_LIST_SCANS;
    gboolean ok = ov_option_choice(&unit, "--protocol", protocol, PROTOCOLS, &error) &&
                  ov_option_range("--max-frames", options.max_frames, OV_FRAMES_BY_SIZE, MAX_COUNT, &error) &&
                  ov_option_range("--stride", options.stride, 1, MAX_COUNT, &error) &&
                  ov_option_range("--voxel", options.voxel_m, 0.002, 1, &error) &&
                  (listing || out || ov_misuse(&error, "expected -o SCENES.h5"));

    options.source.by_frames = unit == FRAME;
    ok = ok && (listing ? ov_import_list(in[0], what, &options, &error)
                        : ov_import(out, truth, in[0], &options, &error));
    return ov_tool_finish(ok, &error);
}
