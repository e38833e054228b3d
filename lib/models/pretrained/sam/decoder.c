#include "models/pretrained/sam/decoder.h"

#include <math.h>
#include <string.h>

#define DECODER "mask_decoder."
#define PROMPT "prompt_encoder."
#define PLAIN ((OvLinearOptions){0})

enum { WIDTH = OV_SAM_WIDTH, INNER = WIDTH / 2, HEADS = 8, MLP_WIDTH = 2048, LAYERS = 2, HEAD_LAYERS = 3 };
enum {
    OBJECT_TOKEN,
    QUALITY_TOKEN,
    MASK_TOKENS,
    CORNER_TOKENS = MASK_TOKENS + OV_SAM_CANDIDATES,
    PADDING_TOKEN = CORNER_TOKENS + 2,
    TOKENS
};

/* One side's layers in the attention between tokens and cells. The side's queries lead to `out`. */
typedef struct {
    const OvFrozen *query, *key, *value, *out;
    OvLayer norm;
} Attention;

typedef struct {
    Attention self;
    Attention to_image; /* its `key` also gives the queries of `to_tokens`, which have the same input */
    const OvFrozen *fc1, *fc2;
    OvLayer mlp_norm;
    Attention to_tokens;
} Layer;

typedef struct {
    const OvFrozen *layers[HEAD_LAYERS];
} Head;

struct OvSamDecoder {
    float tokens[TOKENS][WIDTH], frequencies[2][WIDTH / 2];
    const OvParam *positions;
    Layer layers[LAYERS];
    Attention last;
    const OvFrozen *upscale1, *upscale2;
    OvLayer upscale_norm;
    Head masks[OV_SAM_CANDIDATES], quality;
};

/* Adds the sines and cosines that stand for a place, given as shares of the image. */
static void add_position_code(float code[WIDTH], const OvSamDecoder *decoder, float x, float y)
{
    for (int i = 0; i < WIDTH / 2; i++) {
        const float turns =
            (2 * x - 1) * decoder->frequencies[0][i] + (2 * y - 1) * decoder->frequencies[1][i];

        code[i] += sinf(2 * (float)G_PI * turns);
        code[WIDTH / 2 + i] += cosf(2 * (float)G_PI * turns);
    }
}

/* ---- Loading ---- */

static void load_tokens(OvSamDecoder *decoder, OvSamWeights *weights)
{
    static const struct {
        const char *name;
        int rows, first, token;
    } TABLES[] = {{DECODER "obj_score_token", 1, 0, OBJECT_TOKEN},
                  {DECODER "iou_token", 1, 0, QUALITY_TOKEN},
                  {DECODER "mask_tokens", OV_SAM_CANDIDATES, 0, MASK_TOKENS},
                  {PROMPT "point_embed", 4, 2, CORNER_TOKENS},
                  {PROMPT "not_a_point_embed", 1, 0, PADDING_TOKEN}};
    float(*positions)[WIDTH] = (void *)ov_sam_zeros(weights, OV_SAM_CELLS, WIDTH);

    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++) {
        float(*table)[WIDTH] =
            (void *)ov_sam_tensor(weights, TABLES[i].name, ".weight", TABLES[i].rows, WIDTH);

        memcpy(decoder->tokens + TABLES[i].token, table + TABLES[i].first,
               (size_t)(TABLES[i].rows - TABLES[i].first) * sizeof *table);
    }
    memcpy(decoder->frequencies,
           ov_sam_tensor(weights, "shared_image_embedding.", "positional_embedding", 2, WIDTH / 2),
           sizeof decoder->frequencies);
    for (int y = 0; y < OV_SAM_GRID; y++)
        for (int x = 0; x < OV_SAM_GRID; x++)
            add_position_code(positions[y * OV_SAM_GRID + x], decoder, ((float)x + 0.5F) / OV_SAM_GRID,
                              ((float)y + 0.5F) / OV_SAM_GRID);
    decoder->positions = ov_sam_constant(weights, positions[0], OV_SAM_CELLS, WIDTH);
}

static Attention load_attention(OvSamWeights *weights, const char *layer, const char *name, const char *norm,
                                int inner)
{
    g_autofree char *scope = g_strconcat(layer, name, NULL);
    Attention attention = {.query = ov_sam_linear(weights, scope, ".q_proj", inner, WIDTH)};

    attention.key = ov_sam_linear(weights, scope, ".k_proj", inner, WIDTH);
    attention.value = ov_sam_linear(weights, scope, ".v_proj", inner, WIDTH);
    attention.out = ov_sam_linear(weights, scope, ".o_proj", WIDTH, inner);
    attention.norm = ov_sam_norm(weights, layer, norm, WIDTH);
    return attention;
}

