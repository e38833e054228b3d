#include "base/tool.h"
#include "stages/train/train.h"

int main(int argc, char **argv)
{
    g_auto(OvTrainOptions) options = ov_train_options_unset();
    g_autofree GOptionEntry *entries = ov_train_option_entries(&options);
    g_autofree char *out = NULL;
    GError *error = NULL;
    g_auto(GStrv) in = ov_tool_parse(
        &(OvTool){.summary = "Train a detector that needs only points, on ground truth and pseudo-labels.",
                  .operands = "SCENES.h5",
                  .min_operands = 1,
                  .max_operands = 1,
                  .options = {entries},
                  .output = &out,
                  .output_name = "MODEL.h5",
                  .other_outputs = {&options.log},
                  .seed = &options.seed,
                  .is_default = ov_train_option_is_default},
        argc, argv);

    return ov_tool_finish(ov_train(out, in[0], &options, &error), &error);
}
