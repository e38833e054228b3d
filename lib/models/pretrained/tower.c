#include "models/pretrained/tower.h"

enum { FC1, FC2, QKV, OUT, PRODUCTS }; /* the largest first */

typedef struct {
    OvLayer norm1, norm2;
    OvFrozen *products[PRODUCTS]; /* NULL until the tower is loaded */
} Block;

struct OvTower {
    const OvCheckpoint *checkpoint;
    OvTowerShape shape;
    OvDevice *device;
    Block *blocks;
    OvParams *params; /* named as in the checkpoint */
    GPtrArray *linears;
    bool loaded;
};

/* One product for the NULL-terminated layers `names`, which have one shape: their outputs side by side. */
static OvFrozen *freeze(const OvTower *tower, const char *scope, const char *const *names, bool int8)
{
    const OvStoredTensor *first = ov_checkpoint_tensor(tower->checkpoint, "%s%s.weight", scope, names[0]);
    size_t parts = g_strv_length((char **)names), rows = (size_t)first->rows, cols = (size_t)first->cols;
    g_autofree float *weights = g_new(float, parts *rows *cols);
    g_autofree float *biases = g_new0(float, parts *rows);

    for (size_t i = 0; i < parts; i++) {
        const OvStoredTensor *bias = ov_checkpoint_tensor(tower->checkpoint, "%s%s.bias", scope, names[i]);

        ov_stored_take(weights + i * rows * cols,
                       ov_checkpoint_tensor(tower->checkpoint, "%s%s.weight", scope, names[i]));
        if (bias && bias->rows == 1 && bias->cols == first->rows)
            ov_stored_take(biases + i * rows, bias);
    }
    return ov_frozen_new(tower->device, weights, biases, (int)(parts * rows), (int)cols, int8);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static char *block_name(const OvTower *tower, int index, const char *member)
{
    return g_strdup_printf("%s.encoder.layers.%d.%s", tower->shape.name, index, member);
}

static OvFrozen *freeze_product(const OvTower *tower, int block, int product, bool int8)
{
    const char *const *names[] = {[FC1] = NAMES("mlp.fc1"),
                                  [FC2] = NAMES("mlp.fc2"),
                                  [QKV] = NAMES("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
                                  [OUT] = NAMES("self_attn.out_proj")};
    g_autofree char *scope = block_name(tower, block, "");

    return freeze(tower, scope, names[product], int8);
}

/* `blocks` are the tower's from `first` on. */
static void load_blocks(Block *blocks, const OvTower *tower, int first, int count, bool int8)
{
#pragma omp parallel for schedule(dynamic) if (!tower->device->is_gpu)
    for (int i = 0; i < count * PRODUCTS; i++)
        blocks[i / PRODUCTS].products[i % PRODUCTS] =
            freeze_product(tower, first + i / PRODUCTS, i % PRODUCTS, int8);
}

static void unload_block(Block *block)
{
    for (int i = 0; i < PRODUCTS; i++)
        ov_frozen_free(block->products[i]);
}

OvTower *ov_tower_new(const OvCheckpoint *checkpoint, const OvTowerShape *shape, OvDevice *device)
{
    OvTower *tower = g_new0(OvTower, 1);

    *tower = (OvTower){.checkpoint = checkpoint,
                       .shape = *shape,
                       .device = device,
                       .blocks = g_new0(Block, (size_t)shape->layers),
                       .params = ov_params_new(),
                       .linears = g_ptr_array_new_with_free_func((GDestroyNotify)ov_frozen_free)};
    for (int i = 0; i < shape->layers; i++) {
        g_autofree char *first = block_name(tower, i, "layer_norm1");
        g_autofree char *second = block_name(tower, i, "layer_norm2");

        tower->blocks[i].norm1 = ov_tower_add_norm(tower, first);
        tower->blocks[i].norm2 = ov_tower_add_norm(tower, second);
    }
    return tower;
}

void ov_tower_load(OvTower *tower, bool int8)
{
    if (!tower->loaded)
        load_blocks(tower->blocks, tower, 0, tower->shape.layers, int8);
    tower->loaded = true;
}

void ov_tower_free(OvTower *tower)
{
    if (!tower)
        return;
    for (int i = 0; i < tower->shape.layers; i++)
        unload_block(&tower->blocks[i]);
    g_ptr_array_unref(tower->linears);
    ov_params_free(tower->params);
    g_free(tower->blocks);
    g_free(tower);
}

const OvFrozen *ov_tower_add_linear(OvTower *tower, const char *name, bool int8)
{
    OvFrozen *linear = freeze(tower, "", NAMES(name), int8);

    g_ptr_array_add(tower->linears, linear);
    return linear;
}

OvLayer ov_tower_add_norm(OvTower *tower, const char *name)
{
    return ov_params_add_norm(tower->params, tower->shape.width, "%s", name);
}

const OvParam *ov_tower_add_table(OvTower *tower, const char *name)
{
    const OvStoredTensor *tensor = ov_checkpoint_tensor(tower->checkpoint, "%s", name);

    return ov_params_add(tower->params, tensor->rows, tensor->cols, (OvInit){0}, "%s", name);
}

void ov_tower_finish(OvTower *tower)
{
    ov_params_place(tower->params, tower->device, false);

    g_autofree float *flat = g_new0(float, ov_params_size(tower->params));

    for (int i = 0; i < ov_params_count(tower->params); i++) {
        const OvParam *param = ov_params_at(tower->params, i);

        ov_stored_take(flat + param->offset, ov_checkpoint_tensor(tower->checkpoint, "%s", param->name));
    }
    ov_params_write(tower->params, OV_VALUES, flat);
}

OvTensor *ov_tower_norm(const OvTower *tower, OvTape *tape, OvTensor *x, OvLayer norm)
{
    return ov_layer_norm(tape, x, norm, (OvNormOptions){.eps = tower->shape.eps});
}

static OvTensor *attend(const OvTower *tower, OvTape *tape, OvTensor *qkv, const OvSequences *sequences)
{
    const int width = tower->shape.width, rows = ov_rows(qkv);
    const bool causal = sequences && sequences->row_of_slot;
    const OvAttentionOptions options = {
        .length = sequences ? sequences->length : rows, .heads = tower->shape.heads, .causal = causal};

    if (causal)
        qkv = ov_gather(tape, qkv, sequences->row_of_slot, sequences->count * sequences->length);

    OvTensor *y = ov_attention(tape, ov_columns(tape, qkv, 0, width), ov_columns(tape, qkv, width, width),
                               ov_columns(tape, qkv, 2 * width, width), options);

    return causal ? ov_gather(tape, y, sequences->slot_of_row, rows) : y;
}

OvTensor *ov_tower_run(const OvTower *tower, OvTape *tape, OvTensor *x, const OvSequences *sequences)
{
    size_t mark = ov_tape_mark(tape);

    for (int i = 0; i < tower->shape.layers; i++) {
        Block block = tower->blocks[i];

        if (!tower->loaded)
            load_blocks(&block, tower, i, 1, false);

        OvTensor *y = ov_tower_norm(tower, tape, x, block.norm1);

        y = attend(tower, tape, ov_linear_frozen(tape, y, block.products[QKV], (OvLinearOptions){0}),
                   sequences);
        x = ov_linear_frozen(tape, y, block.products[OUT], (OvLinearOptions){.residual = x});
        ov_tape_keep(tape, mark, x, NULL);

        y = ov_tower_norm(tower, tape, x, block.norm2);
        y = ov_linear_frozen(tape, y, block.products[FC1], (OvLinearOptions){.act = tower->shape.act});
        x = ov_linear_frozen(tape, y, block.products[FC2], (OvLinearOptions){.residual = x});
        ov_tape_keep(tape, mark, x, NULL);
        if (!tower->loaded)
            unload_block(&block);
    }
    return x;
}
