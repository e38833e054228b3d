#include "base/random.h"
#include "nn/internal.h"

enum { ALIGNMENT = 64 }; /* floats */

static void param_free(void *data)
{
    OvParam *param = data;

    g_free(param->name);
    g_free(param);
}

OvParams *ov_params_new(void)
{
    OvParams *params = g_new0(OvParams, 1);

    params->list = g_ptr_array_new_with_free_func(param_free);
    params->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return params;
}

void ov_params_forget_packed(OvParams *params)
{
    for (guint i = 0; i < params->list->len; i++) {
        OvParam *param = params->list->pdata[i];

        if (param->packed)
            params->device->free(params->device, g_steal_pointer(&param->packed));
    }
}

void ov_params_free(OvParams *params)
{
    if (!params)
        return;
    ov_params_forget_packed(params);
    for (int i = 0; i < OV_PARAM_BUFFERS; i++)
        if (params->buffer[i])
            params->device->free(params->device, params->buffer[i]);
    if (params->shadow)
        params->device->free(params->device, params->shadow);
    g_hash_table_unref(params->by_name);
    g_ptr_array_unref(params->list);
    g_free(params);
}

static size_t length(const OvParam *param)
{
    return (size_t)param->rows * (size_t)param->cols;
}

/* Gives the matrices, or the vectors, their places from `offset` on, and returns where they end. */
static size_t lay_out(OvParams *params, bool vectors, size_t offset)
{
    for (guint i = 0; i < params->list->len; i++) {
        OvParam *param = params->list->pdata[i];

        if ((param->rows == 1) == vectors) {
            param->offset = offset;
            offset += (length(param) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        }
    }
    return offset;
}

const OvParam *ov_params_add(OvParams *params, int rows, int cols, OvInit init, const char *name_format, ...)
{
    OvParam *param = g_new(OvParam, 1);
    va_list args;

    va_start(args, name_format);
    *param = (OvParam){.name = g_strdup_vprintf(name_format, args),
                       .rows = rows,
                       .cols = cols,
                       .init = init,
                       .owner = params};
    va_end(args);
    g_assert(!params->device && rows >= 0 && cols > 0 && !ov_params_find(params, param->name));
    g_ptr_array_add(params->list, param);
    g_hash_table_insert(params->by_name, param->name, param);
    params->matrices = lay_out(params, false, 0);
    params->size = lay_out(params, true, params->matrices);
    return param;
}

OvLayer ov_params_add_linear(OvParams *params, int out, int in, bool bias, const char *name_format, ...)
{
    OvInit init = {OV_INIT_UNIFORM, 1 / sqrtf((float)in)};
    va_list args;

    va_start(args, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, args);
    va_end(args);

    OvLayer layer = {.weight = ov_params_add(params, out, in, init, "%s.weight", name)};
    if (bias)
        layer.bias = ov_params_add(params, 1, out, init, "%s.bias", name);
    return layer;
}

OvLayer ov_params_add_norm(OvParams *params, int channels, const char *name_format, ...)
{
    va_list args;

    va_start(args, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, args);
    va_end(args);

    OvLayer layer = {
        .weight = ov_params_add(params, 1, channels, (OvInit){OV_INIT_CONSTANT, 1}, "%s.weight", name)};
    layer.bias = ov_params_add(params, 1, channels, (OvInit){OV_INIT_CONSTANT, 0}, "%s.bias", name);
    return layer;
}

void ov_params_mark_hidden(OvParams *params)
{
    params->hidden = params->matrices;
}

int ov_params_count(const OvParams *params)
{
    return (int)params->list->len;
}

const OvParam *ov_params_at(const OvParams *params, int index)
{
    return params->list->pdata[index];
}

const OvParam *ov_params_find(const OvParams *params, const char *name)
{
    return g_hash_table_lookup(params->by_name, name);
}

size_t ov_params_size(const OvParams *params)
{
    return params->size;
}

void ov_params_place(OvParams *params, OvDevice *device, bool trainable)
{
    g_assert(!params->device);
    params->device = device;
    params->buffer[OV_VALUES] = ov_device_zeros(device, params->size * sizeof(float));
    if (trainable)
        params->buffer[OV_GRADIENTS] = ov_device_zeros(device, params->size * sizeof(float));
    if (device->dtype == OV_BF16)
        params->shadow = ov_device_zeros(device, params->size * sizeof(uint16_t));
}

void ov_params_write(OvParams *params, OvParamBuffer buffer, const float *flat)
{
    OvDevice *device = params->device;
    int rows = (int)(params->size / ALIGNMENT);

    if (rows == 0 || device->failure)
        return;
    g_assert(params->buffer[buffer]);
    ov_params_forget_packed(params);
    device->upload(device, params->buffer[buffer], flat, params->size * sizeof(float));
    if (buffer == OV_VALUES && params->shadow)
        device->each(device, &(OvEach){.op = OV_EACH_COPY,
                                       .y = ov_matrix(params->shadow, rows, ALIGNMENT, OV_BF16),
                                       .x = {ov_matrix(params->buffer[buffer], rows, ALIGNMENT, OV_F32)}});
    device->sync(device); /* other devices may share them; a failure shows again at the next sync */
}

float *ov_params_on_device(const OvParams *params, OvParamBuffer buffer)
{
    return params->buffer[buffer];
}

bool ov_params_read(const OvParams *params, OvParamBuffer buffer, float *flat, GError **error)
{
    g_assert(params->buffer[buffer] || params->device->failure);
    if (params->size > 0)
        OV_RUN(params->device, download, flat, params->buffer[buffer], params->size * sizeof(float));
    return ov_device_sync(params->device, error);
}

static float draw(OvInit init, OvRandom *random)
{
    switch (init.law) {
    case OV_INIT_UNIFORM:
        return ov_random_between(random, -init.a, init.a);
    case OV_INIT_NORMAL:
        return init.a * ov_random_normal(random);
    default:
        return init.a;
    }
}

void ov_params_init(OvParams *params, uint64_t seed)
{
    g_autofree float *flat = g_new0(float, params->size + 1);

    for (guint i = 0; i < params->list->len; i++) {
        const OvParam *param = params->list->pdata[i];
        OvRandom random = ov_random(seed, param->name, 0);

        for (size_t j = 0; j < length(param); j++)
            flat[param->offset + j] = draw(param->init, &random);
    }
    ov_params_write(params, OV_VALUES, flat);
}

static OvTensor *param_tensor(OvTape *tape, const OvParam *param, OvDtype dtype)
{
    const OvParams *params = param->owner;
    OvTensor *x = ov_tensor_over(tape, ov_matrix(NULL, param->rows, param->cols, dtype));

    g_assert(params->device);
    if (params->device->failure) { /* no op will run, but the rest of the step must stay consistent */
        tape->device->failure = params->device->failure;
        x->needs_gradient = tape->mode == OV_TRAINING;
        return x;
    }
    x->value.data = dtype == OV_F32 ? (void *)(params->buffer[OV_VALUES] + param->offset)
                                    : (void *)(params->shadow + param->offset);
    x->needs_gradient = tape->mode == OV_TRAINING && params->buffer[OV_GRADIENTS];
    if (x->needs_gradient)
        x->gradient =
            ov_matrix(params->buffer[OV_GRADIENTS] + param->offset, param->rows, param->cols, OV_F32);
    return x;
}

OvTensor *ov_param(OvTape *tape, const OvParam *param)
{
    return param_tensor(tape, param, OV_F32);
}

OvTensor *ov_weight(OvTape *tape, const OvParam *param)
{
    return param_tensor(tape, param, tape->device->dtype);
}
