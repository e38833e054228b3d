#include "models/detector/outputs.h"

#include "nn/tape.h"

#include <float.h>
#include <math.h>

/* A layer's tensors, and its arrays on the host, as lists in one order. */
enum { FIELDS = 3 + OV_LEVELS };

typedef struct {
    float **values;
    size_t cols;
} Field;

static void list_fields(Field fields[FIELDS], OvRows *rows)
{
    fields[0] = (Field){&rows->code, (size_t)rows->code_size};
    fields[1] = (Field){&rows->log_sigma, 1};
    fields[2] = (Field){&rows->extra, (size_t)rows->extra_size};
    for (int l = 0; l < OV_LEVELS; l++)
        fields[3 + l] = (Field){&rows->logits[l], (size_t)rows->names[l]};
}

static OvTensor *tensor_of_field(const OvLayerTensors *layer, int field)
{
    OvTensor *const first[] = {layer->code, layer->log_sigma, layer->extra};

    return field < 3 ? first[field] : layer->logits[field - 3];
}

static int columns(const OvTensor *tensor)
{
    return tensor ? ov_cols(tensor) : 0;
}

/* Gives the layer's arrays their places from memory[used] on, if there is memory, and returns where they end.
 */
static size_t lay_out(OvRows *rows, const OvLayerTensors *layer, float *memory, size_t used)
{
    Field fields[FIELDS];

    *rows = (OvRows){
        .rows = ov_rows(layer->code), .code_size = ov_cols(layer->code), .extra_size = columns(layer->extra)};
    for (int l = 0; l < OV_LEVELS; l++)
        rows->names[l] = columns(layer->logits[l]);
    list_fields(fields, rows);
    for (int f = 0; f < FIELDS; f++)
        if (tensor_of_field(layer, f)) {
            *fields[f].values = memory ? memory + used : NULL;
            used += (size_t)rows->rows * fields[f].cols;
        }
    return used;
}

static size_t lay_out_all(OvOutputs *outputs, float *memory)
{
    size_t used = 0;

    for (int l = 0; l < outputs->layers; l++) {
        used = lay_out(&outputs->values[l], &outputs->tensors[l], memory, used);
        if (outputs->tensors[l].log_sigma)
            used = lay_out(&outputs->gradients[l], &outputs->tensors[l], memory, used);
    }
    return used;
}

void ov_outputs_clear(OvOutputs *outputs)
{
    g_free(outputs->memory);
}

gboolean ov_outputs_compute(OvOutputs *outputs, const OvDetector *detector, OvTape *tape, const void *inputs,
                            const OvExample *examples, int scenes, GError **error)
{
    g_autofree uint64_t *keys = g_new(uint64_t, (size_t)scenes);

    for (int s = 0; s < scenes; s++)
        keys[s] = examples[s].key;
    ov_tape_reset(tape);
    if (!outputs->no_dropout)
        ov_tape_set_keys(tape, keys, scenes);
    memset(outputs->tensors, 0, sizeof outputs->tensors);
    outputs->scenes = scenes;
    outputs->layers = detector->preset->forward(detector->net, tape, inputs, outputs->tensors);

    const size_t needed = lay_out_all(outputs, NULL) + 1;

    if (needed > outputs->capacity) {
        g_free(outputs->memory);
        outputs->capacity = needed + needed / 4;
        outputs->memory = g_new(float, outputs->capacity);
    }
    lay_out_all(outputs, outputs->memory);
    for (int l = 0; l < outputs->layers; l++) {
        Field fields[FIELDS];

        list_fields(fields, &outputs->values[l]);
        for (int f = 0; f < FIELDS; f++)
            if (*fields[f].values)
                ov_download(tape, tensor_of_field(&outputs->tensors[l], f), *fields[f].values);
    }
    return ov_tape_sync(tape, error);
}

static OvRows scene_rows(OvRows rows, const gint32 *offsets, int scene)
{
    Field fields[FIELDS];

    rows.first_row = offsets[scene];
    rows.rows = offsets[scene + 1] - offsets[scene];
    list_fields(fields, &rows);
    for (int f = 0; f < FIELDS; f++)
        if (*fields[f].values)
            *fields[f].values += (size_t)rows.first_row * fields[f].cols;
    return rows;
}

OvRows ov_outputs_values(const OvOutputs *outputs, int layer, int scene)
{
    return scene_rows(outputs->values[layer], outputs->tensors[layer].offsets, scene);
}

OvRows ov_outputs_gradients(const OvOutputs *outputs, int layer, int scene)
{
    return scene_rows(outputs->gradients[layer], outputs->tensors[layer].offsets, scene);
}

gboolean ov_rows_are_finite(const OvRows *rows)
{
    OvRows copy = *rows;
    Field fields[FIELDS];
    int bad = 0;

    list_fields(fields, &copy);
    for (int f = 0; f < FIELDS; f++) {
        const float *values = *fields[f].values;
        const size_t count = values ? (size_t)rows->rows * fields[f].cols : 0;

        for (size_t i = 0; i < count; i++)
            bad |= !(fabsf(values[i]) <= FLT_MAX);
    }
    return !bad;
}

void ov_rows_zero(OvRows *rows)
{
    Field fields[FIELDS];

    list_fields(fields, rows);
    for (int f = 0; f < FIELDS; f++)
        if (*fields[f].values)
            memset(*fields[f].values, 0, (size_t)rows->rows * fields[f].cols * sizeof(float));
}

void ov_outputs_backward(const OvOutputs *outputs, OvTape *tape)
{
    for (int l = 0; l < outputs->layers; l++) {
        OvRows gradients = outputs->gradients[l];
        Field fields[FIELDS];

        list_fields(fields, &gradients);
        for (int f = 0; f < FIELDS; f++)
            if (*fields[f].values)
                ov_seed_gradient(tape, tensor_of_field(&outputs->tensors[l], f), *fields[f].values);
    }
    ov_backward(tape);
}
