#include "base/tool.h"
#include "stages/import2d/detection_import.h"

int main(int argc, char **argv)
{
    static const char *const numberings[] = {"id", "from-0", "from-1", NULL};
    static OvDetectionImport import;
    static char *output, *categories = "id", *form, *scale;
    static const GOptionEntry options[] = {
        {"index", 0, 0, G_OPTION_ARG_FILENAME, &import.index,
         "The images and categories of COCO or LVIS results", "COCO.json"},
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &import.vocab, "Keep these classes, under these names",
         "VOCAB"},
        {"names", 0, 0, G_OPTION_ARG_FILENAME, &import.names,
         "YOLO's class names: its dataset YAML, or a name a line (default: classes.txt in the folder)",
         "FILE"},
        {"categories", 0, 0, G_OPTION_ARG_STRING, &categories,
         "What category_id holds: id (default), or a position in the list, from-0 or from-1", "NAME"},
        {"bbox", 0, 0, G_OPTION_ARG_STRING, &form,
         "A box's four numbers: xywh, xyxy, cxcywh or yxyx (default: as the format has them)", "FORM"},
        {"bbox-scale", 0, 0, G_OPTION_ARG_STRING, &scale,
         "Their unit: pixels, fractions, or WIDTHxHEIGHT of the whole image (default: the format's)", "UNIT"},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &import.min_score, "Skip weaker detections (default 0)",
         "S"},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary = "Import a 2D detector's results: COCO or LVIS JSON, or a folder of "
                                    "Grounded-SAM JSON or YOLO text.\n"
                                    "Several detections files are joined.",
                         .operands = "SCENES.h5 RESULTS...",
                         .min_operands = 2,
                         .max_operands = -1,
                         .options = {options},
                         .output = &output,
                         .output_name = "DETECTIONS.h5"};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    GError *error = NULL;
    int numbers = 0;
    gboolean ok = ov_option_choice(&numbers, "--categories", categories, numberings, &error) &&
                  ov_bbox_reading_parse(&import.bbox, form, scale, &error) &&
                  ov_option_range("--min-score", import.min_score, 0, 1, &error);

    import.numbers = (OvCategoryNumbers)numbers;
    return ov_tool_finish(ok && ov_import_detections(output, in[0], in + 1, &import, &error), &error);
}
