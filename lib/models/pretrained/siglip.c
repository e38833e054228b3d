#include "models/pretrained/siglip.h"

#include "models/pretrained/tower.h"
#include "store/classes.h"

#include <math.h>

#define HEAD "vision_model.head."
#define CUBIC_TAPS 4

struct OvSiglip {
    const OvCheckpoint *checkpoint;
    int tokens;       /* of an image */
    float *positions; /* (tokens, width) */
    float *probe;     /* (width): the query that pools the tokens, before its projection */
    OvTower *tower;
    const OvFrozen *embedding, *pooled, *fc1, *fc2;
    OvFrozen *query, *keys_values;
    OvLayer last_norm, head_norm;
};

static float *take(const OvCheckpoint *checkpoint, const char *name)
{
    const OvStoredTensor *tensor = ov_checkpoint_tensor(checkpoint, "%s", name);
    float *values = g_new(float, (size_t)tensor->rows *(size_t)tensor->cols);

    ov_stored_take(values, tensor);
    return values;
}

/* PyTorch's bicubic kernel (a = -0.75), which is not Pillow's. */
static float cubic(float x)
{
    x = fabsf(x);
    return x < 1 ? (1.25F * x - 2.25F) * x * x + 1 : ((-0.75F * x + 3.75F) * x - 6) * x + 3;
}

/* The table of positions, resized as by interpolate_pos_encoding in transformers. */
static float *resized_positions(const OvCheckpoint *checkpoint, int grid)
{
    const int stored = checkpoint->grid, width = checkpoint->vision.width;
    g_autofree float *table = take(checkpoint, "vision_model.embeddings.position_embedding.weight");
    float *resized = g_new0(float, (size_t)(grid * grid * width));

    for (int token = 0; token < grid * grid; token++) {
        const int place[2] = {token % grid, token / grid};

        for (int tap = 0; tap < CUBIC_TAPS * CUBIC_TAPS; tap++) {
            const int offset[2] = {tap % CUBIC_TAPS - 1, tap / CUBIC_TAPS - 1};
            int from[2];
            float weight = 1;

            for (int axis = 0; axis < 2; axis++) {
                const float centre = ((float)place[axis] + 0.5F) * (float)stored / (float)grid - 0.5F;
                const int at = (int)floorf(centre) + offset[axis];

                weight *= cubic(centre - (float)at);
                from[axis] = CLAMP(at, 0, stored - 1);
            }
            for (int i = 0; i < width; i++)
                resized[token * width + i] += weight * table[(from[1] * stored + from[0]) * width + i];
        }
    }
    return resized;
}

OvSiglip *ov_siglip_new(const OvCheckpoint *checkpoint, OvDevice *device, int grid, bool int8)
{
    const int width = checkpoint->vision.width;
    g_autofree float *qkv = take(checkpoint, HEAD "attention.in_proj_weight");
    g_autofree float *qkv_bias = take(checkpoint, HEAD "attention.in_proj_bias");
    OvSiglip *siglip = g_new0(OvSiglip, 1);
    OvTower *tower = siglip->tower = ov_tower_new(checkpoint, &checkpoint->vision, device);

    siglip->checkpoint = checkpoint;
    siglip->tokens = grid * grid;
    siglip->positions = resized_positions(checkpoint, grid);
    siglip->probe = take(checkpoint, HEAD "probe");
    siglip->embedding = ov_tower_add_linear(tower, "vision_model.embeddings.patch_embedding", false);
    siglip->last_norm = ov_tower_add_norm(tower, "vision_model.post_layernorm");
    siglip->query = ov_frozen_new(device, qkv, qkv_bias, width, width, false);
    siglip->keys_values =
        ov_frozen_new(device, qkv + (size_t)width * (size_t)width, qkv_bias + width, 2 * width, width, false);
    siglip->pooled = ov_tower_add_linear(tower, HEAD "attention.out_proj", false);
    siglip->head_norm = ov_tower_add_norm(tower, HEAD "layernorm");
    siglip->fc1 = ov_tower_add_linear(tower, HEAD "mlp.fc1", false);
    siglip->fc2 = ov_tower_add_linear(tower, HEAD "mlp.fc2", false);
    ov_tower_load(tower, int8);
    ov_tower_finish(tower);
    return siglip;
}

