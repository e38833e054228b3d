#include "models/pretrained/sam/hiera.h"

#include "nn/staging.h"

#include <math.h>

#define BACKBONE "vision_encoder.backbone."
#define NECK "vision_encoder.neck.convs."
#define NORM ((OvNormOptions){.eps = 1e-6F})
#define PLAIN ((OvLinearOptions){0})

enum {
    KERNEL = 7,
    STRIDE = 4,
    PATCH_VALUES = 3 * KERNEL * KERNEL,
    FIRST_GRID = OV_SAM_SIDE / STRIDE,
    /* The first blocks run on one band of the image at a time, to save memory. */
    BANDS = 8,
    BAND_HEIGHT = FIRST_GRID / BANDS,
    BAND_ROWS = BAND_HEIGHT * FIRST_GRID,
    MLP_RATIO = 4,
    MAX_WIDTH = 2048,
    MAX_HEAD_WIDTH = 128,
    GLOBAL = 0 /* as a window */
};

typedef struct {
    OvHieraBlockShape shape;
    OvLayer norm1, norm2;
    const OvFrozen *query; /* in a block that pools, the shortcut's projection follows the queries */
    const OvFrozen *key_value, *out, *fc1, *fc2;
} Block;

struct OvHiera {
    const OvFrozen *stem, *neck[OV_HIERA_STAGES];
    const OvParam *positions[BANDS];
    int n_blocks, n_banded;
    Block blocks[OV_HIERA_MAX_BLOCKS];
};

/* ---- The shape ---- */

static gboolean read_sizes(int *sizes, size_t n, json_t *config, const char *key, int most, GError **error)
{
    json_t *list = json_object_get(config, key);

    for (size_t i = 0; i < n; i++) {
        const json_int_t size = json_integer_value(json_array_get(list, i));

        if (json_array_size(list) != n || size < 1 || size > most)
            return ov_fail(error, "%s: expected %zu numbers from 1 to %d", key, n, most);
        sizes[i] = (int)size;
    }
    return TRUE;
}

static bool is_global(json_t *config, int block)
{
    json_t *list = json_object_get(config, "global_attention_blocks");

    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_integer_value(json_array_get(list, i)) == block)
            return true;
    return false;
}

gboolean ov_hiera_shape_read(OvHieraShape *shape, json_t *config, GError **error)
{
    enum { N = OV_HIERA_STAGES };
    int blocks[N], heads[N], windows[N], background[2];

    *shape = (OvHieraShape){0};
    if (!read_sizes(blocks, N, config, "blocks_per_stage", OV_HIERA_MAX_BLOCKS, error) ||
        !read_sizes(shape->widths, N, config, "embed_dim_per_stage", MAX_WIDTH, error) ||
        !read_sizes(heads, N, config, "num_attention_heads_per_stage", MAX_WIDTH, error) ||
        !read_sizes(windows, N, config, "window_size_per_stage", OV_SAM_GRID, error) ||
        !read_sizes(background, 2, config, "window_positional_embedding_background_size", FIRST_GRID, error))
        return FALSE;
    shape->background = background[0];
    for (int stage = 0; stage < N; stage++) {
        const int width = shape->widths[stage];

        if (width % heads[stage] != 0 || width / heads[stage] > MAX_HEAD_WIDTH ||
            (stage > 0 && windows[stage - 1] % 2 != 0) ||
            shape->n_blocks + blocks[stage] > OV_HIERA_MAX_BLOCKS)
            return ov_fail(error, "stage %d: its blocks, width, heads and windows do not fit Hiera", stage);
        for (int i = 0; i < blocks[stage]; i++, shape->n_blocks++) {
            const bool pools = stage > 0 && i == 0;
            const int window = is_global(config, shape->n_blocks) ? GLOBAL : windows[stage - pools];

            shape->blocks[shape->n_blocks] = (OvHieraBlockShape){width, heads[stage], window, pools};
        }
    }
    return TRUE;
}

/* ---- Loading ---- */

