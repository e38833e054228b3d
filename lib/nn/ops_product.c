/* Products and convolutions. */
#include "nn/internal.h"

/* in: x, weight, bias, residual. */
static void product_backward(OvTape *tape, OvTensor *y)
{
    OvDevice *device = tape->device;
    OvTensor *x = y->in[0], *weight = y->in[1], *bias = y->in[2];
    OvMatrix dy = y->gradient;
    OvAct act = y->op.product.act;
    OvBlock block = {0};

    if (act != OV_ACT_NONE)
        OV_RUN(device, each,
               &(OvEach){.op = OV_EACH_OUTPUT_GRADIENT, .y = dy, .x = {dy, y->value}, .k = (float)act});
    if (ov_needs_gradient(bias)) {
        OvMatrix dbias = ov_gradient_target(tape, bias);
        OV_RUN(device, sum, &dbias, &dy);
    }
    if (dy.dtype != x->value.dtype) {
        dy = ov_tape_scratch(tape, &block, dy.rows, dy.cols, x->value.dtype);
        ov_tape_copy(tape, dy, y->gradient);
    }

    const OvMatrix dx = ov_gradient_target(tape, x);

    if (x->needs_gradient)
        OV_RUN(device, product, &(OvProduct){.c = dx, .a = dy, .b = weight->value});

    const OvMatrix dweight = ov_gradient_target(tape, weight);

    if (weight->needs_gradient)
        OV_RUN(device, product, &(OvProduct){.c = dweight, .a = dy, .b = x->value, .transpose_a = true});
    ov_tape_give_back(tape, &block);
    ov_pass_gradient(tape, y->in[3], y);
}

static OvTensor *product(OvTape *tape, OvTensor *x, OvTensor *weight, OvTensor *bias, const void *packed,
                         OvLinearOptions options)
{
    /* The backward pass finds the activation's slope from the output, which these would hide. */
    bool hidden = options.act == OV_ACT_GELU || options.act == OV_ACT_QUICK_GELU ||
                  options.act == OV_ACT_TANH_GELU || (options.act != OV_ACT_NONE && options.residual);
    bool apart = hidden && tape->mode == OV_TRAINING;
    OvDtype dtype = options.f32 ? OV_F32 : tape->device->dtype;
    OvTensor *residual = apart ? NULL : ov_compact(tape, options.residual, dtype);

    x = ov_to_activation(tape, x);
    OvTensor *y = ov_tensor_new(tape, ov_rows(x), ov_rows(weight), dtype);

    g_assert(ov_cols(x) == ov_cols(weight) && (!bias || ov_cols(bias) == ov_cols(y)));
    g_assert(!residual || (ov_rows(residual) == ov_rows(y) && ov_cols(residual) == ov_cols(y)));
    y->op.product = (OvProduct){.c = y->value,
                                .a = x->value,
                                .b = weight->value,
                                .transpose_b = true,
                                .bias = bias ? bias->value.data : NULL,
                                .residual = residual ? residual->value : (OvMatrix){0},
                                .act = apart ? OV_ACT_NONE : options.act,
                                .packed = packed};
    OV_RUN(tape->device, product, &y->op.product);
    ov_record(y, product_backward, OV_INPUTS(x, weight, bias, residual));
    if (apart)
        y = ov_activate(tape, y, options.act);
    return apart && options.residual ? ov_add(tape, y, options.residual) : y;
}

OvTensor *ov_linear(OvTape *tape, OvTensor *x, OvLayer layer, OvLinearOptions options)
{
    OvTensor *weight = ov_weight(tape, layer.weight);

    return product(tape, x, weight, layer.bias ? ov_param(tape, layer.bias) : NULL, NULL, options);
}

OvTensor *ov_dot_rows(OvTape *tape, OvTensor *a, OvTensor *b)
{
    return product(tape, a, ov_to_activation(tape, b), NULL, NULL, (OvLinearOptions){.f32 = true});
}

/* ---- Constant weights ---- */

struct OvFrozen {
    OvDevice *device;
    OvMatrix weight;
    void *packed;
    float *bias;
};

/* One thread at a time may drive a device. */
static void *upload_locked(OvDevice *device, const void *host, size_t bytes)
{
    static GMutex mutex;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    void *memory = ov_device_zeros(device, bytes);

    (void)lock;
    OV_RUN(device, upload, memory, host, bytes);
    return memory;
}

