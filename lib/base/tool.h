/* What every tool's main shares:
 *
 *     g_auto(GStrv) in = ov_tool_parse(&(OvTool){.summary = "...", ...}, argc, argv);
 *     return ov_tool_finish(ov_do_work(out, in[0], &options, &error), &error);
 */
#pragma once

#include "base/names.h"
#include "base/stage_options.h"

/* Ends a table of options. GLib has it only from 2.70 on. */
#undef G_OPTION_ENTRY_NULL
#define G_OPTION_ENTRY_NULL                                                                                  \
    {                                                                                                        \
        0                                                                                                    \
    }

/* The initial value of an int or double option whose default is known only later, since 0 is a value. */
#define OV_UNSET G_MININT

/* Part `index` (from 0) of `count`; all zeros is the whole. */
typedef struct {
    size_t index, count;
} OvShard;

/* The shard's contiguous items, first to end - 1, out of n. */
void ov_shard_range(size_t *first, size_t *end, OvShard shard, size_t n);
OvNames *ov_shard_names(const OvNames *all, OvShard shard);

/* Whether one of n items is in the fold. Folds take runs of items in turn: neighbouring scenes often show one
 * room, and so should share a fold, but every fold should have some of each part of a dataset. */
gboolean ov_in_fold(size_t item, OvShard fold, size_t n);

typedef struct {
    const char *summary;
    const char *operands;           /* as --help shows them: "SCENES.h5 DETECTIONS.h5" */
    int min_operands, max_operands; /* a negative maximum is no limit */
    const GOptionEntry *options[4]; /* tables, each ending in G_OPTION_ENTRY_NULL */
    char **output;                  /* if set, adds -o */
    const char *output_name;        /* as --help shows it: "LIFTED.h5" */
    gboolean output_optional;
    char **other_outputs[4]; /* the variables of the file options that are written; all others are inputs */
    gboolean in_place;       /* an output may be one of the operands */
    OvShard *shard;          /* if set, adds --shard I/N */
    gint64 *seed;            /* if set, adds --seed */
    OvIsDefault *is_default; /* for defaults that depend on other options; or NULL */
} OvTool;

/* Adds --help, --version, --threads, --quiet and --config, and returns the operands; exits after help or
 * misuse. Settings from config files come first, so flags override them. An output that is also an input is
 * misuse (see overwrite.h). */
GStrv ov_tool_parse(const OvTool *tool, int argc, char **argv);

/* Checks stdout, prints *error unless `ok`, and gives the exit status. */
int ov_tool_finish(gboolean ok, GError **error);

/* The command line with its config settings, less what cannot change a result (threads, output). */
const char *ov_tool_command(void);

/* The position of `value` in NULL-terminated `choices`; otherwise a usage error that lists them. */
OV_CHECKED gboolean ov_option_choice(int *index, const char *option, const char *value,
                                     const char *const *choices, GError **error);
/* Reads I/N; NULL is the whole. */
OV_CHECKED gboolean ov_option_part(OvShard *part, const char *option, const char *value, GError **error);
/* A usage error unless low <= value <= high. */
OV_CHECKED gboolean ov_option_range(const char *option, double value, double low, double high,
                                    GError **error);