/* PyTorch's bicubic kernel, with a = -0.75. */
static float cubic(float x)
{
    x = fabsf(x);
    return x < 1 ? (1.25F * x - 2.25F) * x * x + 1 : ((-0.75F * x + 3.75F) * x - 6) * x + 3;
}

/* (FIRST_GRID, side): each input's weight in a bicubic resize with clamped borders. */
static float *resize_matrix(OvSamWeights *weights, int side)
{
    float *matrix = ov_sam_zeros(weights, FIRST_GRID, side);

    for (int i = 0; i < FIRST_GRID; i++) {
        const float at = ((float)i + 0.5F) * (float)side / FIRST_GRID - 0.5F;

        for (int tap = (int)floorf(at) - 1; tap <= (int)floorf(at) + 2; tap++)
            matrix[i * side + CLAMP(tap, 0, side - 1)] += cubic(at - (float)tap);
    }
    return matrix;
}

/* One table is stretched over the image, and another is repeated in each window. */
static void load_positions(OvHiera *hiera, const OvHieraShape *shape, OvSamWeights *weights)
{
    const int width = shape->widths[0], side = shape->background, window = MAX(shape->blocks[0].window, 1);
    const float *stretched = ov_sam_tensor(weights, BACKBONE, "pos_embed", 1, width * side * side);
    const float *tiled = ov_sam_tensor(weights, BACKBONE, "pos_embed_window", 1, width * window * window);
    const float *resize = resize_matrix(weights, side);
    float *positions = ov_sam_zeros(weights, FIRST_GRID * FIRST_GRID, width);

    for (int y = 0; y < FIRST_GRID; y++) {
        for (int c = 0; c < width; c++) {
            float line[FIRST_GRID] = {0};

            for (int i = 0; i < side * side; i++)
                line[i % side] += resize[y * side + i / side] * stretched[c * side * side + i];
            for (int x = 0; x < FIRST_GRID; x++) {
                float sum = tiled[(c * window + y % window) * window + x % window];

                for (int i = 0; i < side; i++)
                    sum += resize[x * side + i] * line[i];
                positions[(y * FIRST_GRID + x) * width + c] = sum;
            }
        }
    }
    for (int band = 0; band < BANDS; band++, positions += (ptrdiff_t)BAND_ROWS * width)
        hiera->positions[band] = ov_sam_constant(weights, positions, BAND_ROWS, width);
}

static Block load_block(OvSamWeights *weights, int index, OvHieraBlockShape shape, int in)
{
    g_autofree char *scope = g_strdup_printf(BACKBONE "blocks.%d.", index);
    const int width = shape.width;
    const OvAffine qkv = ov_sam_affine(weights, scope, "attn.qkv", 3 * width, in);
    OvAffine query = ov_affine_part(qkv, 0, width);
    Block block = {.shape = shape};

    if (shape.pools)
        query = ov_affine_stack(weights, query, ov_sam_affine(weights, scope, "proj", width, in));
    block.norm1 = ov_sam_norm(weights, scope, "layer_norm1", in);
    block.query = ov_sam_freeze(weights, query, true);
    block.key_value = ov_sam_freeze(weights, ov_affine_part(qkv, width, 2 * width), true);
    block.out = ov_sam_linear(weights, scope, "attn.proj", width, width);
    block.norm2 = ov_sam_norm(weights, scope, "layer_norm2", width);
    block.fc1 = ov_sam_linear(weights, scope, "mlp.proj_in", MLP_RATIO * width, width);
    block.fc2 = ov_sam_linear(weights, scope, "mlp.proj_out", width, MLP_RATIO * width);
    ov_sam_weights_drop_host(weights);
    return block;
}

