#include "models/uni3detr/decoder.h"

#include "models/detector/class_head.h"

#include <math.h>

#define DROPOUT 0.1F

static const OvLinearOptions PLAIN = {0}, RELU = {.act = OV_ACT_RELU}, EXACT = {.f32 = true};

/* An MLP: three linear layers with ReLU between them. */
typedef struct {
    OvLayer linear[3];
} Mlp;

/* Two blocks of a linear layer, layer norm and ReLU. */
typedef struct {
    OvLayer linear[2], norm[2];
} Tower;

typedef struct {
    OvLayer query_key, value, attended, attention_norm;
    OvLayer gate, sampled, sample_norm;
    Tower place;
    OvLayer expand, shrink, forward_norm;

    Mlp box, iou;
    Tower class_features, sigma_features;
    OvLayer sigma;
    OvClassHead *classes;
} Layer;

struct OvUniDecoder {
    const OvUniShape *shape;
    const OvParam *content;   /* (2 x queries, width): the learnt group's, then one set for all others */
    const OvParam *reference; /* (queries, 3): the learnt group's reference points, as logits */
    Mlp position, position_scale;
    Layer layers[OV_LAYERS_MAX];
};

static Mlp add_mlp(OvParams *params, int out, int width, int in, const char *prefix, const char *name)
{
    Mlp mlp;
    for (int i = 0; i < 3; i++)
        mlp.linear[i] = ov_params_add_linear(params, i == 2 ? out : width, i ? width : in, true, "%s%s.%d",
                                             prefix, name, i);
    return mlp;
}

static Tower add_tower(OvParams *params, int out, int in, const char *prefix, const char *name)
{
    Tower tower;
    for (int i = 0; i < 2; i++) {
        tower.linear[i] =
            ov_params_add_linear(params, out, i ? out : in, true, "%s%s.linear.%d", prefix, name, i);
        tower.norm[i] = ov_params_add_norm(params, out, "%s%s.norm.%d", prefix, name, i);
    }
    return tower;
}

/* With weights within +-bound, and a bias of 0. */
static OvLayer add_bounded(OvParams *params, int out, int in, float bound, const char *prefix,
                           const char *name)
{
    const OvParam *weight =
        ov_params_add(params, out, in, (OvInit){OV_INIT_UNIFORM, bound}, "%s%s.weight", prefix, name);
    return (OvLayer){weight,
                     ov_params_add(params, 1, out, (OvInit){OV_INIT_CONSTANT, 0}, "%s%s.bias", prefix, name)};
}

static void add_layer(Layer *layer, OvParams *params, int width, const char *prefix)
{
    const float xavier = sqrtf(3 / (float)width), xavier_of_three = sqrtf(1.5F / (float)width);
    layer->query_key = add_bounded(params, 2 * width, width, xavier_of_three, prefix, "query_key");
    layer->value = add_bounded(params, width, width, xavier_of_three, prefix, "value");
    layer->attended = add_bounded(params, width, width, 1 / sqrtf((float)width), prefix, "attended");
    layer->attention_norm = ov_params_add_norm(params, width, "%sattention_norm", prefix);

    layer->gate = add_bounded(params, 1, width, 0, prefix, "gate");
    layer->sampled = add_bounded(params, width, width, xavier, prefix, "sampled");
    layer->place = add_tower(params, width, 3, prefix, "place");
    layer->sample_norm = ov_params_add_norm(params, width, "%ssample_norm", prefix);

    layer->expand = ov_params_add_linear(params, 2 * width, width, true, "%sexpand", prefix);
    layer->shrink = ov_params_add_linear(params, width, 2 * width, true, "%sshrink", prefix);
    layer->forward_norm = ov_params_add_norm(params, width, "%sforward_norm", prefix);
}

static void add_heads(Layer *layer, OvParams *params, int width, const OvClassHead *classes,
                      const char *prefix)
{
    layer->box = add_mlp(params, OV_UNI_CODE, width, width, prefix, "box");
    layer->iou = add_mlp(params, 1, width, width, prefix, "iou");
    layer->sigma_features = add_tower(params, width, width, prefix, "sigma_features");
    layer->sigma = ov_params_add_linear(params, 1, width, true, "%ssigma", prefix);
    layer->class_features = add_tower(params, 4 * width, width, prefix, "class_features");
    g_autofree char *name = g_strconcat(prefix, "classes", NULL);
    layer->classes = ov_class_head_new(classes, params, name, 4 * width);
}

