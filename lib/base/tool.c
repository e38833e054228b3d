#include "base/tool.h"

#include "base/config.h"
#include "base/endings.h"
#include "base/identity.h"
#include "base/log.h"
#include "base/output.h"
#include "base/overwrite.h"
#include "base/text.h"

#include <locale.h>
#include <malloc.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 4096
#define MAX_SHARDS 1000000
#define RUNS_PER_FOLD 8
#define HEAP_BLOCK_BYTES (32 << 20)

typedef struct {
    int threads;
    gboolean quiet, version, show_config, show_resources, show_variables;
    char *shard, *stage;
    GStrv configs;
} Common;

static char *command, *shards_command;

const char *ov_tool_command(void)
{
    return command ? command : "";
}

void ov_shard_range(size_t *first, size_t *end, OvShard shard, size_t n)
{
    size_t count = MAX(shard.count, 1);

    *first = n * shard.index / count;
    *end = n * (shard.index + 1) / count;
}

OvNames *ov_shard_names(const OvNames *all, OvShard shard)
{
    OvNames *names = ov_names_new();
    size_t next, end;

    for (ov_shard_range(&next, &end, shard, all->n); next < end; next++)
        ov_names_add(names, all->name[next]);
    return names;
}

gboolean ov_in_fold(size_t item, OvShard fold, size_t n)
{
    const size_t count = MAX(fold.count, 1), runs = MIN(n, count * RUNS_PER_FOLD);

    return item * runs / n % count == fold.index;
}

gboolean ov_option_choice(int *index, const char *option, const char *value, const char *const *choices,
                          GError **error)
{
    for (*index = 0; choices[*index]; ++*index)
        if (g_ascii_strcasecmp(value, choices[*index]) == 0)
            return TRUE;

    g_autofree char *list = g_strjoinv(", ", (char **)choices);

    return ov_misuse(error, "%s: expected one of %s; found '%s'", option, list, value);
}

gboolean ov_option_range(const char *option, double value, double low, double high, GError **error)
{
    return (value >= low && value <= high) ||
           ov_misuse(error, "%s: expected %g to %g, found %g", option, low, high, value);
}

gboolean ov_option_part(OvShard *part, const char *option, const char *value, GError **error)
{
    g_auto(GStrv) halves = value ? g_strsplit(value, "/", 2) : NULL;
    gint64 index = 0, count = 0;

    if (value && (g_strv_length(halves) != 2 || !ov_text_integer(&count, halves[1], 1, MAX_SHARDS) ||
                  !ov_text_integer(&index, halves[0], 0, count - 1)))
        return ov_misuse(error, "%s: expected I/N with I from 0 to N-1, found '%s'", option, value);
    *part = (OvShard){(size_t)index, (size_t)count};
    return TRUE;
}

static void die_cleanly(int number)
{
    ov_output_abandon_all();
    raise(number); /* the default action is back: SA_RESETHAND */
}

/* A failed g_malloc(), or our own g_error("out of memory"), would otherwise dump core. */
static void die_of_memory(const char *domain, GLogLevelFlags level, const char *message, void *context)
{
    ov_output_abandon_all();
    if (strstr(message, "allocat") || strstr(message, "memory")) {
        fprintf(stderr, "%s: out of memory\n", g_get_prgname());
        _Exit(EXIT_FAILURE);
    }
    g_log_default_handler(domain, level, message, context);
}

