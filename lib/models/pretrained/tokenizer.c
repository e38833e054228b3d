#include "models/pretrained/tokenizer.h"

#include "base/names.h"
#include "base/text.h"

#include <string.h>

#define WORD_END "</w>"
#define BYTES 256
#define FIRST_MERGE_ID (2 * BYTES) /* after each byte's symbol, alone and at the end of a word */

struct OvTokenizer {
    int32_t id_of_byte[BYTES];
    OvNames *symbols; /* by id */
    OvNames *merges;  /* "left right", by rank */
    GRegex *words;
};

void ov_tokenizer_free(OvTokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    ov_names_free(tokenizer->symbols);
    ov_names_free(tokenizer->merges);
    g_regex_unref(tokenizer->words);
    g_free(tokenizer);
}

static gboolean is_printable(gunichar byte)
{
    return (byte >= '!' && byte <= '~') || (byte >= 0xa1 && byte != 0xad);
}

/* Printable bytes stand for themselves and come first; the others become U+0100 onwards. */
static void add_byte_symbols(OvTokenizer *tokenizer)
{
    gunichar stand_in = BYTES;

    for (int printable = 1; printable >= 0; printable--) {
        for (gunichar byte = 0; byte < BYTES; byte++) {
            char symbol[8] = {0};

            if (is_printable(byte) != printable)
                continue;
            g_unichar_to_utf8(printable ? byte : stand_in++, symbol);
            tokenizer->id_of_byte[byte] = ov_names_add(tokenizer->symbols, symbol);
        }
    }
    for (int id = 0; id < BYTES; id++) {
        g_autofree char *last = g_strconcat(tokenizer->symbols->name[id], WORD_END, NULL);

        ov_names_add(tokenizer->symbols, last);
    }
}

static gboolean add_merge(OvTokenizer *tokenizer, char *line)
{
    char *space = strchr(line, ' ');
    int id = FIRST_MERGE_ID + ov_names_add(tokenizer->merges, line);

    if (!space)
        return FALSE;
    memmove(space, space + 1, strlen(space));
    return ov_names_add(tokenizer->symbols, line) == id;
}

OvTokenizer *ov_tokenizer_read(const char *merges_path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(merges_path, error);
    g_autoptr(OvTokenizer) tokenizer = g_new0(OvTokenizer, 1);

    tokenizer->symbols = ov_names_new();
    tokenizer->merges = ov_names_new();
    tokenizer->words = g_regex_new("'(s|t|re|ve|m|ll|d)|\\p{L}+|\\p{N}|[^\\s\\p{L}\\p{N}]+", 0, 0, NULL);
    add_byte_symbols(tokenizer);
    for (int i = 0; lines && lines[i]; i++) {
        if (*lines[i] && !g_str_has_prefix(lines[i], "#version") && !add_merge(tokenizer, lines[i])) {
            ov_fail(error, "%s: line %d: expected two symbols that make a new one", merges_path, i + 1);
            return NULL;
        }
    }
    return lines ? g_steal_pointer(&tokenizer) : NULL;
}

int ov_tokenizer_size(const OvTokenizer *tokenizer)
{
    return (int)tokenizer->symbols->n + 2;
}

/* The id that a pair merges into, which is the lower the earlier it merges; INT32_MAX if it does not. */
static int32_t merged_id(const OvTokenizer *tokenizer, const int32_t pair[2])
{
    char **symbols = tokenizer->symbols->name;
    g_autofree char *line = g_strconcat(symbols[pair[0]], " ", symbols[pair[1]], NULL);
    int rank = ov_names_find(tokenizer->merges, line);

    return rank < 0 ? INT32_MAX : FIRST_MERGE_ID + rank;
}

static void add_word(GArray *all, const OvTokenizer *tokenizer, const char *word)
{
    size_t n = strlen(word);
    g_autofree int32_t *ids = g_new(int32_t, n);

    for (size_t i = 0; i < n; i++)
        ids[i] = tokenizer->id_of_byte[(guchar)word[i]] + (i == n - 1 ? BYTES : 0);
    for (;; n--) {
        int32_t best = INT32_MAX;
        size_t at = 0;

        for (size_t i = 0; i + 1 < n; i++) {
            int32_t id = merged_id(tokenizer, ids + i);

            if (id < best) {
                best = id;
                at = i;
            }
        }
        if (best == INT32_MAX)
            break;
        ids[at] = best;
        memmove(ids + at + 1, ids + at + 2, (n - at - 2) * sizeof *ids);
    }
    g_array_append_vals(all, ids, (guint)n);
}

GArray *ov_tokenize(const OvTokenizer *tokenizer, const char *text)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    int32_t start = ov_tokenizer_size(tokenizer) - 2, end = start + 1;
    g_autofree char *composed = g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
    g_autofree char *lower = g_utf8_strdown(composed, -1);
    g_autoptr(GMatchInfo) match = NULL;

    g_array_append_val(ids, start);
    for (g_regex_match(tokenizer->words, lower, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *word = g_match_info_fetch(match, 0);

        add_word(ids, tokenizer, word);
    }
    return g_array_append_val(ids, end);
}
