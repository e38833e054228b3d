/* The `sparse` preset's network: a sparse-convolutional U-Net, with a detection head at every occupied cell
 * (site) of about 16 cm. */
#include "models/sparse/sparse.h"

#include "base/tool.h"
#include "models/detector/class_head.h"
#include "nn/ops.h"

#include <math.h>

static const double DEFAULT_VOXEL = 0.08, HEAD_CELL = 0.16;
static const float HEAD_DEVIATION = 0.01F;
static const float THING_START = -4.6F; /* the initial objectness logit: a probability of 1% */

enum {
    DEFAULT_WIDTH = 32,
    DEPTH_MAX = 8,
    LEVELS_ABOVE_HEAD = 2,
    WIDTH_MULTIPLE = 8,
    /* The box head's columns: the code, ln sigma, and padding up to a width that suits the GEMM. */
    BOX_COLUMNS = 16,
    /* The zero-shot head's objectness logit follows ln sigma; the prototypes' logits follow the padding. */
    THING_AT = OV_SPARSE_CODE + 1
};

/* A convolution or a linear layer, and its normalisation. */
typedef struct {
    OvLayer product, norm;
} Unit;

typedef struct {
    Unit enter; /* from the features, or from the level below */
    int blocks;
    Unit block[DEPTH_MAX][2];
    Unit up, mix; /* the decoder: upsampling from the level above, then a convolution */
} Stage;

typedef struct {
    OvNetSettings settings;
    int levels, head_level;
    Stage stages[OV_SPARSE_LEVELS_MAX];
    Unit box_tower;
    OvLayer box;
    OvClassHead *classes;
    Unit things_mix, things_tower;
    OvLayer things;
} Net;

static gboolean complete(OvNetSettings *settings, GError **error)
{
    settings->voxel = settings->voxel != 0 ? settings->voxel : DEFAULT_VOXEL;
    settings->width = settings->width ? settings->width : DEFAULT_WIDTH;
    settings->depth = settings->depth ? settings->depth : 1;
    if (settings->width % WIDTH_MULTIPLE != 0)
        return ov_misuse(error, "--width: expected a multiple of %d, found %d", WIDTH_MULTIPLE,
                         settings->width);
    return ov_option_range("--voxel", settings->voxel, 0.005, 0.5, error) &&
           ov_option_range("--width", settings->width, WIDTH_MULTIPLE, 256, error) &&
           ov_option_range("--depth", settings->depth, 1, DEPTH_MAX, error);
}

static Unit add_unit(OvParams *params, int out, int in, int taps, int level, const char *name)
{
    const OvLayer product = ov_params_add_linear(params, out, taps * in, false, "level%d.%s", level, name);

    return (Unit){product, ov_params_add_norm(params, out, "level%d.%s.norm", level, name)};
}

static int level_width(const Net *net, int level)
{
    return net->settings.width * MAX(1, 2 + level - net->head_level);
}

static void add_stage(Net *net, OvParams *params, int level)
{
    Stage *stage = &net->stages[level];
    const int width = level_width(net, level);

    stage->enter = level == 0
                       ? add_unit(params, width, ov_sparse_channels(&net->settings), 27, level, "enter")
                       : add_unit(params, width, level_width(net, level - 1), 8, level, "enter");
    stage->blocks = level == 0 ? 0 : level < net->head_level ? 1 : net->settings.depth;
    for (int b = 0; b < stage->blocks; b++)
        for (int half = 0; half < 2; half++) {
            g_autofree char *name = g_strdup_printf("block%d.%d", b, half);

            stage->block[b][half] = add_unit(params, width, width, 27, level, name);
        }
    if (level >= net->head_level && level < net->levels - 1) {
        stage->up = add_unit(params, width, level_width(net, level + 1), 8, level, "up");
        stage->mix = add_unit(params, width, width, 27, level, "mix");
    }
}

static OvLayer add_head(OvParams *params, int out, int in, const char *name)
{
    OvLayer head = {
        ov_params_add(params, out, in, (OvInit){OV_INIT_NORMAL, HEAD_DEVIATION}, "%s.weight", name), NULL};

    head.bias = ov_params_add(params, 1, out, (OvInit){OV_INIT_CONSTANT, 0}, "%s.bias", name);
    return head;
}

static void *net_new(const OvNetSettings *settings, OvParams *params, const OvClassHead *classes)
{
    Net *net = g_new0(Net, 1);

    net->settings = *settings;
    net->head_level = MAX(1, (int)lround(log2(HEAD_CELL / settings->voxel)));
    net->levels = net->head_level + LEVELS_ABOVE_HEAD + 1;
    for (int level = 0; level < net->levels; level++)
        add_stage(net, params, level);

    const int width = level_width(net, net->head_level);

    net->box_tower = add_unit(params, width, width, 1, net->head_level, "box_tower");
    ov_params_mark_hidden(params);
    net->box = add_head(params, BOX_COLUMNS, width, "box");
    net->classes = ov_class_head_new(classes, params, "names", width);
    if (settings->prototypes > 0) {
        net->things_mix = add_unit(params, width, width, 27, net->head_level, "things_mix");
        net->things_tower = add_unit(params, 2 * width, width, 1, net->head_level, "things_tower");
        net->things = add_head(params, BOX_COLUMNS + settings->prototypes, 2 * width, "things");
    }
    return net;
}

static void net_free(void *net)
{
    ov_class_head_free(((Net *)net)->classes);
    g_free(net);
}

