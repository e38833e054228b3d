#include "models/pretrained/text.h"

#include "base/log.h"
#include "base/parallel.h"
#include "models/pretrained/tokenizer.h"
#include "models/pretrained/tower.h"
#include "models/pretrained/unigram.h"
#include "nn/open.h"
#include "store/classes.h"

#include <string.h>

#define BATCH 64
#define PADDED_BATCH 8

struct OvTextEncoder {
    const OvCheckpoint *checkpoint;
    char *template;
    OvTokenizer *tokenizer;
    OvUnigram *unigram;           /* SigLIP has this instead */
    const OvStoredTensor *tokens; /* stays in the file: few of its rows are ever needed */
    OvDevice *device;
    OvTape *tape;
    OvTower *tower;
    const OvParam *positions;
    OvLayer last_norm;
    const OvFrozen *projection;
};

gboolean ov_template_check(const char *template, GError **error)
{
    return !template || (g_utf8_validate(template, -1, NULL) && strstr(template, OV_TEMPLATE_PLACE)) ||
           ov_misuse(error, "--template: expected a text with " OV_TEMPLATE_PLACE " where the name goes");
}

char *ov_prompt(const char *template, const char *name)
{
    GString *prompt = g_string_new(template ? template : OV_DEFAULT_TEMPLATE);

    g_string_replace(prompt, OV_TEMPLATE_PLACE, name, 0);
    return g_string_free(prompt, FALSE);
}

void ov_text_encoder_free(OvTextEncoder *encoder)
{
    if (!encoder)
        return;
    ov_tower_free(encoder->tower);
    g_clear_pointer(&encoder->tape, ov_tape_free);
    g_clear_pointer(&encoder->device, ov_device_close);
    ov_tokenizer_free(encoder->tokenizer);
    ov_unigram_free(encoder->unigram);
    g_free(encoder->template);
    g_free(encoder);
}

static gboolean read_tokenizer(OvTextEncoder *encoder, GError **error)
{
    const gboolean siglip = encoder->checkpoint->family == OV_SIGLIP;
    g_autofree char *path =
        g_build_filename(encoder->checkpoint->folder, siglip ? OV_HUB_PIECES : OV_HUB_MERGES, NULL);

    if (siglip ? !(encoder->unigram = ov_unigram_read(path, error))
               : !(encoder->tokenizer = ov_tokenizer_read(path, error)))
        return FALSE;

    const int size = siglip ? ov_unigram_size(encoder->unigram) : ov_tokenizer_size(encoder->tokenizer);

    return size == encoder->tokens->rows ||
           ov_fail(error, "%s: expected %s for the model's %d tokens, found %d", path,
                   siglip ? "pieces" : "merges", encoder->tokens->rows, size);
}

OvTextEncoder *ov_text_encoder_new(const OvCheckpoint *checkpoint, const char *device_name,
                                   const char *template, GError **error)
{
    g_autoptr(OvTextEncoder) encoder = g_new0(OvTextEncoder, 1);
    OvDeviceOptions device = {.device = (char *)device_name, .precision = "float32"};

    encoder->checkpoint = checkpoint;
    encoder->template = g_strdup(template);
    encoder->tokens = ov_checkpoint_tensor(checkpoint, "text_model.embeddings.token_embedding.weight");
    if (!read_tokenizer(encoder, error) || !(encoder->device = ov_device_open(&device, ov_threads(), error)))
        return NULL;
    encoder->tape = ov_tape_new(encoder->device, OV_INFERENCE);
    encoder->tower = ov_tower_new(checkpoint, &checkpoint->text, encoder->device);
    encoder->positions =
        ov_tower_add_table(encoder->tower, "text_model.embeddings.position_embedding.weight");
    encoder->last_norm = ov_tower_add_norm(encoder->tower, "text_model.final_layer_norm");
    encoder->projection = ov_tower_add_linear(
        encoder->tower, checkpoint->family == OV_SIGLIP ? "text_model.head" : "text_projection", false);
    ov_tower_finish(encoder->tower);
    return g_steal_pointer(&encoder);
}

static GArray *prompt_ids(const OvTextEncoder *encoder, const char *name)
{
    g_autofree char *prompt = ov_prompt(encoder->template, name);
    guint room = (guint)encoder->checkpoint->text.positions;
    GArray *ids = encoder->unigram ? ov_unigram_tokenize(encoder->unigram, prompt)
                                   : ov_tokenize(encoder->tokenizer, prompt);

    if (ids->len > room) {
        ov_warn("'%s' has %u tokens, and the model reads only %u: give the class a shorter prompt", prompt,
                ids->len, room);
        g_array_remove_range(ids, room - 1, ids->len - room);
    }
    return ids;
}

/* A batch of prompts as the tower takes it. */
typedef struct {
    OvSequences sequences;
    int rows;
    int32_t *ids, *places; /* (rows): a token, and its position in its prompt */
    int32_t ends[BATCH];   /* the row of each prompt's last token */
} Batch;

