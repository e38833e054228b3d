#include "models/pretrained/unigram.h"

#include "base/tree.h"

#include <math.h>
#include <string.h>

#define WORD_START "\u2581"
#define FIRST_BYTE_ID 3
#define FIRST_PIECE_ID (FIRST_BYTE_ID + 256)
/* As in SentencePiece, a character without a piece scores this much under the rarest piece. */
#define UNKNOWN_PENALTY 10

struct OvUnigram {
    json_t *tree;
    json_t *pieces;  /* in `tree`: [piece, log-probability], by id */
    GHashTable *ids; /* from a piece */
    size_t longest;  /* piece, in bytes */
    double rarest;
};

void ov_unigram_free(OvUnigram *unigram)
{
    if (!unigram)
        return;
    g_hash_table_unref(unigram->ids);
    json_decref(unigram->tree);
    g_free(unigram);
}

static double score_of(const OvUnigram *unigram, int id)
{
    return json_number_value(json_array_get(json_array_get(unigram->pieces, (size_t)id), 1));
}

OvUnigram *ov_unigram_read(const char *path, GError **error)
{
    g_autoptr(OvUnigram) unigram = g_new0(OvUnigram, 1);

    unigram->ids = g_hash_table_new(g_str_hash, g_str_equal);
    if (!(unigram->tree = ov_json_read(path, error)))
        return NULL;
    unigram->pieces = json_object_get(json_object_get(unigram->tree, "model"), "vocab");
    for (int id = FIRST_PIECE_ID; id < MAX(ov_unigram_size(unigram), FIRST_PIECE_ID + 1); id++) {
        char *piece;
        double score;

        if (json_unpack(json_array_get(unigram->pieces, (size_t)id), "[sF]", &piece, &score) != 0) {
            ov_fail(error, "%s: token %d: expected a unigram model's piece and its score", path, id);
            return NULL;
        }
        g_hash_table_insert(unigram->ids, piece, GINT_TO_POINTER(id));
        unigram->longest = MAX(unigram->longest, strlen(piece));
        unigram->rarest = MIN(unigram->rarest, score);
    }
    return g_steal_pointer(&unigram);
}

int ov_unigram_size(const OvUnigram *unigram)
{
    return (int)json_array_size(unigram->pieces);
}

/* The best split of the bytes before some place ends in this piece. */
typedef struct {
    double score;
    size_t start;
    int id; /* 0 for a character without a piece */
} Split;

/* Viterbi's algorithm finds the pieces with the highest summed score. */
static void add_word(GArray *ids, const OvUnigram *unigram, const char *word)
{
    const size_t n = strlen(word);
    const guint place = ids->len;
    g_autofree Split *best = g_new0(Split, n + 1);

    for (size_t end = 1; end <= n; end++)
        best[end].score = -INFINITY;
    for (size_t start = 0, next; start < n; start = next) {
        next = (size_t)(g_utf8_next_char(word + start) - word);
        for (size_t end = next; end <= MIN(n, MAX(start + unigram->longest, next)); end++) {
            g_autofree char *piece = g_strndup(word + start, end - start);
            const int id = GPOINTER_TO_INT(g_hash_table_lookup(unigram->ids, piece));
            const double score =
                best[start].score + (id ? score_of(unigram, id) : unigram->rarest - UNKNOWN_PENALTY);

            if ((id || end == next) && score > best[end].score)
                best[end] = (Split){score, start, id};
        }
    }
    for (size_t end = n; end > 0; end = best[end].start) {
        if (best[end].id)
            g_array_insert_val(ids, place, best[end].id);
        for (size_t i = end; !best[end].id && i > best[end].start; i--)
            g_array_insert_vals(ids, place, &(int32_t){FIRST_BYTE_ID + (guchar)word[i - 1]}, 1);
    }
}

GArray *ov_unigram_tokenize(const OvUnigram *unigram, const char *text)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autofree char *composed = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    g_autofree char *lower = g_utf8_strdown(composed, -1);
    g_auto(GStrv) words = g_strsplit_set(lower, " \t\r\n-_/", -1);

    for (char **word = words; *word; word++) {
        g_autoptr(GString) kept = g_string_new(WORD_START);

        for (const char *c = *word; *c; c++)
            if (!g_ascii_ispunct(*c))
                g_string_append_c(kept, *c);
        if (kept->len > strlen(WORD_START))
            add_word(ids, unigram, kept->str);
    }
    return g_array_append_vals(ids, &(int32_t){OV_UNIGRAM_END}, 1);
}
