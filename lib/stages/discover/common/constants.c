#include "stages/discover/common/constants.h"

#include "base/tool.h"

#include <stdio.h>
#include <stdlib.h>

OvConstants ov_tuned = {
#define X(tools, name, value, range, meaning) .name = (float)(value),
#include "stages/discover/common/constants_table.h"
#undef X
};

enum {
    LIFT = OV_TOOL_LIFT,
    MATCH = OV_TOOL_MATCH,
    PROPOSE = OV_TOOL_PROPOSE,
    BOTH = LIFT | MATCH,
    ALL = BOTH | PROPOSE,
};

/* The least and the most that an option may give. */
#define SHARE 0, 1
#define SMALL 0.001, 0.25
#define WEIGHT 0, 50
#define POSITIVE 0.001, 1000
#define SIGNED -50, 50

typedef struct {
    int tools;
    const char *name;
    float *value;
    double low, high;
    const char *meaning;
} Constant;

static const Constant CONSTANTS[] = {
#define X(tools, name, value, range, meaning) {tools, #name, &ov_tuned.name, range, meaning},
#include "stages/discover/common/constants_table.h"
#undef X
};

enum { COUNT = G_N_ELEMENTS(CONSTANTS) };

/* For each constant, its option without the dashes; NULL if the running tool does not use it. */
static char *option_names[COUNT];

static gboolean set_constant(const char *option, const char *text, G_GNUC_UNUSED void *data, GError **error)
{
    size_t i = 0;
    char *end;
    const double value = g_ascii_strtod(text, &end);

    while (g_strcmp0(option_names[i], option + 2) != 0)
        i++;
    if (end == text || *end)
        return ov_misuse(error, "%s: expected a number, found '%s'", option, text);
    *CONSTANTS[i].value = (float)value;
    return ov_option_range(option, value, CONSTANTS[i].low, CONSTANTS[i].high, error);
}

/* As a config file. */
static gboolean show_constants(G_GNUC_UNUSED const char *option, G_GNUC_UNUSED const char *text,
                               G_GNUC_UNUSED void *data, GError **error)
{
    printf("%s:\n", g_get_prgname());
    for (size_t i = 0; i < COUNT; i++) {
        const Constant *constant = &CONSTANTS[i];

        if (option_names[i])
            printf("  %s: %g  # %s (%g to %g)\n", option_names[i], *constant->value, constant->meaning,
                   constant->low, constant->high);
    }
    exit(ov_tool_finish(TRUE, error));
}

const GOptionEntry *ov_constants_options(OvDiscoveryTool tool)
{
    static GOptionEntry entries[COUNT + 2] = {
        {"show-constants", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, show_constants,
         "Print the tuned constants, each of which is an option too, and stop", NULL}};
    GOptionEntry *entry = entries + 1;

    for (size_t i = 0; i < COUNT; i++) {
        if (CONSTANTS[i].tools & (int)tool) {
            option_names[i] = g_strdelimit(g_strdup(CONSTANTS[i].name), "_", '-');
            *entry++ = (GOptionEntry){.long_name = option_names[i],
                                      .flags = G_OPTION_FLAG_HIDDEN,
                                      .arg = G_OPTION_ARG_CALLBACK,
                                      .arg_data = set_constant};
        }
    }
    return entries;
}

void ov_constants_record(OvBoxes *boxes)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (size_t i = 0; i < COUNT; i++)
        if (option_names[i])
            g_string_append_printf(line, "%s%s: %g", line->len ? ", " : "", option_names[i],
                                   *CONSTANTS[i].value);
    g_autofree char *section = g_strdup_printf("%s: {%s}\n", g_get_prgname(), line->str);

    ov_boxes_add_constants(boxes, section);
}
