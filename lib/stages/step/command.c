#include "stages/step/command.h"

#include "stages/step/fingerprint.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* A larger outside file, and any outside folder, is told by sizes and times. */
enum { MOST_BYTES_READ = 64 << 20 };

/* Options with a value, which change how a tool runs but not what it writes. */
static const char *const INCIDENTAL[] = {"--threads",      "--device",
                                         "--cache",        "--url",
                                         "--timeout",      "--command",
                                         "--tensorboard",  "--checkpoint",
                                         "--log",          "--checkpoint-seconds",
                                         "--rank-timeout", NULL};

/* The words keep their quotes. */
static GStrv split_words(const char *command)
{
    g_autoptr(GRegex) word =
        g_regex_new("(?:'[^']*'|\"(?:[^\"\\\\]|\\\\.)*+\"|\\\\.|\\S)++", G_REGEX_RAW, 0, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(word, command, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *text = g_match_info_fetch(match, 0);

        g_strv_builder_add(words, text);
    }
    return g_strv_builder_end(words);
}

static gboolean describe_value(GString *text, gboolean *reads_target, const char *word, const OvStep *step,
                               GError **error)
{
    g_autofree char *path = g_shell_unquote(word, NULL);
    struct stat file, target;

    if (!path || path[0] != '/' || !path[1] || stat(path, &file) != 0 ||
        !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) {
        g_string_append(text, word);
        return TRUE;
    }
    *reads_target |=
        stat(step->target, &target) == 0 && target.st_dev == file.st_dev && target.st_ino == file.st_ino;

    const gboolean small = S_ISREG(file.st_mode) && file.st_size <= MOST_BYTES_READ;
    g_autofree char *fingerprint = step->digest
                                       ? g_strdup(step->digest)
                                       : ov_fingerprint(path, small ? OV_BY_CONTENT : OV_BY_STATUS, error);

    if (fingerprint)
        g_string_append_printf(text, "<%s>", fingerprint);
    return fingerprint != NULL;
}

gboolean ov_command_describe(GString *text, gboolean *reads_target, const char *command, const OvStep *step,
                             GError **error)
{
    g_auto(GStrv) words = split_words(command);

    for (GStrv word = words; *word; word++) {
        const gboolean is_option = g_str_has_prefix(*word, "--");
        const char *equals = is_option ? strchr(*word, '=') : NULL;
        g_autofree char *option = equals ? g_strndup(*word, (size_t)(equals - *word)) : g_strdup(*word);

        if (g_strv_contains(INCIDENTAL, option)) {
            word += !equals && word[1];
        } else if (!g_str_equal(option, "--quiet")) {
            g_string_append(text, text->len ? " " : "");
            if (equals)
                g_string_append_printf(text, "%s=", option);
            if (!describe_value(text, reads_target, equals ? equals + 1 : *word, step, error))
                return FALSE;
        }
    }
    return TRUE;
}

char *ov_command_for_shard(const char *command, const char *shard)
{
    g_auto(GStrv) words = split_words(command);

    for (GStrv word = words; *word; word++)
        if (!strpbrk(*word, "'\"")) {
            GString *replaced = g_string_new(*word);

            g_string_replace(replaced, "{}", shard, 0);
            g_free(*word);
            *word = g_string_free(replaced, FALSE);
        }
    return g_strjoinv(" ", words);
}

void ov_command_show(const char *command)
{
    g_auto(GStrv) words = split_words(command);
    g_autoptr(GString) line = g_string_new("+");

    for (GStrv word = words; *word; word++)
        if (!g_str_has_prefix(*word, "--command="))
            g_string_append_printf(line, " %s", g_str_has_prefix(*word, "--url=") ? "--url=..." : *word);
    fprintf(stderr, "%s\n", line->str);
}
