#include "base/tool.h"
#include "models/pretrained/text.h"
#include "stages/language/hierarchy.h"

int main(int argc, char **argv)
{
    OvHierarchyOptions options = {.timeout_s = 600};
    g_autoptr(GError) error = NULL;
    g_autofree char *out = NULL;
    const GOptionEntry entries[] = {
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &options.save, "Also write the completed vocabulary, to edit",
         "FILE.yaml"},
        {"url", 0, 0, G_OPTION_ARG_STRING, &options.url,
         "Ask this OpenAI-compatible server for missing parents, sizes and supports; its key is read from "
         "LLM_API_KEY",
         "URL"},
        {"model", 0, 0, G_OPTION_ARG_STRING, &options.model, "The language model on that server", "NAME"},
        {"regenerate", 0, 0, G_OPTION_ARG_NONE, &options.regenerate,
         "Ignore the shipped class table, and ask the server about every class", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_INT, &options.timeout_s, "Wait this long for an answer (default 600)",
         "SECONDS"},
        {"encoder", 0, 0, G_OPTION_ARG_FILENAME, &options.encoder,
         "The text encoder: a hub name, a folder, or none for random embeddings "
         "(default " OV_DEFAULT_PRETRAINED ")",
         "MODEL"},
        {"template", 0, 0, G_OPTION_ARG_STRING, &options.template,
         "The prompt template, with {} for the name (default '" OV_DEFAULT_TEMPLATE "')", "TEXT"},
        {"device", 0, 0, G_OPTION_ARG_STRING, &options.device,
         "Run the text encoder on auto, cpu or cuda (default auto)", "NAME"},
        G_OPTION_ENTRY_NULL,
    };
    const OvTool tool = {
        .summary = "Give each class a mid-level and a top-level parent, and compute text embeddings for all "
                   "three levels.",
        .operands = "VOCAB",
        .min_operands = 1,
        .max_operands = 1,
        .options = {entries},
        .output = &out,
        .output_name = "CLASSES.h5",
        .other_outputs = {&options.save},
    };
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);

    return ov_tool_finish(ov_hierarchy_build(out, in[0], &options, &error), &error);
}
