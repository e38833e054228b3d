#include "base/tool.h"
#include "stages/cat/box_cat.h"
#include "stages/cat/inventory.h"

#include <float.h>
#include <stdio.h>

static OvBoxCat cat = {.min_score = -FLT_MAX, .nms_iou = 1};
static char *output, *only = "all", *frame = "world";
static gboolean inventory;

static const GOptionEntry options[] = {
    {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &cat.vocab,
     "Keep only these classes, and rename their aliases to them", "VOCAB"},
    {"truth", 0, 0, G_OPTION_ARG_NONE, &cat.truth,
     "With --vocab: the input is ground truth, with a dataset's raw labels", NULL},
    {"only", 0, 0, G_OPTION_ARG_STRING, &only, "With --vocab: keep base, novel or all classes (default all)",
     "NAME"},
    {"class", 0, 0, G_OPTION_ARG_STRING_ARRAY, &cat.classes, "Keep this class; may be repeated", "NAME"},
    {"scene", 0, 0, G_OPTION_ARG_STRING_ARRAY, &cat.scene_patterns,
     "Keep scenes that match, with * and ?; may be repeated", "PATTERN"},
    {"scenes", 0, 0, G_OPTION_ARG_FILENAME, &cat.scenes, "Keep this file's scenes", "SCENES.h5"},
    {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &cat.min_score, "Keep boxes that score at least this", "S"},
    {"nms", 0, 0, G_OPTION_ARG_DOUBLE, &cat.nms_iou, "Apply per-class non-maximum suppression at this IoU",
     "IOU"},
    {"top", 0, 0, G_OPTION_ARG_INT, &cat.top, "Keep each scene's N highest-scoring boxes (default 0: all)",
     "N"},
    {"frame", 0, 0, G_OPTION_ARG_STRING, &frame,
     "With --scenes: write boxes in world (default), source or camera coordinates", "NAME"},
    {"from-source", 0, 0, G_OPTION_ARG_NONE, &cat.from_source,
     "With --scenes: the input is in your own coordinates", NULL},
    {"inventory", 0, 0, G_OPTION_ARG_NONE, &inventory, "Print a count of the boxes by class, in place of CSV",
     NULL},
    G_OPTION_ENTRY_NULL};

static gboolean check_options(GError **error)
{
    static const char *const frames[] = {"world", "source", "camera", NULL};
    int pick, target;

    if (!ov_option_choice(&pick, "--only", only, OV_PICK_NAMES, error) ||
        !ov_option_choice(&target, "--frame", frame, frames, error) ||
        !ov_option_range("--nms", cat.nms_iou, 0, 1, error) ||
        !ov_option_range("--top", cat.top, 0, G_MAXINT, error))
        return FALSE;
    cat.pick = (OvPick)pick;
    cat.frame = (OvBoxFrame)target;
    if (inventory && g_strcmp0(output, "-") == 0)
        return ov_misuse(error, "--inventory and -o - both write to stdout");
    if (!cat.vocab && (cat.truth || cat.pick != OV_PICK_ALL))
        return ov_misuse(error, "--truth and --only need --vocab");
    if (cat.from_source && !cat.scenes)
        return ov_misuse(error, "--from-source needs --scenes");
    return cat.scenes || cat.frame == OV_FRAME_WORLD || ov_misuse(error, "--frame needs --scenes");
}

static gboolean write_result(const OvBoxes *boxes, GError **error)
{
    if (output && !ov_boxes_write(boxes, output, error))
        return FALSE;
    if (inventory) {
        g_autofree char *text = ov_inventory(boxes);

        fputs(text, stdout);
    }
    return output || inventory || ov_boxes_write_csv(boxes, "-", error);
}

int main(int argc, char **argv)
{
    const OvTool tool = {
        .summary =
            "Join, filter and convert boxes. The result is HDF5, CSV or JSON, as -o ends; without -o, CSV.",
        .operands = "BOXES...",
        .min_operands = 1,
        .max_operands = -1,
        .options = {options},
        .output = &output,
        .output_name = "BOXES.h5|.csv|.json",
        .output_optional = TRUE,
        .in_place = TRUE};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    GError *error = NULL;
    g_autoptr(OvBoxes) boxes = check_options(&error) ? ov_box_cat(in, &cat, &error) : NULL;

    return ov_tool_finish(boxes && write_result(boxes, &error), &error);
}
