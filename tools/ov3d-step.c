#include "base/tool.h"
#include "stages/step/record.h"
#include "stages/step/step.h"

enum { MAX_COUNT = 1000000 };

int main(int argc, char **argv)
{
    static OvStep step = {.shards = 1, .jobs = 1, .kept = "kept"};
    static gboolean consistent;
    static const GOptionEntry entries[] = {
        {"input", 0, 0, G_OPTION_ARG_STRING_ARRAY, &step.inputs, "A prerequisite; may be repeated", "FILE"},
        {"digest", 0, 0, G_OPTION_ARG_STRING, &step.digest,
         "Stands for the files that the commands name by absolute paths (default: their fingerprints)",
         "TEXT"},
        {"folder", 0, 0, G_OPTION_ARG_STRING, &step.folder, "A folder that is part of the target", "FOLDER"},
        {"by-product", 0, 0, G_OPTION_ARG_STRING_ARRAY, &step.by_products,
         "Another file that the command writes; may be repeated", "FILE"},
        {"trained", 0, 0, G_OPTION_ARG_NONE, &step.trained, "The target is a model: never replace it", NULL},
        {"each", 0, 0, G_OPTION_ARG_FILENAME, &step.each,
         "First run this for each shard, with {} as its number", "COMMAND"},
        {"parts", 0, 0, G_OPTION_ARG_STRING, &step.parts, "The folder that the shards write in", "FOLDER"},
        {"shards", 0, 0, G_OPTION_ARG_INT, &step.shards, "Their number (default 1)", "N"},
        {"jobs", 0, 0, G_OPTION_ARG_INT, &step.jobs, "How many run at once (default 1)", "N"},
        {"launcher", 0, 0, G_OPTION_ARG_FILENAME, &step.launcher, "Run the shards through this program",
         "PATH"},
        {"launch", 0, 0, G_OPTION_ARG_NONE, &step.launch, "Run COMMAND through it too", NULL},
        {"resources", 0, 0, G_OPTION_ARG_FILENAME, &step.resources, "Hand it this config file's resources",
         "FILE"},
        {"cache", 0, 0, G_OPTION_ARG_FILENAME, &step.cache, "Share the target with other runs here",
         "FOLDER"},
        {"kept", 0, 0, G_OPTION_ARG_STRING, &step.kept, "Move edited outputs and models here (default kept)",
         "FOLDER"},
        {"adopt", 0, 0, G_OPTION_ARG_NONE, &step.adopt,
         "Move outputs without a record there too, not refuse them", NULL},
        {"force", 0, 0, G_OPTION_ARG_NONE, &step.force, "Run even if the target is up to date", NULL},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &step.dry_run, "Only print what would run", NULL},
        {"consistent", 0, 0, G_OPTION_ARG_NONE, &consistent,
         "Only print yes, if the target was made from --input and nothing before it has changed since", NULL},
        G_OPTION_ENTRY_NULL};
    const OvTool tool = {.summary =
                             "Run one rule of the pipeline, unless its command and inputs are as before.",
                         .operands = "TARGET [COMMAND]",
                         .min_operands = 1,
                         .max_operands = 2,
                         .options = {entries}};
    g_auto(GStrv) in = ov_tool_parse(&tool, argc, argv);
    g_autoptr(GError) error = NULL;

    g_set_prgname("ov3d");
    step.target = in[0];
    step.command = in[1];
    if (consistent) {
        puts(ov_record_is_consistent(step.target, step.inputs) ? "yes" : "");
        return ov_tool_finish(TRUE, &error);
    }

    const gboolean done =
        (step.command || ov_misuse(&error, "expected a command after the target")) &&
        (!step.each == !step.parts || ov_misuse(&error, "--each and --parts go together")) &&
        ov_option_range("--shards", step.shards, 1, MAX_COUNT, &error) &&
        ov_option_range("--jobs", step.jobs, 1, MAX_COUNT, &error) && ov_step(&step, &error);

    return done || error ? ov_tool_finish(done, &error) : 1;
}
