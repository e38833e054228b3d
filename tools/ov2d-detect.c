#include "models/pretrained/sam/sam.h"
#include "models/pretrained/text.h"
#include "stages/detect2d/detect.h"
#include "stages/detect2d/embed.h"
#include "stages/detect2d/name.h"
#include "stages/detect2d/segment.h"

#define MAX_COUNT 1000000

/* The inputs of the modes that do not detect. */
typedef struct {
    char *to_name, *to_embed, *to_segment;
} Inputs;

static gboolean check_mode(const OvDetect2dOptions *options, const Inputs *inputs, GError **error)
{
    const int modes = !!options->vocab + options->unnamed + !!inputs->to_embed + !!inputs->to_segment;

    if (modes == 0 || (inputs->to_name && !options->vocab))
        return ov_misuse(error, "expected --vocab VOCAB, the classes to look for");
    if (modes > 1)
        return ov_misuse(error, "expected only one of --vocab, --unnamed, --segment and --embed");
    if (options->regions && (inputs->to_name || !options->vocab))
        return ov_misuse(error, "--regions cannot be used with --name, --unnamed, --segment or --embed");
    if (options->masks && (inputs->to_name || inputs->to_embed))
        return ov_misuse(error, "--masks cannot be used with --name or --embed");
    return TRUE;
}

static gboolean check_values(const OvDetect2dOptions *options, GError **error)
{
    return ov_template_check(options->template, error) && ov_device_options_check(&options->device, error) &&
           ov_option_range("--patches", options->patches, OV_PATCHES_DEFAULT, MAX_COUNT, error) &&
           (options->crops == OV_UNSET || ov_option_range("--crops", options->crops, 1, MAX_COUNT, error)) &&
           ov_option_range("--min-score", options->min_score, 0, 1, error) &&
           ov_option_range("--min-novelty", options->min_novelty, 0, 1, error) &&
           ov_option_range("--min-repeat-score", options->min_repeat_score, 0, 1, error) &&
           ov_option_range("--nms-iou", options->nms_iou, 0, 1, error) &&
           ov_option_range("--class-scores", options->class_scores, 1, MAX_COUNT, error) &&
           ov_option_range("--max-detections", options->max_detections, 1, MAX_COUNT, error);
}

static gboolean fetch_models(const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvCheckpoint) owl = ov_checkpoint_open(options->model, error);
    g_autoptr(OvCheckpoint) siglip = owl ? ov_checkpoint_open_siglip(options->siglip, error) : NULL;
    g_autoptr(OvSamCheckpoint) sam = siglip ? ov_sam_checkpoint_open(options->mask_model, error) : NULL;

    return sam != NULL;
}

static gboolean run(const char *out, const char *scenes, const Inputs *inputs,
                    const OvDetect2dOptions *options, GError **error)
{
    if (inputs->to_embed)
        return ov_embed_proposals(out, scenes, inputs->to_embed, options, error);
    if (inputs->to_name)
        return ov_name_proposals(out, scenes, inputs->to_name, options, error);
    if (inputs->to_segment)
        return ov_segment_file(out, scenes, inputs->to_segment, options, error);
    return ov_detect2d(out, scenes, options, error);
}