/* Channels for each axis in the sinusoidal position encoding. */
static int sine_width(const OvUniShape *shape)
{
    return shape->width / 2;
}

OvUniDecoder *ov_uni_decoder_new(const OvUniShape *shape, OvParams *params, const OvClassHead *classes)
{
    const int width = shape->width;
    const OvInit normal = {OV_INIT_NORMAL, 1};
    OvUniDecoder *decoder = g_new0(OvUniDecoder, 1);
    decoder->shape = shape;
    decoder->content = ov_params_add(params, 2 * shape->queries, width, normal, "content");
    decoder->reference = ov_params_add(params, shape->queries, 3, normal, "reference");
    decoder->position = add_mlp(params, width, width, 3 * sine_width(shape), "", "position");
    if (shape->layers > 1)
        decoder->position_scale = add_mlp(params, width, width, width, "", "position_scale");
    for (int l = 0; l < shape->layers; l++) {
        g_autofree char *prefix = g_strdup_printf("decoder.%d.", l);
        add_layer(&decoder->layers[l], params, width, prefix);
        add_heads(&decoder->layers[l], params, width, classes, prefix);
    }
    return decoder;
}

void ov_uni_decoder_free(OvUniDecoder *decoder)
{
    for (int l = 0; l < decoder->shape->layers; l++)
        ov_class_head_free(decoder->layers[l].classes);
    g_free(decoder);
}

static OvTensor *run_mlp(OvTape *tape, OvTensor *x, const Mlp *mlp, OvLinearOptions last)
{
    x = ov_linear(tape, x, mlp->linear[0], RELU);
    x = ov_linear(tape, x, mlp->linear[1], RELU);
    return ov_linear(tape, x, mlp->linear[2], last);
}

static OvTensor *run_tower(OvTape *tape, OvTensor *x, const Tower *tower)
{
    for (int i = 0; i < 2; i++) {
        x = ov_linear(tape, x, tower->linear[i], PLAIN);
        x = ov_layer_norm(tape, x, tower->norm[i], (OvNormOptions){.act = OV_ACT_RELU});
    }
    return x;
}

/* norm(x + dropout(update)). */
static OvTensor *add_and_norm(OvTape *tape, OvTensor *x, OvTensor *update, OvLayer norm)
{
    return ov_layer_norm(tape, ov_dropout(tape, update, DROPOUT), norm, (OvNormOptions){.residual = x});
}

typedef struct {
    OvTensor *content;
    OvTensor *reference; /* float32 logits, whose sigmoid spans the window */
} Queries;

static Queries first_queries(const OvUniDecoder *decoder, OvTape *tape, const OvUniPass *pass)
{
    const int queries = decoder->shape->queries, rows = pass->windows * pass->groups * queries;
    g_autofree int32_t *content = g_new(int32_t, rows), *learnt = g_new(int32_t, rows);
    for (int row = 0; row < rows; row++) {
        const gboolean is_learnt = row / queries % pass->groups == OV_UNI_LEARNT;
        content[row] = row % queries + (is_learnt ? 0 : queries);
        learnt[row] = is_learnt ? row % queries : -1;
    }
    Queries first;
    first.content = ov_to_activation(tape, ov_gather(tape, ov_param(tape, decoder->content), content, rows));
    first.reference = ov_gather(tape, ov_param(tape, decoder->reference), learnt, rows);
    first.reference = ov_add(tape, first.reference, ov_input_f32(tape, pass->reference, rows, 3));
    return first;
}

/* Returns the queries' new features: self-attention within each group, a trilinear sample of the volume at
 * each reference point, and an MLP. */