OvFrozen *ov_frozen_new(OvDevice *device, const float *weight, const float *bias, int out, int in, bool int8)
{
    OvFrozen *frozen = g_new(OvFrozen, 1);
    size_t count = (size_t)out * (size_t)in;

    *frozen = (OvFrozen){.device = device, .weight = ov_matrix(NULL, out, in, device->dtype)};
    if (bias)
        frozen->bias = upload_locked(device, bias, (size_t)out * sizeof *bias);
    if (device->pack) {
        OvMatrix host = ov_matrix(weight, out, in, OV_F32);

        frozen->packed = device->pack(device, &host, int8);
        if (!frozen->packed)
            ov_device_out_of_memory(device);
    } else if (device->dtype == OV_BF16) {
        g_autofree uint16_t *rounded = g_new(uint16_t, count);

        for (size_t i = 0; i < count; i++)
            rounded[i] = ov_bf16_from_float(weight[i]);
        frozen->weight.data = upload_locked(device, rounded, count * sizeof *rounded);
    } else {
        frozen->weight.data = upload_locked(device, weight, count * sizeof *weight);
    }
    return frozen;
}

void ov_frozen_free(OvFrozen *frozen)
{
    if (!frozen)
        return;

    void *parts[] = {frozen->weight.data, frozen->packed, frozen->bias};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            frozen->device->free(frozen->device, parts[i]);
    g_free(frozen);
}

OvTensor *ov_linear_frozen(OvTape *tape, OvTensor *x, const OvFrozen *frozen, OvLinearOptions options)
{
    OvTensor *weight = ov_tensor_over(tape, frozen->weight);
    OvTensor *bias =
        frozen->bias ? ov_tensor_over(tape, ov_matrix(frozen->bias, 1, ov_rows(weight), OV_F32)) : NULL;

    g_assert(!x->needs_gradient);
    if (frozen->device->failure)
        tape->device->failure = frozen->device->failure;
    return product(tape, x, weight, bias, frozen->packed, options);
}

/* ---- Convolutions ---- */

/* in: x, weight. */
static void conv_backward(OvTape *tape, OvTensor *y)
{
    OvTensor *x = y->in[0], *weight = y->in[1];
    OvLinks links = y->op.conv.links;
    const OvMatrix dweight = ov_gradient_target(tape, weight), dx = ov_gradient_target(tape, x);

    if (weight->needs_gradient)
        OV_RUN(tape->device, conv_weight_gradient, &(OvConv){y->gradient, x->value, dweight, links, NULL});
    if (x->needs_gradient)
        OV_RUN(tape->device, conv_input_gradient, &(OvConv){y->gradient, dx, weight->value, links, NULL});
}

static const int32_t *send_table(OvTape *tape, const int32_t *table, int32_t rows, int taps)
{
    return table ? ov_tape_send(tape, table, (size_t)rows * (size_t)taps * sizeof *table) : NULL;
}

/* Threads that share the weights may each pack them; the first to finish is kept. NULL leaves it to the op.
 */
static const void *packed_once(OvDevice *device, OvParam *weight, const OvConv *op)
{
    if (device->pack_conv && !device->failure && !g_atomic_pointer_get(&weight->packed)) {
        void *packed = device->pack_conv(device, op);

        if (!g_atomic_pointer_compare_and_exchange(&weight->packed, NULL, packed))
            device->free(device, packed);
    }
    return g_atomic_pointer_get(&weight->packed);
}

OvTensor *ov_conv(OvTape *tape, OvTensor *x, const OvParam *weight, const OvNeighbours *neighbours)
{
    OvLinks links = neighbours->links;
    OvTensor *w = ov_weight(tape, weight);

    g_assert(ov_rows(x) == neighbours->in_rows && weight->cols == links.taps * ov_cols(x));
    x = ov_compact(tape, x, tape->device->dtype);
    links.table = send_table(tape, links.table, neighbours->out_rows, links.taps);
    if (x->needs_gradient)
        links.reverse = send_table(tape, links.reverse, neighbours->in_rows, links.taps);
    else if (links.reverse)
        links.reverse = links.table; /* never read, but NULL would say that the sites stay the same */

    OvTensor *y = ov_tensor_new(tape, neighbours->out_rows, weight->rows, x->value.dtype);
    y->op.conv = (OvConv){y->value, x->value, w->value, links, NULL};
    if (tape->mode == OV_INFERENCE && links.grid.scenes == 0)
        y->op.conv.packed = packed_once(tape->device, (OvParam *)weight, &y->op.conv);
    OV_RUN(tape->device, conv, &y->op.conv);
    return ov_record(y, conv_backward, OV_INPUTS(x, w));
}

OvTensor *ov_conv_transposed(OvTape *tape, OvTensor *x, const OvParam *weight, const OvNeighbours *neighbours)
{
    const OvLinks *links = &neighbours->links;

    g_assert(links->reverse);
    return ov_conv(
        tape, x, weight,
        &(OvNeighbours){.in_rows = neighbours->out_rows,
                        .out_rows = neighbours->in_rows,
                        .links = {.taps = links->taps, .table = links->reverse, .reverse = links->table}});
}
