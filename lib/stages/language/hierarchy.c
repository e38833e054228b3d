#include "stages/language/hierarchy.h"

#include "base/log.h"
#include "base/output.h"
#include "base/random.h"
#include "models/pretrained/text.h"
#include "nn/open.h"
#include "stages/language/ask.h"
#include "store/class_table.h"
#include "store/classes.h"

#include <math.h>
#include <string.h>

#define UNENCODED_WIDTH 512
#define MAX_TIMEOUT_S 86400

/* `text` is NULL for OV_ENCODER_NONE. */
typedef struct {
    OvCheckpoint *checkpoint;
    OvTextEncoder *text;
    int width;
} Encoder;

static void encoder_clear(Encoder *encoder)
{
    ov_text_encoder_free(encoder->text);
    ov_checkpoint_free(encoder->checkpoint);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Encoder, encoder_clear)

static gboolean encoder_open(Encoder *encoder, const OvHierarchyOptions *options, GError **error)
{
    encoder->width = UNENCODED_WIDTH;
    if (g_strcmp0(options->encoder, OV_ENCODER_NONE) == 0)
        return TRUE;
    if (!(encoder->checkpoint = ov_checkpoint_open(options->encoder, error)))
        return FALSE;
    encoder->width = encoder->checkpoint->joint_width;
    encoder->text = ov_text_encoder_new(encoder->checkpoint, options->device, options->template, error);
    return encoder->text != NULL;
}

/* Without a text encoder, each name seeds a vector of random signs. Such vectors are nearly orthogonal. */
static gboolean encode(float *vectors, const Encoder *encoder, char *const *names, GError **error)
{
    if (encoder->text)
        return ov_text_encode(vectors, encoder->text, names, error);
    for (; *names; names++) {
        g_autofree char *key = ov_name_key(*names);
        OvRandom random = ov_random(0, key, 0);

        for (int i = 0; i < encoder->width; i++)
            *vectors++ = (ov_random_bits(&random) & 1 ? 1.0F : -1.0F) / sqrtf((float)encoder->width);
    }
    return TRUE;
}

static float *encode_classes(const Encoder *encoder, const OvVocab *vocab, GError **error)
{
    g_auto(GStrv) words = ov_vocab_words(vocab);
    g_autofree float *vectors = g_new(float, (size_t)vocab->n *(size_t)encoder->width);

    return encode(vectors, encoder, words, error) ? g_steal_pointer(&vectors) : NULL;
}

/* The table's class with the most similar embedding, but never the catch-all, which is its own parent. */
static const OvClass *nearest(const float *vector, const OvVocab *table, const float *candidates, int width)
{
    const OvClass *found = table->classes;
    float best = -INFINITY;

    for (const OvClass *row = table->classes; row < table->classes + table->n; row++, candidates += width) {
        float cosine = 0;

        for (int i = 0; i < width; i++)
            cosine += vector[i] * candidates[i];
        if (cosine > best && g_strcmp0(row->name, row->top) != 0) {
            best = cosine;
            found = row;
        }
    }
    return found;
}

static void adopt(OvClass *orphan, const char *mid, const char *top)
{
    if (!orphan->mid)
        orphan->mid = g_strdup(mid);
    if (!orphan->top)
        orphan->top = g_strdup(top);
}

/* A class that lacks parents takes those of the table's nearest class. `vectors` are the classes'. */
static gboolean find_parents(OvVocab *vocab, const float *vectors, const Encoder *encoder, GError **error)
{
    g_autoptr(GPtrArray) orphans = g_ptr_array_new();

    for (OvClass *entry = vocab->classes; entry < vocab->classes + vocab->n; entry++)
        if (!entry->mid || !entry->top)
            g_ptr_array_add(orphans, entry);
    if (!orphans->len || !encoder->text)
        return TRUE;
    ov_note("%u of %d classes, such as '%s', lack parents, and take those of the nearest known class",
            orphans->len, vocab->n, ((OvClass *)orphans->pdata[0])->name);

    g_autoptr(OvClassTable) table = ov_class_table_read(error);
    g_autofree float *row_vectors = table ? encode_classes(encoder, table->rows, error) : NULL;

    for (guint i = 0; row_vectors && i < orphans->len; i++) {
        OvClass *orphan = orphans->pdata[i];
        const float *vector = vectors + (orphan - vocab->classes) * encoder->width;
        const OvClass *row = nearest(vector, table->rows, row_vectors, encoder->width);

        adopt(orphan, row->mid, row->top);
    }
    return row_vectors != NULL;
}