static void load_layer(Layer *layer, OvSamWeights *weights, int index)
{
    g_autofree char *scope = g_strdup_printf(DECODER "transformer.layers.%d.", index);
    const OvAffine key = ov_sam_affine(weights, scope, "cross_attn_token_to_image.k_proj", INNER, WIDTH);
    const OvAffine query = ov_sam_affine(weights, scope, "cross_attn_image_to_token.q_proj", INNER, WIDTH);

    layer->self = load_attention(weights, scope, "self_attn", "layer_norm1", WIDTH);
    layer->to_image = load_attention(weights, scope, "cross_attn_token_to_image", "layer_norm2", INNER);
    layer->to_image.key = ov_sam_freeze(weights, ov_affine_stack(weights, key, query), true);
    layer->fc1 = ov_sam_linear(weights, scope, "mlp.proj_in", MLP_WIDTH, WIDTH);
    layer->fc2 = ov_sam_linear(weights, scope, "mlp.proj_out", WIDTH, MLP_WIDTH);
    layer->mlp_norm = ov_sam_norm(weights, scope, "layer_norm3", WIDTH);
    layer->to_tokens = load_attention(weights, scope, "cross_attn_image_to_token", "layer_norm4", INNER);
}

/* A transposed convolution of 2 x 2 with stride 2 is a product that gives the four quarters side by side. */
static const OvFrozen *load_upscale(OvSamWeights *weights, const char *name, int out, int in)
{
    const float *kernel = ov_sam_tensor(weights, name, ".weight", in, out * 4);
    const float *bias = ov_sam_tensor(weights, name, ".bias", 1, out);
    const OvAffine affine = {4 * out, in, ov_sam_zeros(weights, 4 * out, in), ov_sam_zeros(weights, 4, out)};

    for (int o = 0; o < 4 * out; o++) {
        affine.bias[o] = bias[o % out];
        for (int i = 0; i < in; i++)
            affine.weight[o * in + i] = kernel[(i * out + o % out) * 4 + o / out];
    }
    return ov_sam_freeze(weights, affine, true);
}

static Head load_head(OvSamWeights *weights, const char *scope, int out)
{
    static const char *const NAMES[HEAD_LAYERS] = {".proj_in", ".layers.0", ".proj_out"};
    Head head;

    for (int i = 0; i < HEAD_LAYERS; i++)
        head.layers[i] = ov_sam_freeze(
            weights, ov_sam_affine(weights, scope, NAMES[i], i == HEAD_LAYERS - 1 ? out : WIDTH, WIDTH),
            false);
    return head;
}

OvSamDecoder *ov_sam_decoder_new(OvSamWeights *weights)
{
    OvSamDecoder *decoder = g_new0(OvSamDecoder, 1);

    load_tokens(decoder, weights);
    for (int i = 0; i < LAYERS; i++)
        load_layer(&decoder->layers[i], weights, i);
    decoder->last = load_attention(weights, DECODER "transformer.", "final_attn_token_to_image",
                                   "layer_norm_final_attn", INNER);
    decoder->upscale1 = load_upscale(weights, DECODER "upscale_conv1", WIDTH / 4, WIDTH);
    decoder->upscale_norm = ov_sam_norm(weights, DECODER, "upscale_layer_norm", WIDTH / 4);
    decoder->upscale2 = load_upscale(weights, DECODER "upscale_conv2", WIDTH / 8, WIDTH / 4);
    for (int i = 0; i < OV_SAM_CANDIDATES; i++) {
        g_autofree char *scope = g_strdup_printf(DECODER "output_hypernetworks_mlps.%d", i);

        decoder->masks[i] = load_head(weights, scope, WIDTH / 8);
    }
    decoder->quality = load_head(weights, DECODER "iou_prediction_head", OV_SAM_CANDIDATES);
    return decoder;
}

/* ---- Running ---- */

/* The prompts' tokens and cells, each prompt's together. */
typedef struct {
    OvTape *tape;
    int n;
    const int32_t *token_offsets, *cell_offsets; /* (n + 1) */
    OvTensor *tokens, *token_positions, *cells;
} Batch;

static OvSamProjections project(const Attention *to_image, OvTape *tape, OvTensor *cells, OvTensor *positions)
{
    OvTensor *key_query = ov_linear_frozen(tape, ov_add(tape, cells, positions), to_image->key, PLAIN);

    return (OvSamProjections){key_query, ov_linear_frozen(tape, cells, to_image->value, PLAIN)};
}

OvSamImage ov_sam_decoder_prepare(const OvSamDecoder *decoder, OvTape *tape, OvSamFeatures features)
{
    OvTensor *positions = ov_to_activation(tape, ov_param(tape, decoder->positions));

    return (OvSamImage){features, positions,
                        project(&decoder->layers[0].to_image, tape, features.embedding, positions)};
}