/* What the decoder would do to each map for every prompt is folded into the neck's 1 x 1 convolutions. */
static void load_neck(OvHiera *hiera, const OvHieraShape *shape, OvSamWeights *weights)
{
    enum { W = OV_SAM_WIDTH };
    const OvAffine stride4 = ov_sam_affine(weights, NECK, "3", W, shape->widths[0]);
    const OvAffine stride8 = ov_sam_affine(weights, NECK, "2", W, shape->widths[1]);
    const OvAffine stride16 = ov_sam_affine(weights, NECK, "1", W, shape->widths[2]);
    const OvAffine stride32 = ov_sam_affine(weights, NECK, "0", W, shape->widths[3]);
    const OvAffine narrow4 = ov_sam_affine(weights, "mask_decoder.", "conv_s0", W / 8, W);
    const OvAffine narrow8 = ov_sam_affine(weights, "mask_decoder.", "conv_s1", W / 4, W);
    const float *no_memory = ov_sam_tensor(weights, "", "no_memory_embedding", 1, W);
    const float *no_mask = ov_sam_tensor(weights, "", "prompt_encoder.no_mask_embed.weight", 1, W);

    for (int c = 0; c < W; c++)
        stride16.bias[c] += no_memory[c] + no_mask[c];
    hiera->neck[0] = ov_sam_freeze(weights, ov_affine_compose(weights, narrow4, stride4), false);
    hiera->neck[1] = ov_sam_freeze(weights, ov_affine_compose(weights, narrow8, stride8), false);
    hiera->neck[2] = ov_sam_freeze(weights, stride16, false);
    hiera->neck[3] = ov_sam_freeze(weights, stride32, false);
}

/* How many of the first blocks have no window that crosses a band's edge. */
static int count_banded(const OvHieraShape *shape)
{
    int n = 0;

    for (int height = BAND_HEIGHT; n < shape->n_blocks; height >>= shape->blocks[n++].pools)
        if (shape->blocks[n].window == GLOBAL || height % shape->blocks[n].window != 0)
            break;
    return n;
}

OvHiera *ov_hiera_new(const OvHieraShape *shape, OvSamWeights *weights)
{
    OvHiera *hiera = g_new0(OvHiera, 1);
    const OvAffine stem =
        ov_sam_affine(weights, BACKBONE, "patch_embed.projection", shape->widths[0], PATCH_VALUES);

    hiera->stem = ov_sam_freeze(weights, stem, false);
    hiera->n_banded = count_banded(shape);
    load_positions(hiera, shape, weights);
    hiera->n_blocks = shape->n_blocks;
    for (int i = 0; i < shape->n_blocks; i++)
        hiera->blocks[i] = load_block(weights, i, shape->blocks[i], shape->blocks[MAX(i - 1, 0)].width);
    load_neck(hiera, shape, weights);
    return hiera;
}

/* ---- Running ---- */

float *ov_hiera_patches(const float *pixels)
{
    float *patches = ov_staging_new(sizeof(float) * FIRST_GRID * FIRST_GRID * PATCH_VALUES), *to = patches;

    /* The last patch ends at the last pixel, so only the top and the left have padding. */
    for (int top = -KERNEL / 2; top < OV_SAM_SIDE - KERNEL / 2; top += STRIDE)
        for (int left = -KERNEL / 2; left < OV_SAM_SIDE - KERNEL / 2; left += STRIDE)
            for (int c = 0; c < 3; c++)
                for (int y = top; y < top + KERNEL; y++)
                    for (int x = left; x < left + KERNEL; x++)
                        *to++ = x < 0 || y < 0 ? 0 : pixels[(y * 3 + c) * OV_SAM_SIDE + x];
    return patches;
}

/* A grid's rows, window by window. */
typedef struct {
    int count;
    int32_t *keys, n_keys; /* -1 for the padding at the right and bottom, which is attended to as zeros */
    int32_t *queries;      /* without padding. Where they are pooled, each 2 x 2 are together */
    int32_t *query_of_row; /* of the output's grid */
    int32_t *query_offsets, *key_offsets; /* (count + 1); the queries are counted after pooling */
} Windows;

