#include "models/pretrained/sam/weights.h"

#include <string.h>

struct OvSamWeights {
    const OvSafetensors *file;
    OvDevice *device;
    bool int8;
    GPtrArray *host, *linears;
    OvParams *params;
    GPtrArray *param_values; /* in the order of `params` */
    GError *error;
};

OvSamWeights *ov_sam_weights_new(const OvSafetensors *file, OvDevice *device, bool int8)
{
    OvSamWeights *weights = g_new(OvSamWeights, 1);

    *weights = (OvSamWeights){.file = file,
                              .device = device,
                              .int8 = int8,
                              .host = g_ptr_array_new_with_free_func(g_free),
                              .linears = g_ptr_array_new_with_free_func((GDestroyNotify)ov_frozen_free),
                              .params = ov_params_new(),
                              .param_values = g_ptr_array_new_with_free_func(g_free)};
    return weights;
}

void ov_sam_weights_free(OvSamWeights *weights)
{
    if (!weights)
        return;
    g_ptr_array_unref(weights->host);
    g_ptr_array_unref(weights->linears);
    g_ptr_array_unref(weights->param_values);
    ov_params_free(weights->params);
    g_clear_error(&weights->error);
    g_free(weights);
}

static size_t bytes_of(int rows, int cols)
{
    return (size_t)rows * (size_t)cols * sizeof(float);
}

float *ov_sam_zeros(OvSamWeights *weights, int rows, int cols)
{
    float *values = g_malloc0(bytes_of(rows, cols));

    g_ptr_array_add(weights->host, values);
    return values;
}

float *ov_sam_tensor(OvSamWeights *weights, const char *scope, const char *name, int rows, int cols)
{
    g_autofree char *full = g_strconcat(scope, name, NULL);
    const OvStoredTensor *tensor = ov_safetensors_find(weights->file, full);
    float *values = ov_sam_zeros(weights, rows, cols);

    if (tensor && tensor->rows == rows && tensor->cols == cols)
        ov_stored_take(values, tensor);
    else if (!weights->error)
        ov_fail(&weights->error, "tensor %s: expected %d x %d values, found %d x %d", full, rows, cols,
                tensor ? tensor->rows : 0, tensor ? tensor->cols : 0);
    return values;
}

OvAffine ov_sam_affine(OvSamWeights *weights, const char *scope, const char *name, int out, int in)
{
    g_autofree char *layer = g_strconcat(scope, name, NULL);
    float *weight = ov_sam_tensor(weights, layer, ".weight", out, in);

    return (OvAffine){out, in, weight, ov_sam_tensor(weights, layer, ".bias", 1, out)};
}

OvAffine ov_affine_part(OvAffine affine, int first, int count)
{
    return (OvAffine){count, affine.in, affine.weight + (ptrdiff_t)first * affine.in, affine.bias + first};
}

OvAffine ov_affine_stack(OvSamWeights *weights, OvAffine a, OvAffine b)
{
    const int out = a.out + b.out;
    const OvAffine both = {out, a.in, ov_sam_zeros(weights, out, a.in), ov_sam_zeros(weights, 1, out)};
    const OvAffine rest = ov_affine_part(both, a.out, b.out);

    memcpy(both.weight, a.weight, bytes_of(a.out, a.in));
    memcpy(both.bias, a.bias, bytes_of(1, a.out));
    memcpy(rest.weight, b.weight, bytes_of(b.out, b.in));
    memcpy(rest.bias, b.bias, bytes_of(1, b.out));
    return both;
}

OvAffine ov_affine_compose(OvSamWeights *weights, OvAffine second, OvAffine first)
{
    const OvAffine both = {second.out, first.in, ov_sam_zeros(weights, second.out, first.in),
                           ov_sam_zeros(weights, 1, second.out)};

    for (int o = 0; o < both.out; o++) {
        both.bias[o] = second.bias[o];
        for (int k = 0; k < second.in; k++) {
            const float factor = second.weight[o * second.in + k];

            both.bias[o] += factor * first.bias[k];
            for (int i = 0; i < both.in; i++)
                both.weight[o * both.in + i] += factor * first.weight[k * first.in + i];
        }
    }
    return both;
}

void ov_sam_weights_drop_host(OvSamWeights *weights)
{
    g_ptr_array_set_size(weights->host, 0);
}

const OvFrozen *ov_sam_freeze(OvSamWeights *weights, OvAffine affine, bool may_round)
{
    OvFrozen *linear = ov_frozen_new(weights->device, affine.weight, affine.bias, affine.out, affine.in,
                                     may_round && weights->int8);

    g_ptr_array_add(weights->linears, linear);
    return linear;
}

const OvFrozen *ov_sam_linear(OvSamWeights *weights, const char *scope, const char *name, int out, int in)
{
    return ov_sam_freeze(weights, ov_sam_affine(weights, scope, name, out, in), true);
}

const OvParam *ov_sam_constant(OvSamWeights *weights, const float *values, int rows, int cols)
{
    g_ptr_array_add(weights->param_values, g_memdup2(values, bytes_of(rows, cols)));
    return ov_params_add(weights->params, rows, cols, (OvInit){0}, "%u", weights->param_values->len);
}

OvLayer ov_sam_norm(OvSamWeights *weights, const char *scope, const char *name, int width)
{
    g_autofree char *layer = g_strconcat(scope, name, NULL);
    const OvParam *gain =
        ov_sam_constant(weights, ov_sam_tensor(weights, layer, ".weight", 1, width), 1, width);

    return (OvLayer){gain,
                     ov_sam_constant(weights, ov_sam_tensor(weights, layer, ".bias", 1, width), 1, width)};
}

gboolean ov_sam_weights_finish(OvSamWeights *weights, GError **error)
{
    if (weights->error) {
        g_propagate_error(error, g_steal_pointer(&weights->error));
        return FALSE;
    }
    ov_params_place(weights->params, weights->device, false);

    g_autofree float *flat = g_new0(float, ov_params_size(weights->params));

    for (int i = 0; i < ov_params_count(weights->params); i++) {
        const OvParam *param = ov_params_at(weights->params, i);

        memcpy(flat + param->offset, weights->param_values->pdata[i], bytes_of(param->rows, param->cols));
    }
    ov_params_write(weights->params, OV_VALUES, flat);
    g_ptr_array_set_size(weights->param_values, 0);
    ov_sam_weights_drop_host(weights);
    return TRUE;
}