/* norm(out(attended) + residual) */
static OvTensor *finish(const Attention *attention, OvTape *tape, OvTensor *attended, OvTensor *residual)
{
    OvTensor *sum = ov_linear_frozen(tape, attended, attention->out, (OvLinearOptions){.residual = residual});

    return ov_layer_norm(tape, sum, attention->norm, (OvNormOptions){0});
}

/* The first layer has neither positions nor a shortcut here. */
static void attend_among_tokens(Batch *b, const Attention *self, bool first)
{
    OvTensor *placed = first ? b->tokens : ov_add(b->tape, b->tokens, b->token_positions);
    OvTensor *q = ov_linear_frozen(b->tape, placed, self->query, PLAIN);
    OvTensor *k = ov_linear_frozen(b->tape, placed, self->key, PLAIN);
    OvTensor *v = ov_linear_frozen(b->tape, b->tokens, self->value, PLAIN);
    OvTensor *y = ov_attention(b->tape, q, k, v, (OvAttentionOptions){.length = TOKENS, .heads = HEADS});

    b->tokens = finish(self, b->tape, y, first ? NULL : b->tokens);
}

static void attend_to_image(Batch *b, const Attention *to_image, OvSamProjections image)
{
    OvTensor *q =
        ov_linear_frozen(b->tape, ov_add(b->tape, b->tokens, b->token_positions), to_image->query, PLAIN);
    OvTensor *y =
        ov_cross_attention(b->tape, q, ov_columns(b->tape, image.key_query, 0, INNER), image.value,
                           (OvCrossAttentionOptions){b->n, b->token_offsets, b->cell_offsets, HEADS});

    b->tokens = finish(to_image, b->tape, y, b->tokens);
}

static void attend_to_tokens(Batch *b, const Attention *to_tokens, OvSamProjections image)
{
    OvTensor *k =
        ov_linear_frozen(b->tape, ov_add(b->tape, b->tokens, b->token_positions), to_tokens->key, PLAIN);
    OvTensor *v = ov_linear_frozen(b->tape, b->tokens, to_tokens->value, PLAIN);
    OvTensor *y =
        ov_cross_attention(b->tape, ov_columns(b->tape, image.key_query, INNER, INNER), k, v,
                           (OvCrossAttentionOptions){b->n, b->cell_offsets, b->token_offsets, HEADS});

    b->cells = finish(to_tokens, b->tape, y, b->cells);
}

static void run_layer(Batch *b, const Layer *layer, OvSamProjections image, bool first)
{
    attend_among_tokens(b, &layer->self, first);
    attend_to_image(b, &layer->to_image, image);

    OvTensor *y = ov_linear_frozen(b->tape, b->tokens, layer->fc1, (OvLinearOptions){.act = OV_ACT_RELU});

    y = ov_linear_frozen(b->tape, y, layer->fc2, (OvLinearOptions){.residual = b->tokens});
    b->tokens = ov_layer_norm(b->tape, y, layer->mlp_norm, (OvNormOptions){0});
    attend_to_tokens(b, &layer->to_tokens, image);
}

/* `rows` gives the image's cell for each of the batch's. */
static void run_transformer(Batch *b, const OvSamDecoder *decoder, const OvSamImage *image,
                            const int32_t *rows)
{
    OvTape *tape = b->tape;
    const int count = b->cell_offsets[b->n];
    OvTensor *positions = ov_gather(tape, image->positions, rows, count);
    const size_t mark = ov_tape_mark(tape);
    OvSamProjections projections = {.key_query = ov_gather(tape, image->first.key_query, rows, count)};

    projections.value = ov_gather(tape, image->first.value, rows, count);
    b->cells = ov_gather(tape, image->features.embedding, rows, count);
    for (int i = 0; i < LAYERS; i++) {
        run_layer(b, &decoder->layers[i], projections, i == 0);
        ov_tape_keep(tape, mark, b->tokens, b->cells, NULL);
        projections = project(i + 1 < LAYERS ? &decoder->layers[i + 1].to_image : &decoder->last, tape,
                              b->cells, positions);
    }
    attend_to_image(b, &decoder->last, projections);
    ov_tape_keep(tape, mark, b->tokens, b->cells, NULL);
}