static void *prepare(const void *network, const OvExample *examples, int scenes, gboolean training)
{
    const Net *net = network;
    OvSparseInputs *inputs =
        ov_sparse_inputs_new(&net->settings, net->levels, net->head_level, examples, scenes);

    inputs->training = training;
    return inputs;
}

/* relu(norm(x) + residual) */
static OvTensor *normalise(OvTape *tape, OvTensor *x, const Unit *unit, const OvSites *sites,
                           OvTensor *residual)
{
    return ov_scene_norm(tape, x, sites->offsets, sites->scenes, unit->norm,
                         (OvNormOptions){.act = OV_ACT_RELU, .residual = residual});
}

static OvTensor *convolve(OvTape *tape, OvTensor *x, const Unit *unit, const OvSparseInputs *inputs,
                          int level, OvTensor *residual)
{
    x = ov_conv(tape, x, unit->product.weight, inputs->around[level]);
    return normalise(tape, x, unit, inputs->sites[level], residual);
}

static OvTensor *descend(const Stage *stage, OvTape *tape, OvTensor *x, const OvSparseInputs *inputs,
                         int level)
{
    const size_t mark = ov_tape_mark(tape);

    x = ov_conv(tape, x, stage->enter.product.weight, level == 0 ? inputs->around[0] : inputs->down[level]);
    x = normalise(tape, x, &stage->enter, inputs->sites[level], NULL);
    ov_tape_keep(tape, mark, x, NULL);
    for (int b = 0; b < stage->blocks; b++) {
        OvTensor *inner = convolve(tape, x, &stage->block[b][0], inputs, level, NULL);

        x = convolve(tape, inner, &stage->block[b][1], inputs, level, x);
        ov_tape_keep(tape, mark, x, NULL);
    }
    return x;
}

/* Sets the layer's boxes from a tower and a head, and returns all of that head's columns. */
static OvTensor *predict_boxes(OvLayerTensors *layer, OvTape *tape, OvTensor *x, const Unit *tower,
                               OvLayer head, const OvSparseInputs *inputs)
{
    const OvSites *sites = inputs->sites[inputs->head_level];

    x = normalise(tape, ov_linear(tape, x, tower->product, (OvLinearOptions){0}), tower, sites, NULL);
    x = ov_linear(tape, x, head, (OvLinearOptions){.f32 = true});
    layer->code = ov_columns(tape, x, 0, OV_SPARSE_CODE);
    layer->log_sigma = inputs->training ? ov_columns(tape, x, OV_SPARSE_CODE, 1) : NULL;
    layer->offsets = sites->offsets;
    return x;
}

/* The zero-shot head. It trains the backbone too, which otherwise learns only the training classes' features.
 */
static void predict_things(OvLayerTensors *layer, OvTape *tape, OvTensor *x, const Net *net,
                           const OvSparseInputs *inputs)
{
    x = convolve(tape, x, &net->things_mix, inputs, net->head_level, x);
    x = predict_boxes(layer, tape, x, &net->things_tower, net->things, inputs);
    layer->logits[OV_LEVEL_CLASS] =
        ov_add(tape, ov_columns(tape, x, THING_AT, 1), ov_input_f32(tape, &THING_START, 1, 1));
    layer->extra = ov_columns(tape, x, BOX_COLUMNS, net->settings.prototypes);
}

static int forward(const void *network, OvTape *tape, const void *batch, OvLayerTensors *layers)
{
    const Net *net = network;
    const OvSparseInputs *inputs = batch;
    OvTensor *x = ov_input_staged(tape, inputs->features, inputs->sites[0]->count, inputs->channels);
    OvTensor *skips[OV_SPARSE_LEVELS_MAX] = {0};

    for (int l = 0; l < net->levels; l++)
        skips[l] = x = descend(&net->stages[l], tape, x, inputs, l);
    for (int l = net->levels - 2; l >= net->head_level; l--) {
        const Stage *stage = &net->stages[l];

        x = ov_conv_transposed(tape, x, stage->up.product.weight, inputs->down[l + 1]);
        x = normalise(tape, x, &stage->up, inputs->sites[l], skips[l]);
        x = convolve(tape, x, &stage->mix, inputs, l, x);
    }
    predict_boxes(&layers[0], tape, x, &net->box_tower, net->box, inputs);
    ov_class_head_forward(net->classes, tape, x, inputs->training, layers[0].logits);
    if (net->settings.prototypes == 0)
        return 1;
    predict_things(&layers[1], tape, x, net, inputs);
    return 2;
}

const OvPreset ov_preset_sparse = {
    .name = "sparse",
    .code_size = OV_SPARSE_CODE,
    .learns_things = TRUE,
    .defaults = {.epochs = 50,
                 .batch = 8,
                 .room_batch = 2,
                 .learning_rate = 9e-3,
                 .weight_decay = 0.05,
                 .clip = 10,
                 .class_weight = 4,
                 .box_weight = 0.5,
                 .parent_weight = 0.25,
                 .schedule = "cosine",
                 .warm_up = 0.05,
                 .average = 0.1,
                 .loss = "lgha",
                 .paste = 2,
                 .colour = TRUE,
                 .moments = TRUE,
                 .views = 4,
                 .nms_iou = 0.25,
                 .vote_iou = 0.25},
    .complete = complete,
    .net_new = net_new,
    .net_free = net_free,
    .prepare = prepare,
    .inputs_free = ov_sparse_inputs_free,
    .forward = forward,
    .assign = ov_sparse_assign,
    .own_loss = ov_sparse_overlap_loss,
    .decode = ov_sparse_decode,
};