static OvTensor *run_layer(const OvUniDecoder *decoder, int l, OvTape *tape, Queries queries,
                           OvTensor *volume)
{
    const OvUniShape *shape = decoder->shape;
    const Layer *layer = &decoder->layers[l];
    OvTensor *x = queries.content, *at = ov_activate(tape, queries.reference, OV_ACT_SIGMOID);
    OvTensor *position = run_mlp(tape, ov_sine_code(tape, at, sine_width(shape)), &decoder->position, PLAIN);
    if (l > 0)
        position = ov_mul(tape, position, run_mlp(tape, x, &decoder->position_scale, PLAIN));

    OvTensor *query_key = ov_linear(tape, ov_add(tape, x, position), layer->query_key, PLAIN);
    OvTensor *query = ov_columns(tape, query_key, 0, shape->width);
    OvTensor *key = ov_columns(tape, query_key, shape->width, shape->width);
    OvTensor *attended = ov_attention(tape, query, key, ov_linear(tape, x, layer->value, PLAIN),
                                      (OvAttentionOptions){.length = shape->queries,
                                                           .heads = shape->width / OV_UNI_HEAD_WIDTH,
                                                           .dropout = DROPOUT});
    x = add_and_norm(tape, x, ov_linear(tape, attended, layer->attended, PLAIN), layer->attention_norm);

    OvTensor *gate =
        ov_activate(tape, ov_linear(tape, ov_add(tape, x, position), layer->gate, PLAIN), OV_ACT_SIGMOID);
    OvTensor *sampled = ov_mul(tape, ov_sample(tape, volume, shape->grid[OV_UNI_STAGES - 1], at), gate);
    OvTensor *place = run_tower(tape, queries.reference, &layer->place);
    x = ov_add(tape, x, place);
    x = add_and_norm(tape, x, ov_linear(tape, sampled, layer->sampled, PLAIN), layer->sample_norm);

    OvTensor *wide = ov_dropout(tape, ov_linear(tape, x, layer->expand, RELU), DROPOUT);
    return add_and_norm(tape, x, ov_linear(tape, wide, layer->shrink, PLAIN), layer->forward_norm);
}

/* Returns the box's code, and moves the reference point to the box's centre. */
static OvTensor *predict_box(const OvUniDecoder *decoder, const Layer *layer, OvTape *tape, Queries *queries)
{
    OvTensor *raw = run_mlp(tape, queries->content, &layer->box, EXACT);
    OvTensor *moved = ov_add(tape, queries->reference, ov_columns(tape, raw, OV_UNI_CENTRE, 3));
    OvTensor *share = ov_activate(tape, moved, OV_ACT_SIGMOID);
    OvTensor *centre = ov_mul(tape, share, ov_input_f32(tape, decoder->shape->range, 1, 3));
    queries->reference = ov_detach(tape, moved);
    return ov_join_columns(tape, centre,
                           ov_columns(tape, raw, OV_UNI_LOG_SIZE, OV_UNI_CODE - OV_UNI_LOG_SIZE));
}

static void predict_for_losses(const Layer *layer, OvTape *tape, OvTensor *x, OvLayerTensors *out)
{
    out->extra = run_mlp(tape, x, &layer->iou, EXACT);
    out->log_sigma = ov_linear(tape, run_tower(tape, x, &layer->sigma_features), layer->sigma, EXACT);
}

/* sum + share x, where `sum` may be NULL. */
static OvTensor *add_share(OvTape *tape, OvTensor *sum, OvTensor *x, float share)
{
    x = ov_mul(tape, x, ov_input_f32(tape, &share, 1, 1));
    return sum ? ov_add(tape, sum, x) : x;
}

void ov_uni_decoder_forward(const OvUniDecoder *decoder, OvTape *tape, const OvUniPass *pass,
                            OvTensor *volume, gboolean training, OvLayerTensors *layers)
{
    const int depth = decoder->shape->layers, first_averaged = depth > 1;
    Queries queries = first_queries(decoder, tape, pass);
    for (int l = 0; l < depth; l++) {
        const Layer *layer = &decoder->layers[l];
        const size_t mark = ov_tape_mark(tape);
        queries.content = run_layer(decoder, l, tape, queries, volume);
        ov_tape_keep(tape, mark, queries.content, NULL);

        OvLayerTensors out = {.code = predict_box(decoder, layer, tape, &queries)};
        if (!training && l < first_averaged)
            continue;
        OvTensor *features = run_tower(tape, queries.content, &layer->class_features);
        ov_class_head_forward(layer->classes, tape, features, training, out.logits);
        if (training) {
            predict_for_losses(layer, tape, queries.content, &out);
            layers[l] = out;
        } else {
            const float share = 1 / (float)(depth - first_averaged);
            OvTensor **logits = &layers->logits[OV_LEVEL_CLASS];
            layers->code = add_share(tape, layers->code, out.code, share);
            *logits = add_share(tape, *logits, out.logits[OV_LEVEL_CLASS], share);
        }
    }
}
