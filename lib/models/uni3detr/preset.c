/* The `uni3detr` preset: implements OvPreset, which training and inference use, from this folder's parts. */
#include "base/log.h"
#include "models/uni3detr/decoder.h"
#include "models/uni3detr/matching.h"
#include "models/uni3detr/volume.h"

#include <stdatomic.h>

/* Summed by the loader's threads. */
typedef struct {
    atomic_size_t points, points_unseen;
} Counts;

typedef struct {
    OvUniShape shape;
    OvUniVolume *volume;
    OvUniDecoder *decoder;
    Counts *counts;
} Net;

static void *net_new(const OvNetSettings *settings, OvParams *params, const OvClassHead *classes)
{
    Net *net = g_new0(Net, 1);
    net->shape = ov_uni_shape(settings);
    net->volume = ov_uni_volume_new(&net->shape, params);
    net->decoder = ov_uni_decoder_new(&net->shape, params, classes);
    net->counts = g_new0(Counts, 1);
    return net;
}

static void net_free(void *data)
{
    Net *net = data;
    const size_t points = net->counts->points, unseen = net->counts->points_unseen;
    if (unseen > 0)
        ov_note("the network sees heights of %.2f to %.2f m above the floor; %.2g%% of the points lay "
                "outside them (train3d --range sets the height)",
                OV_UNI_BOTTOM, OV_UNI_BOTTOM + net->shape.range[2], 100.0 * (double)unseen / (double)points);
    g_free(net->volume);
    ov_uni_decoder_free(net->decoder);
    g_free(net->counts);
    g_free(net);
}

static void *prepare(const void *data, const OvExample *examples, int scenes, gboolean training)
{
    const Net *net = data;
    OvUniInputs *inputs = ov_uni_inputs_new(&net->shape, examples, scenes, training);
    net->counts->points += inputs->points;
    net->counts->points_unseen += inputs->points_unseen;
    return inputs;
}

static void inputs_free(void *inputs)
{
    ov_uni_inputs_free(inputs);
}

static void run_pass(const Net *net, OvTape *tape, const OvUniInputs *inputs, guint index,
                     OvLayerTensors *layers)
{
    const OvUniPass *pass = g_ptr_array_index(inputs->passes, index);
    OvTensor *volume = ov_uni_volume_forward(net->volume, tape, pass);
    ov_uni_decoder_forward(net->decoder, tape, pass, volume, inputs->training, layers);
}

static int forward(const void *data, OvTape *tape, const void *prepared, OvLayerTensors *layers)
{
    const Net *net = data;
    const OvUniInputs *inputs = prepared;
    const size_t mark = ov_tape_mark(tape);
    OvTensor **logits = &layers->logits[OV_LEVEL_CLASS];

    run_pass(net, tape, inputs, 0, layers);
    for (guint index = 1; index < inputs->passes->len; index++) {
        ov_tape_keep(tape, mark, layers->code, *logits, NULL);
        OvLayerTensors more = {0};
        run_pass(net, tape, inputs, index, &more);
        layers->code = ov_concat_rows(tape, layers->code, more.code);
        *logits = ov_concat_rows(tape, *logits, more.logits[OV_LEVEL_CLASS]);
    }

    const int count = inputs->training ? net->shape.layers : 1;
    for (int l = 0; l < count; l++)
        layers[l].offsets = inputs->offsets;
    return count;
}

static void assign(const void *data, const void *inputs, G_GNUC_UNUSED int scene, G_GNUC_UNUSED int layer,
                   const OvExample *example, const OvRows *values, GArray *matches)
{
    const Net *net = data;
    ov_uni_assign(&net->shape, ov_uni_window_of(inputs, values->first_row), example, values, matches);
}

static void own_loss(const void *data, G_GNUC_UNUSED const void *inputs, G_GNUC_UNUSED int scene,
                     G_GNUC_UNUSED int layer, const OvExample *example, const OvRows *values,
                     const GArray *matches, float scale, OvRows *gradients, double terms[OV_TERMS])
{
    const Net *net = data;
    ov_uni_own_loss(&net->shape, example, values, matches, scale, gradients, terms);
}

static void decode(const void *data, const void *inputs, G_GNUC_UNUSED int scene, const OvRows *layers,
                   G_GNUC_UNUSED int n_layers, float min_score, GArray *found)
{
    const Net *net = data;
    ov_uni_decode(&net->shape, inputs, layers, min_score, found);
}

const OvPreset ov_preset_uni3detr = {
    .name = "uni3detr",
    .code_size = OV_UNI_CODE,
    /* As published for SUN RGB-D, whose 40 epochs each go through the scenes twice. */
    .defaults = {.epochs = 80,
                 .batch = 8,
                 .learning_rate = 2e-4,
                 .weight_decay = 0.01,
                 .clip = 10,
                 .class_weight = 1.5,
                 .box_weight = 0.25,
                 .parent_weight = 1,
                 .schedule = "steps",
                 .loss = "both",
                 .views = 1,
                 .nms_iou = 0.5},
    .complete = ov_uni_complete,
    .net_new = net_new,
    .net_free = net_free,
    .prepare = prepare,
    .inputs_free = inputs_free,
    .forward = forward,
    .assign = assign,
    .own_loss = own_loss,
    .decode = decode,
};