static OvTensor *input_tokens(const OvSamDecoder *decoder, OvTape *tape, const OvSamPrompt *prompts, int n)
{
    const float half_pixel = 0.5F / OV_SAM_SIDE;
    g_autofree float *values = g_malloc_n((size_t)n, sizeof decoder->tokens);
    float(*tokens)[TOKENS][WIDTH] = (void *)values;

    for (int i = 0; i < n; i++) {
        const float *box = prompts[i].box;

        memcpy(tokens[i], decoder->tokens, sizeof decoder->tokens);
        add_position_code(tokens[i][CORNER_TOKENS], decoder, box[0] + half_pixel, box[1] + half_pixel);
        add_position_code(tokens[i][CORNER_TOKENS + 1], decoder, box[2] + half_pixel, box[3] + half_pixel);
    }
    return ov_input(tape, values, n * TOKENS, WIDTH);
}

/* (prompts, outputs), from one of each prompt's tokens. */
static OvTensor *run_head(const Batch *b, const Head *head, int token, OvAct last_act)
{
    OvTensor *x =
        ov_columns(b->tape, ov_reshape(b->tape, b->tokens, b->n, TOKENS * WIDTH), token * WIDTH, WIDTH);

    for (int i = 0; i < HEAD_LAYERS; i++)
        x = ov_linear_frozen(b->tape, x, head->layers[i],
                             (OvLinearOptions){.act = i < HEAD_LAYERS - 1 ? OV_ACT_RELU : last_act});
    return x;
}

static OvTensor *row_range(OvTape *tape, OvTensor *x, int first, int count)
{
    int32_t rows[OV_SAM_CELLS];

    for (int i = 0; i < count; i++)
        rows[i] = first + i;
    return ov_gather(tape, x, rows, count);
}

/* (n_masked x 16, WIDTH / 8) from the prompt's cells. */
static OvTensor *upscale(const OvSamDecoder *decoder, OvTape *tape, OvTensor *x,
                         const OvSamFeatures *features, const OvSamPrompt *prompt)
{
    const int n = prompt->n_masked;
    OvTensor *finer = ov_gather(tape, features->stride8, prompt->cells, n);

    x = ov_linear_frozen(tape, x, decoder->upscale1, (OvLinearOptions){.residual = finer});
    x = ov_layer_norm(tape, ov_reshape(tape, x, 4 * n, WIDTH / 4), decoder->upscale_norm,
                      (OvNormOptions){.act = OV_ACT_GELU, .eps = 1e-6F});
    finer = ov_reshape(tape, ov_gather(tape, features->stride4, prompt->cells, n), 4 * n, WIDTH / 2);
    x = ov_linear_frozen(tape, x, decoder->upscale2, (OvLinearOptions){.residual = finer});
    return ov_reshape(tape, ov_activate(tape, x, OV_ACT_GELU), 16 * n, WIDTH / 8);
}

void ov_sam_decode(const OvSamDecoder *decoder, OvTape *tape, const OvSamImage *image, OvSamPrompt *prompts,
                   int n)
{
    const size_t start = ov_tape_mark(tape);
    g_autofree int32_t *token_offsets = g_new0(int32_t, (size_t)n + 1),
                       *cell_offsets = g_new0(int32_t, (size_t)n + 1);
    g_autofree int32_t *rows = g_new(int32_t, (size_t)n * OV_SAM_CELLS);
    Batch b = {tape, n, token_offsets, cell_offsets, .tokens = input_tokens(decoder, tape, prompts, n)};

    for (int i = 0; i < n; i++) {
        memcpy(rows + cell_offsets[i], prompts[i].cells, (size_t)prompts[i].n_cells * sizeof *rows);
        token_offsets[i + 1] = token_offsets[i] + TOKENS;
        cell_offsets[i + 1] = cell_offsets[i] + prompts[i].n_cells;
    }
    b.token_positions = b.tokens;
    run_transformer(&b, decoder, image, rows);

    OvTensor *quality = run_head(&b, &decoder->quality, QUALITY_TOKEN, OV_ACT_SIGMOID);
    OvTensor *classifiers = run_head(&b, &decoder->masks[0], MASK_TOKENS, OV_ACT_NONE);

    for (int k = 1; k < OV_SAM_CANDIDATES; k++)
        classifiers = ov_join_columns(tape, classifiers,
                                      run_head(&b, &decoder->masks[k], MASK_TOKENS + k, OV_ACT_NONE));
    for (int i = 0; i < n; i++) {
        const size_t mark = ov_tape_mark(tape);
        OvTensor *own = ov_reshape(tape, row_range(tape, classifiers, i, 1), OV_SAM_CANDIDATES, WIDTH / 8);
        OvTensor *cells = row_range(tape, b.cells, cell_offsets[i], prompts[i].n_masked);

        ov_download(tape,
                    ov_dot_rows(tape, upscale(decoder, tape, cells, &image->features, &prompts[i]), own),
                    prompts[i].logits);
        ov_download(tape, row_range(tape, quality, i, 1), prompts[i].quality);
        ov_tape_keep(tape, mark, NULL);
    }
    ov_tape_keep(tape, start, NULL);
}