int main(int argc, char **argv)
{
    OvDetect2dOptions options = {.min_score = 0.02,
                                 .nms_iou = 0.5,
                                 .min_novelty = 0.1,
                                 .min_repeat_score = 0.1,
                                 .max_detections = 300,
                                 .class_scores = 10,
                                 .crops = OV_UNSET,
                                 .crop_size = OV_UNSET};
    g_autoptr(GError) error = NULL;
    g_autofree char *out = NULL;
    Inputs inputs = {0};
    gboolean fetch = FALSE;
    const GOptionEntry entries[] = {
        {"vocab", 0, 0, G_OPTION_ARG_FILENAME, &options.vocab, "The classes to look for", "VOCAB"},
        {"name", 0, 0, G_OPTION_ARG_FILENAME, &inputs.to_name,
         "Instead of detecting, give these 3D proposals their classes, and write boxes", "PROPOSALS"},
        {"unnamed", 0, 0, G_OPTION_ARG_NONE, &options.unnamed,
         "Instead of a vocabulary's classes, find the regions that look like objects", NULL},
        {"masks", 0, 0, G_OPTION_ARG_NONE, &options.masks, "Give the boxes masks, with SAM 2", NULL},
        {"min-novelty", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_novelty,
         "With --masks, skip a long scan's frames that show less new surface; 0 looks at all (default 0.1)",
         "SHARE"},
        {"min-repeat-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_repeat_score,
         "In its frames that mostly repeat others, segment no weaker regions; 0 takes all (default 0.1)",
         "SCORE"},
        {"segment", 0, 0, G_OPTION_ARG_FILENAME, &inputs.to_segment,
         "Instead of detecting, give masks to the boxes of this file that have none", "DETECTIONS.h5"},
        {"mask-model", 0, 0, G_OPTION_ARG_FILENAME, &options.mask_model,
         "SAM 2: a hub name or a folder (default " OV_DEFAULT_SAM ")", "MODEL"},
        {"embed", 0, 0, G_OPTION_ARG_FILENAME, &inputs.to_embed,
         "Instead of detecting, give these 3D proposals SigLIP's vectors of their best views, for --name",
         "PROPOSALS"},
        {"siglip", 0, 0, G_OPTION_ARG_FILENAME, &options.siglip,
         "The model for --embed, and for naming its output (default " OV_DEFAULT_SIGLIP ")", "MODEL"},
        {"crops", 0, 0, G_OPTION_ARG_INT, &options.crops,
         "With --embed, look at no more crops than this for each frame of a scene (default: up to 6, for "
         "likely objects, and at least 30 a scene)",
         "N"},
        {"crop-size", 0, 0, G_OPTION_ARG_INT, &options.crop_size,
         "Stretch each crop to this side (default 160, or another model's own)", "PIXELS"},
        {"partial", 0, 0, G_OPTION_ARG_NONE, &options.partial,
         "The scenes are part of a larger set, so they may all lack colour or proposals", NULL},
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options.model,
         "OWL-ViT or OWLv2, or with --name also CLIP: a hub name or a folder (default " OV_DEFAULT_PRETRAINED
         ")",
         "MODEL"},
        {"template", 0, 0, G_OPTION_ARG_STRING, &options.template,
         "The prompt around each name (default '" OV_DEFAULT_TEMPLATE "')", "TEXT"},
        {"cache", 0, 0, G_OPTION_ARG_FILENAME, &options.cache,
         "Keep the models' results on each image here, so that new names need no model run", "DIR"},
        {"min-score", 0, 0, G_OPTION_ARG_DOUBLE, &options.min_score, "Keep scores above this (default 0.02)",
         "SCORE"},
        {"nms-iou", 0, 0, G_OPTION_ARG_DOUBLE, &options.nms_iou,
         "Drop a box that overlaps a better one of its class by more; 1 keeps all (default 0.5)", "IOU"},
        {"max-detections", 0, 0, G_OPTION_ARG_INT, &options.max_detections,
         "Keep no more in a frame (default 300)", "N"},
        {"class-scores", 0, 0, G_OPTION_ARG_INT, &options.class_scores,
         "Store a detection's scores for this many of its best classes, and 0 for the rest (default 10)",
         "N"},
        {"vectors", 0, 0, G_OPTION_ARG_NONE, &options.vectors, "Also store each detection's region vector",
         NULL},
        {"regions", 0, 0, G_OPTION_ARG_FILENAME, &options.regions,
         "Also write the best of the regions that look like objects, for train3d", "REGIONS.h5"},
        {"patches", 0, 0, G_OPTION_ARG_INT, &options.patches,
         "Faster and less accurate: cut an image, in its own shape, into no more patches (default 0, the "
         "model's whole square)",
         "N"},
        {"exact", 0, 0, G_OPTION_ARG_NONE, &options.exact,
         "Compute what transformers does, in float32 and without int8", NULL},
        {"fetch", 0, 0, G_OPTION_ARG_NONE, &fetch,
         "Download the three models, for use without a network, and stop", NULL},
        OV_DEVICE_OPTION_ENTRIES(&options.device),
        G_OPTION_ENTRY_NULL,
    };
    const OvTool tool = {
        .summary = "Find the vocabulary's classes in the frames of scenes, with OWL-ViT or OWLv2.",
        .operands = "SCENES.h5",
        .max_operands = 1,
        .options = {entries},
        .output = &out,
        .output_name = "DETECTIONS.h5",
        .output_optional = TRUE,
        .other_outputs = {&options.regions},
        .shard = &options.shard,
    };
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);

    if (fetch)
        return ov_tool_finish(fetch_models(&options, &error), &error);

    const gboolean done =
        ((in[0] && out) || ov_misuse(&error, "expected SCENES.h5 and -o DETECTIONS.h5 (see --help)")) &&
        check_mode(&options, &inputs, &error) && check_values(&options, &error) &&
        run(out, in[0], &inputs, &options, &error);

    return ov_tool_finish(done, &error);
}