void ov_siglip_free(OvSiglip *siglip)
{
    if (!siglip)
        return;
    ov_frozen_free(siglip->query);
    ov_frozen_free(siglip->keys_values);
    ov_tower_free(siglip->tower);
    g_free(siglip->positions);
    g_free(siglip->probe);
    g_free(siglip);
}

/* (n * tokens, width) */
static OvTensor *embed(const OvSiglip *siglip, OvTape *tape, OvPatches *const *images, int n)
{
    const int side = siglip->checkpoint->patch;
    OvTensor *positions = ov_input(tape, siglip->positions, siglip->tokens, siglip->checkpoint->vision.width);
    OvTensor *all = NULL;
    const size_t mark = ov_tape_mark(tape);

    for (int i = 0; i < n; i++) {
        OvTensor *x = ov_input_staged(tape, images[i]->values, siglip->tokens, 3 * side * side);

        x = ov_linear_frozen(tape, x, siglip->embedding, (OvLinearOptions){.residual = positions});
        all = all ? ov_concat_rows(tape, all, x) : x;
        ov_tape_keep(tape, mark, all, NULL);
    }
    return all;
}

/* One learnt query attends to each image's tokens: (n * tokens, width) -> (n, width). */
static OvTensor *pool(const OvSiglip *siglip, OvTape *tape, OvTensor *tokens, int n)
{
    const OvTowerShape *shape = &siglip->checkpoint->vision;
    const int width = shape->width;
    g_autofree int32_t *zeros = g_new0(int32_t, (size_t)n);
    g_autofree int32_t *queries = g_new(int32_t, (size_t)n + 1), *keys = g_new(int32_t, (size_t)n + 1);
    OvTensor *query = ov_input(tape, siglip->probe, 1, width);
    OvTensor *kv = ov_linear_frozen(tape, tokens, siglip->keys_values, (OvLinearOptions){0});

    for (int i = 0; i <= n; i++) {
        queries[i] = i;
        keys[i] = i * siglip->tokens;
    }
    query = ov_gather(tape, ov_linear_frozen(tape, query, siglip->query, (OvLinearOptions){0}), zeros, n);

    OvTensor *x = ov_cross_attention(
        tape, query, ov_columns(tape, kv, 0, width), ov_columns(tape, kv, width, width),
        (OvCrossAttentionOptions){
            .sequences = n, .query_offsets = queries, .key_offsets = keys, .heads = shape->heads});

    x = ov_linear_frozen(tape, x, siglip->pooled, (OvLinearOptions){0});

    OvTensor *y = ov_tower_norm(siglip->tower, tape, x, siglip->head_norm);

    y = ov_linear_frozen(tape, y, siglip->fc1, (OvLinearOptions){.act = shape->act});
    return ov_linear_frozen(tape, y, siglip->fc2, (OvLinearOptions){.residual = x, .f32 = true});
}

gboolean ov_siglip_run(float *vectors, const OvSiglip *siglip, OvTape *tape, OvPatches *const *images, int n,
                       GError **error)
{
    ov_tape_reset(tape);

    OvTensor *x = embed(siglip, tape, images, n);

    x = ov_tower_run(siglip->tower, tape, x, &(OvSequences){.count = n, .length = siglip->tokens});
    x = ov_tower_norm(siglip->tower, tape, x, siglip->last_norm);
    ov_download(tape, pool(siglip, tape, x, n), vectors);
    return ov_tape_sync(tape, error) &&
           (ov_unit_vectors(vectors, n, siglip->checkpoint->joint_width) ||
            ov_fail(error, "%s: its outputs are not finite; the weights are damaged",
                    siglip->checkpoint->name));
}