static void leave_no_temporaries(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    const GLogLevelFlags errors = G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION;
    struct sigaction action = {.sa_handler = die_cleanly, .sa_flags = (int)SA_RESETHAND}, old;

    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        if (sigaction(fatal[i], NULL, &old) == 0 && (old.sa_handler != SIG_IGN || fatal[i] == SIGPIPE))
            sigaction(fatal[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a size limit is then a failed write, with a message */
    atexit(ov_output_abandon_all);
    g_log_set_handler("GLib", errors, die_of_memory, NULL);
    g_log_set_handler(G_LOG_DOMAIN, errors, die_of_memory, NULL);
    json_set_alloc_funcs(g_malloc, g_free); /* Jansson would leave out what did not fit */
}

/* How many arguments from arg[0] on are this option and its value: 0, 1 or 2. */
static int option_span(char **arg, const char *option)
{
    if (!g_str_has_prefix(*arg, option))
        return 0;

    char after = (*arg)[strlen(option)];

    return after == '=' ? 1 : (!after && arg[1]) ? 2 : 0;
}

/* The values of an option that is needed before the others are parsed. */
static GPtrArray *early_values(char **args, const char *option)
{
    GPtrArray *paths = g_ptr_array_new();

    for (; *args && !g_str_equal(*args, "--"); args++) {
        int span = option_span(args, option);

        if (span)
            g_ptr_array_add(paths, span == 1 ? strchr(*args, '=') + 1 : *++args);
    }
    return paths;
}

/* An option that may be repeated would otherwise add to its setting, and not override it. */
static json_t *not_overridden(json_t *settings, char **args)
{
    json_t *kept = json_copy(settings);
    const char *name;
    json_t *value;

    json_object_foreach (settings, name, value) {
        g_autofree char *option = g_strconcat("--", name, NULL);
        g_autoptr(GPtrArray) given = early_values(args, option);

        if (json_is_array(value) && given->len > 0)
            json_object_del(kept, name);
    }
    return kept;
}

static void record_command(const char *program, char **args)
{
    static const char *const unrecorded[] = {"--threads", "--output", "-o", "--config", "--url", "--cache"};
    GString *line = g_string_new(program);

    while (*args) {
        int span = g_str_equal(*args, "--quiet") || g_str_equal(*args, "-q");

        for (size_t i = 0; !span && i < G_N_ELEMENTS(unrecorded); i++)
            span = option_span(args, unrecorded[i]);
        if (!span) {
            g_autofree char *valid = g_utf8_make_valid(*args, -1);
            g_autofree char *quoted = ov_shell_word(valid);

            g_string_append_printf(line, " %s", quoted);
        }
        args += MAX(span, 1);
    }
    g_free(command);
    command = g_string_free(line, FALSE);
}

static GArray *common_options(Common *common, const OvTool *tool)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, tool->output, "Write the result here; - is stdout",
         tool->output_name},
        {"shard", 0, 0, G_OPTION_ARG_STRING, tool->shard ? &common->shard : NULL,
         "Do part I of N, counting from 0", "I/N"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, tool->seed, "Seed of all random choices (default 0)", "N"},
        {"config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &common->configs,
         "Take options from this tool's section of a YAML file", "FILE"},
        {"show-config", 0, 0, G_OPTION_ARG_NONE, &common->show_config,
         "Print the options that --config gives, and stop", NULL},
        {"show-resources", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &common->show_resources,
         "Print what --config asks of a scheduler, and stop", NULL},
        {"show-variables", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &common->show_variables,
         "Print the pipeline's variables in --config, and stop", NULL},
        {"show-stage", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &common->stage,
         "Print the options that --config gives the stage that makes TARGET, and stop", "TARGET"},
        {"command", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &shards_command,
         "The inputs are shards of this command, which the output then records", "COMMAND"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &common->threads, "Use N threads (default 0: all cores)", "N"},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &common->quiet, "Print no notes or progress", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &common->version, "Print the version, and stop", NULL},
    };
    GArray *options = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (entries[i].arg_data)
            g_array_append_val(options, entries[i]);
    return options;
}

static gboolean apply_common(const Common *common, const OvTool *tool, GStrv operands, GError **error)
{
    int n = (int)g_strv_length(operands);

    if (n < tool->min_operands || (tool->max_operands >= 0 && n > tool->max_operands))
        return ov_misuse(error, "expected %s, found %d argument%s",
                         tool->max_operands ? tool->operands : "only options", n, n == 1 ? "" : "s");
    if (tool->output && !tool->output_optional && !*tool->output)
        return ov_misuse(error, "expected -o %s", tool->output_name);
    if (!ov_option_range("--threads", common->threads, 0, MAX_THREADS, error) ||
        (common->shard && !ov_option_part(tool->shard, "--shard", common->shard, error)))
        return FALSE;
    if (common->threads)
        omp_set_num_threads(common->threads);
    ov_log_set_quiet(common->quiet);
    return TRUE;
}

static char *option_name(const GOptionEntry *entry)
{
    return entry->short_name ? g_strdup_printf("-%c", entry->short_name)
                             : g_strconcat("--", entry->long_name, NULL);
}

static gboolean is_output(const OvTool *tool, const GOptionEntry *entry)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tool->other_outputs); i++)
        if (entry->arg_data == tool->other_outputs[i])
            return TRUE;
    return entry->arg_data == tool->output;
}

static gboolean check_inputs(char *const *paths, GError **error)
{
    for (; paths && *paths; paths++)
        if (!ov_overwrite_check_input(*paths, error))
            return FALSE;
    return TRUE;
}

/* Covers the files that the command names, before any work. Those that they lead to, such as a capture's
 * images, are checked as they are opened. */
static gboolean protect_inputs(const OvTool *tool, const GOptionEntry *const *tables, GStrv operands,
                               GError **error)
{
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();

    for (; *tables; tables++)
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++) {
            g_autofree char *option = option_name(entry);

            if (is_output(tool, entry)) {
                if (!ov_overwrite_add_output(option, *(char **)entry->arg_data, error))
                    return FALSE;
            } else if (entry->arg == G_OPTION_ARG_FILENAME && *(char **)entry->arg_data) {
                g_ptr_array_add(inputs, *(char **)entry->arg_data);
            } else if (entry->arg == G_OPTION_ARG_FILENAME_ARRAY) {
                for (GStrv path = *(GStrv *)entry->arg_data; path && *path; path++)
                    g_ptr_array_add(inputs, *path);
            }
        }
    g_ptr_array_add(inputs, NULL);
    if (!check_inputs((char **)inputs->pdata, error))
        return FALSE;
    for (GStrv path = operands; tool->in_place && *path; path++)
        ov_overwrite_allow(*path);
    return check_inputs(operands, error);
}