static void batch_clear(Batch *batch)
{
    g_free(batch->sequences.row_of_slot);
    g_free(batch->sequences.slot_of_row);
    g_free(batch->ids);
    g_free(batch->places);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

/* A token sees only those before it, so the start that a prompt has in common with the one before, which is
 * mostly the template, needs no rows of its own. */
static void add_prompt(Batch *batch, const GArray *ids)
{
    OvSequences *sequences = &batch->sequences;
    const int first = sequences->count * sequences->length;
    int32_t *rows = sequences->row_of_slot + first;
    gboolean shared = sequences->count > 0;

    for (int place = 0; place < (int)ids->len; place++) {
        const int32_t id = g_array_index(ids, int32_t, place);
        const int32_t above = shared ? rows[place - sequences->length] : -1;

        shared = above >= 0 && batch->ids[above] == id;
        rows[place] = shared ? above : batch->rows++;
        if (shared)
            continue;
        batch->ids[rows[place]] = id;
        batch->places[rows[place]] = place;
        sequences->slot_of_row[rows[place]] = first + place;
    }
    for (int place = (int)ids->len; place < sequences->length; place++)
        rows[place] = -1;
    batch->ends[sequences->count++] = rows[ids->len - 1];
}

/* SigLIP's attention is not causal: every token sees all positions, padding included, and the last is pooled.
 */
static Batch padded_batch_new(const OvTextEncoder *encoder, char *const *names, int n)
{
    const int length = encoder->checkpoint->text.positions;
    Batch batch = {.sequences = {.count = n, .length = length},
                   .ids = g_new(int32_t, (size_t)(n * length)),
                   .places = g_new(int32_t, (size_t)(n * length))};

    for (int i = 0; i < n; i++) {
        g_autoptr(GArray) ids = prompt_ids(encoder, names[i]);

        for (int place = 0; place < length; place++, batch.rows++) {
            batch.ids[batch.rows] =
                place < (int)ids->len ? g_array_index(ids, int32_t, place) : OV_UNIGRAM_END;
            batch.places[batch.rows] = place;
        }
        batch.ends[i] = batch.rows - 1;
    }
    return batch;
}

static Batch causal_batch_new(const OvTextEncoder *encoder, char *const *names, int n)
{
    g_autoptr(GPtrArray) prompts = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    int length = 0;

    for (int i = 0; i < n; i++) {
        GArray *ids = prompt_ids(encoder, names[i]);

        g_ptr_array_add(prompts, ids);
        length = MAX(length, (int)ids->len);
    }

    const size_t slots = (size_t)n * (size_t)length;
    Batch batch = {.sequences = {0, length, g_new(int32_t, slots), g_new(int32_t, slots)},
                   .ids = g_new(int32_t, slots),
                   .places = g_new(int32_t, slots)};

    for (int i = 0; i < n; i++)
        add_prompt(&batch, prompts->pdata[i]);
    return batch;
}

static gboolean encode_batch(float *vectors, OvTextEncoder *encoder, char *const *names, int n,
                             GError **error)
{
    g_auto(Batch) batch = (encoder->unigram ? padded_batch_new : causal_batch_new)(encoder, names, n);
    const int width = encoder->checkpoint->text.width;
    g_autofree float *tokens = g_new(float, (size_t)batch.rows *(size_t)width);
    OvTape *tape = encoder->tape;

    for (int row = 0; row < batch.rows; row++)
        ov_stored_rows(tokens + (size_t)row * (size_t)width, encoder->tokens, batch.ids[row], 1);
    ov_tape_reset(tape);

    OvTensor *x = ov_input(tape, tokens, batch.rows, width);

    x = ov_add(tape, x, ov_gather(tape, ov_param(tape, encoder->positions), batch.places, batch.rows));
    x = ov_tower_run(encoder->tower, tape, x, &batch.sequences);
    x = ov_tower_norm(encoder->tower, tape, ov_gather(tape, x, batch.ends, n), encoder->last_norm);
    ov_download(tape, ov_linear_frozen(tape, x, encoder->projection, (OvLinearOptions){.f32 = true}),
                vectors);
    return ov_tape_sync(tape, error);
}

gboolean ov_text_encode(float *vectors, OvTextEncoder *encoder, char *const *names, GError **error)
{
    const int n = (int)g_strv_length((char **)names), width = encoder->checkpoint->joint_width;
    const int most = encoder->unigram ? PADDED_BATCH : BATCH;
    g_autoptr(OvProgress) progress = n > most ? ov_progress_new("names", (size_t)n) : NULL;

    if (n > most || encoder->device->is_gpu)
        ov_tower_load(encoder->tower, false);
    for (int first = 0; first < n; first += most) {
        int count = MIN(most, n - first);

        if (!encode_batch(vectors + (size_t)first * (size_t)width, encoder, names + first, count, error))
            return FALSE;
        if (progress)
            ov_progress_add(progress, (size_t)count);
    }
    return ov_unit_vectors(vectors, n, width) ||
           ov_fail(error, "%s: its text vectors are not finite; the weights are damaged",
                   encoder->checkpoint->name);
}