/* A copy in which a class without parents is its own parent. These are placeholders, so --save omits them. */
static OvVocab *with_all_parents(const OvVocab *vocab)
{
    OvVocab *copy = ov_vocab_copy(vocab);

    for (OvClass *entry = copy->classes; entry < copy->classes + copy->n; entry++)
        adopt(entry, entry->name, entry->mid ? entry->mid : entry->name);
    return copy;
}

static gboolean embed_parents(OvClasses *classes, const Encoder *encoder, GError **error)
{
    for (OvLevel index = OV_LEVEL_MID; index < OV_LEVELS; index++) {
        const OvClassLevel *level = &classes->levels[index];
        g_auto(GStrv) words = g_new0(char *, (size_t)level->n + 1);

        for (int i = 0; i < level->n; i++)
            words[i] = ov_class_words(&(OvClass){.name = level->names[i]});
        if (!encode(level->vectors, encoder, words, error))
            return FALSE;
    }
    return TRUE;
}

/* Gives the vocabulary's classes the parents that they still lack. */
static OvClasses *embed(OvVocab *vocab, const Encoder *encoder, const char *template, GError **error)
{
    g_autofree float *vectors = encode_classes(encoder, vocab, error);

    if (!vectors || !find_parents(vocab, vectors, encoder, error))
        return NULL;

    g_autoptr(OvClasses) classes = ov_classes_new(
        with_all_parents(vocab), encoder->width,
        encoder->text ? encoder->checkpoint->identity : OV_ENCODER_NONE, encoder->text ? template : "");

    classes->encoder_name = g_strdup(encoder->text ? encoder->checkpoint->name : NULL);
    memcpy(classes->levels[OV_LEVEL_CLASS].vectors, vectors,
           (size_t)vocab->n * (size_t)encoder->width * sizeof *vectors);
    return embed_parents(classes, encoder, error) ? g_steal_pointer(&classes) : NULL;
}

/* An answer may have cost money, so a path that cannot be written is noticed before asking. */
static gboolean check_writable(const char *path, GError **error)
{
    g_autoptr(OvOutput) trial = path ? ov_output_open(path, error) : NULL;

    return !path || trial;
}

static gboolean check_options(const char *out, const OvHierarchyOptions *options, GError **error)
{
    if (!options->url != !options->model)
        return ov_misuse(error, "--url and --model name a language model together; give both");
    if (options->regenerate && !options->url)
        return ov_misuse(error, "--regenerate needs a language model: give --url and --model");
    if (options->timeout_s < 1 || options->timeout_s > MAX_TIMEOUT_S)
        return ov_misuse(error, "--timeout: expected 1 to %d seconds", MAX_TIMEOUT_S);
    return ov_template_check(options->template, error) &&
           ov_device_options_check(&(OvDeviceOptions){.device = options->device}, error) &&
           check_writable(out, error) && check_writable(options->save, error);
}

gboolean ov_hierarchy_build(const char *out, const char *vocab_path, const OvHierarchyOptions *options,
                            GError **error)
{
    g_autoptr(OvChat) chat = NULL;
    g_auto(Encoder) encoder = {0};

    if (!check_options(out, options, error) ||
        (options->url && !(chat = ov_chat_new(options->url, options->model, options->timeout_s, error))))
        return FALSE;

    g_autoptr(OvVocab) vocab = (options->regenerate ? ov_vocab_read_bare : ov_vocab_read)(vocab_path, error);

    if (!vocab || !encoder_open(&encoder, options, error) || (chat && !ov_vocab_ask(vocab, chat, error)))
        return FALSE;

    g_autoptr(OvClasses) classes =
        embed(vocab, &encoder, options->template ? options->template : OV_DEFAULT_TEMPLATE, error);

    if (!classes)
        return FALSE;

    g_autoptr(OvOutputGroup) outputs = ov_output_group_begin();

    return (!options->save || ov_vocab_save(vocab, options->save, error)) &&
           ov_classes_write(classes, out, error) && ov_output_group_commit(outputs, error);
}