static gboolean check_endings(const OvTool *tool, const GOptionEntry *const *tables, GError **error)
{
    for (; *tables; tables++)
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++) {
            g_autofree char *option = option_name(entry);

            if (is_output(tool, entry) &&
                !ov_ending_check(option, *(char **)entry->arg_data, entry->arg_description, error))
                return FALSE;
        }
    return TRUE;
}

static gboolean show(const Common *common, const char *name, const GPtrArray *configs, json_t *settings,
                     const char *stage_options, GError **error)
{
    g_autofree char *text = common->version          ? g_strdup_printf("%s (ov3d) %s\n", name, ov_version())
                            : common->show_config    ? ov_config_format(name, settings)
                            : common->show_variables ? ov_config_variables(configs, error)
                            : common->show_resources ? ov_config_resources(configs, name, error)
                                                     : g_strconcat(stage_options, "\n", NULL);

    if (text)
        fputs(text, stdout);
    return text != NULL;
}

GStrv ov_tool_parse(const OvTool *tool, int argc, char **argv)
{
    static Common common;
    g_autofree char *name = g_path_get_basename(argv[0]);
    g_autoptr(GOptionContext) context = g_option_context_new(tool->operands);
    g_autoptr(GArray) shared = common_options(&common, tool);
    g_autoptr(GPtrArray) configs = early_values(argv + 1, "--config");
    g_autoptr(GPtrArray) stages = early_values(argv + 1, "--show-stage");
    g_autoptr(GPtrArray) args = g_ptr_array_new_with_free_func(g_free);
    const GOptionEntry *tables[G_N_ELEMENTS(tool->options) + 2] = {0};
    GStrv operands = NULL;
    const GOptionEntry rest[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, NULL}, G_OPTION_ENTRY_NULL};
    GError *error = NULL;
    size_t n_tables = 0;

    setlocale(LC_CTYPE, "C.UTF-8"); /* names are UTF-8 whatever the user's locale */
    g_set_prgname(name);
    leave_no_temporaries();
    /* Otherwise glibc hands each decoded frame's buffers back to the kernel, and faults them in again. */
    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * HEAP_BLOCK_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(tool->options); i++)
        if (tool->options[i])
            tables[n_tables++] = tool->options[i];
    tables[n_tables++] = (const GOptionEntry *)shared->data;
    for (size_t i = 0; i < n_tables; i++)
        g_option_context_add_main_entries(context, tables[i], NULL);
    g_option_context_add_main_entries(context, rest, NULL);
    g_option_context_set_summary(context, tool->summary);

    g_autoptr(json_t) settings = ov_config_read(configs, name, tables, &error);

    if (!settings)
        exit(ov_tool_finish(FALSE, &error));
    g_ptr_array_add(args, g_strdup(name));
    g_autoptr(json_t) in_force = not_overridden(settings, argv + 1);

    ov_config_add_arguments(args, in_force);
    for (int i = 1; i < argc; i++)
        g_ptr_array_add(args, g_strdup(argv[i]));
    g_ptr_array_add(args, NULL);
    record_command(name, (char **)args->pdata + 1);

    g_autofree char *stage_options =
        stages->len ? ov_stage_options(settings, stages->pdata[0], tables, tool->is_default) : NULL;
    g_auto(GStrv) shard_args = NULL;
    g_auto(GStrv) unparsed = g_strdupv((char **)args->pdata);

    if (!g_option_context_parse_strv(context, &unparsed, &error))
        exit(ov_tool_finish(FALSE, &error));
    if (common.version || common.show_config || common.show_resources || common.show_variables ||
        stage_options)
        exit(ov_tool_finish(show(&common, name, configs, settings, stage_options, &error), &error));
    if (shards_command && g_shell_parse_argv(shards_command, NULL, &shard_args, NULL))
        record_command(shard_args[0], shard_args + 1);
    if (!operands)
        operands = g_new0(char *, 1);
    if (!apply_common(&common, tool, operands, &error) || !protect_inputs(tool, tables, operands, &error) ||
        !check_endings(tool, tables, &error))
        exit(ov_tool_finish(FALSE, &error));
    return operands;
}

int ov_tool_finish(gboolean ok, GError **error)
{
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = ov_fail_errno(error, "stdout");
    if (ok)
        return 0;

    gboolean misuse = (*error)->domain == G_OPTION_ERROR || g_error_matches(*error, OV_ERROR, OV_ERROR_USAGE);

    ov_warn("%s%s", (*error)->message, misuse ? " (see --help)" : "");
    g_clear_error(error);
    return misuse ? 2 : 1;
}