static void windows_clear(Windows *windows)
{
    g_free(windows->keys);
    g_free(windows->queries);
    g_free(windows->query_of_row);
    g_free(windows->query_offsets);
    g_free(windows->key_offsets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Windows, windows_clear)

/* The grid is `grid` wide. */
static Windows cut_windows(int grid, int height, int side, int pool)
{
    const int across = (grid + side - 1) / side, count = across * ((height + side - 1) / side);
    Windows w = {.count = count,
                 .keys = g_new(int32_t, (size_t)(count * side * side)),
                 .queries = g_new(int32_t, (size_t)(grid * height)),
                 .query_of_row = g_new(int32_t, (size_t)(grid * height)),
                 .query_offsets = g_new0(int32_t, (size_t)count + 1),
                 .key_offsets = g_new0(int32_t, (size_t)count + 1)};
    int32_t pooled = 0, *query = w.queries;

    for (int i = 0; i < count; i++) {
        const int top = i / across * side, left = i % across * side;

        for (int y = top; y < top + side; y++) {
            for (int x = left; x < left + side; x++) {
                const bool inside = x < grid && y < height;

                w.keys[w.n_keys++] = inside ? y * grid + x : -1;
                if (!inside || x % pool != 0 || y % pool != 0)
                    continue;
                w.query_of_row[y / pool * (grid / pool) + x / pool] = pooled++;
                for (int k = 0; k < pool * pool; k++)
                    *query++ = (y + k / pool) * grid + x + k % pool;
            }
        }
        w.query_offsets[i + 1] = pooled;
        w.key_offsets[i + 1] = w.n_keys;
    }
    return w;
}

/* The maximum over each four rows. */
static OvTensor *max_pool(OvTape *tape, OvTensor *x)
{
    for (int cols = ov_cols(x), pass = 0; pass < 2; pass++) {
        x = ov_reshape(tape, x, ov_rows(x) / 2, 2 * cols);
        x = ov_max(tape, ov_columns(tape, x, 0, cols), ov_columns(tape, x, cols, cols));
    }
    return x;
}

/* `grid` is the width of x's. */
static OvTensor *attend(const Block *block, OvTape *tape, OvTensor *x, int grid)
{
    const OvHieraBlockShape shape = block->shape;
    const int width = shape.width;
    const size_t mark = ov_tape_mark(tape);
    g_auto(Windows) w = cut_windows(grid, ov_rows(x) / grid, shape.window == GLOBAL ? grid : shape.window,
                                    shape.pools ? 2 : 1);
    OvTensor *y = ov_layer_norm(tape, x, block->norm1, NORM);
    OvTensor *q = ov_linear_frozen(tape, ov_gather(tape, y, w.queries, ov_rows(x)), block->query, PLAIN);

    if (shape.pools)
        q = max_pool(tape, q);
    ov_tape_keep(tape, mark, y, q, NULL);

    OvTensor *kv = ov_linear_frozen(tape, ov_gather(tape, y, w.keys, w.n_keys), block->key_value, PLAIN);
    OvTensor *shortcut =
        shape.pools ? ov_columns(tape, q, width, width) : ov_gather(tape, x, w.queries, ov_rows(x));

    y = ov_cross_attention(tape, ov_columns(tape, q, 0, width), ov_columns(tape, kv, 0, width),
                           ov_columns(tape, kv, width, width),
                           (OvCrossAttentionOptions){w.count, w.query_offsets, w.key_offsets, shape.heads});
    ov_tape_keep(tape, mark, y, shortcut, NULL);
    y = ov_linear_frozen(tape, y, block->out, (OvLinearOptions){.residual = shortcut});
    return ov_gather(tape, y, w.query_of_row, ov_rows(y));
}

/* A map that is 2^levels times finer than the cells, as OvSamFeatures lays it out. */
static OvTensor *by_cell(OvTape *tape, OvTensor *x, int levels)
{
    const int side = 1 << levels, inner = side * side;
    g_autofree int32_t *index = g_new(int32_t, (size_t)ov_rows(x));

    for (int i = 0; i < ov_rows(x); i++) {
        int row = i / inner / OV_SAM_GRID, col = i / inner % OV_SAM_GRID;

        for (int level = levels - 1; level >= 0; level--) {
            row = 2 * row + (i >> (2 * level + 1) & 1);
            col = 2 * col + (i >> 2 * level & 1);
        }
        index[i] = row * OV_SAM_GRID * side + col;
    }
    return ov_reshape(tape, ov_gather(tape, x, index, ov_rows(x)), OV_SAM_CELLS, inner * ov_cols(x));
}

/* The image, or a band of it, between two blocks. */
typedef struct {
    int stage;
    OvTensor *x;
    OvTensor *maps[OV_HIERA_STAGES - 1]; /* the neck's outputs for the stages before; then NULL */
} Progress;

static void keep_progress(OvTape *tape, size_t mark, const Progress *p)
{
    ov_tape_keep(tape, mark, p->x, p->maps[0], p->maps[1], p->maps[2], NULL);
}

/* Frees all else that was made since `mark`. */
static void run_blocks(Progress *p, const OvHiera *hiera, OvTape *tape, size_t mark, int first, int end)
{
    for (const Block *block = hiera->blocks + first; block < hiera->blocks + end; block++) {
        const int grid = FIRST_GRID >> p->stage;

        if (block->shape.pools) {
            p->maps[p->stage] = ov_linear_frozen(tape, p->x, hiera->neck[p->stage], PLAIN);
            p->stage++;
        }
        p->x = attend(block, tape, p->x, grid);
        keep_progress(tape, mark, p);

        OvTensor *y = ov_layer_norm(tape, p->x, block->norm2, NORM);

        y = ov_linear_frozen(tape, y, block->fc1, (OvLinearOptions){.act = OV_ACT_GELU});
        p->x = ov_linear_frozen(tape, y, block->fc2, (OvLinearOptions){.residual = p->x});
        keep_progress(tape, mark, p);
    }
}

static Progress run_band(const OvHiera *hiera, OvTape *tape, const float *patches, int band)
{
    const size_t mark = ov_tape_mark(tape);
    OvTensor *x =
        ov_input_staged(tape, patches + (ptrdiff_t)band * BAND_ROWS * PATCH_VALUES, BAND_ROWS, PATCH_VALUES);
    OvTensor *positions = ov_param(tape, hiera->positions[band]);
    Progress p = {.x = ov_linear_frozen(tape, x, hiera->stem, (OvLinearOptions){.residual = positions})};

    run_blocks(&p, hiera, tape, mark, 0, hiera->n_banded);
    return p;
}

OvSamFeatures ov_hiera_run(const OvHiera *hiera, OvTape *tape, const float *patches)
{
    const size_t mark = ov_tape_mark(tape);
    Progress p = run_band(hiera, tape, patches, 0);
    int32_t coarse_cell[OV_SAM_CELLS];

    for (int band = 1; band < BANDS; band++) {
        const Progress next = run_band(hiera, tape, patches, band);

        p.x = ov_concat_rows(tape, p.x, next.x);
        for (int stage = 0; stage < p.stage; stage++)
            p.maps[stage] = ov_concat_rows(tape, p.maps[stage], next.maps[stage]);
        keep_progress(tape, mark, &p);
    }
    run_blocks(&p, hiera, tape, mark, hiera->n_banded, hiera->n_blocks);
    for (int i = 0; i < OV_SAM_CELLS; i++)
        coarse_cell[i] = i / OV_SAM_GRID / 2 * (OV_SAM_GRID / 2) + i % OV_SAM_GRID / 2;

    OvTensor *coarse = ov_linear_frozen(tape, p.x, hiera->neck[p.stage], PLAIN);
    OvSamFeatures features = {
        .embedding = ov_add(tape, p.maps[2], ov_gather(tape, coarse, coarse_cell, OV_SAM_CELLS))};

    features.stride8 = by_cell(tape, p.maps[1], 1);
    features.stride4 = by_cell(tape, p.maps[0], 2);
    ov_tape_keep(tape, mark, features.embedding, features.stride8, features.stride4, NULL);
    return features;
}
