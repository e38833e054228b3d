#include "base/error.h"
#include "base/random.h"
#include "nn/internal.h"

enum { GUARD_BYTES = 256, POISON = 0xff /* a NaN in either type */ };

OvTape *ov_tape_new(OvDevice *device, OvTapeMode mode)
{
    OvTape *tape = g_new(OvTape, 1);

    *tape = (OvTape){.device = device,
                     .mode = mode,
                     .arena = ov_arena_new(device, false),
                     .staging = ov_arena_new(device, true),
                     .tensors = g_ptr_array_new_with_free_func(g_free),
                     .sent = g_hash_table_new(NULL, NULL),
                     .seen_guards = g_ptr_array_new_with_free_func(g_free)};
    return tape;
}

void ov_tape_free(OvTape *tape)
{
    if (!tape)
        return;
    tape->device->sync(tape->device);
    tape->device->release_inputs(tape->device);
    ov_arena_free(tape->arena);
    ov_arena_free(tape->staging);
    g_ptr_array_unref(tape->tensors);
    g_hash_table_unref(tape->sent);
    g_ptr_array_unref(tape->seen_guards);
    g_free(tape);
}

void ov_tape_reset(OvTape *tape)
{
    tape->device->release_inputs(tape->device);
    ov_arena_reset(tape->arena);
    ov_arena_reset(tape->staging);
    g_hash_table_remove_all(tape->sent);
    tape->count = 0;
    tape->offsets = NULL;
    tape->scenes = 0;
    tape->draws = 0;
}

bool ov_tape_sync(OvTape *tape, GError **error)
{
    if (!ov_device_sync(tape->device, error))
        return false;
    for (guint i = 0; i < tape->seen_guards->len; i++)
        for (int b = 0; b < GUARD_BYTES; b++)
            if (((guint8 *)tape->seen_guards->pdata[i])[b] != POISON)
                return ov_fail(error, "%s: an op wrote past the end of a tensor", tape->device->name);
    return true;
}

size_t ov_tape_peak_bytes(const OvTape *tape)
{
    return ov_arena_peak(tape->arena);
}

/* ---- Memory ---- */

OvBlock ov_tape_take(OvTape *tape, size_t bytes)
{
    bytes += tape->guarded ? GUARD_BYTES : 0;
    OvBlock block = {ov_arena_take(tape->arena, bytes), bytes};

    if (!block.data)
        ov_device_out_of_memory(tape->device);
    if (tape->guarded) {
        g_autofree void *poison = memset(g_malloc(bytes), POISON, bytes);
        OV_RUN(tape->device, upload, block.data, poison, bytes);
    }
    return block;
}

void ov_tape_give_back(OvTape *tape, OvBlock *block)
{
    if (!block->data)
        return;
    if (tape->guarded) {
        void *seen = g_malloc(GUARD_BYTES);

        g_ptr_array_add(tape->seen_guards, seen);
        OV_RUN(tape->device, download, seen, (char *)block->data + block->bytes - GUARD_BYTES, GUARD_BYTES);
    }
    ov_arena_give_back(tape->arena, block->data, block->bytes);
    block->data = NULL;
}

OvMatrix ov_tape_scratch(OvTape *tape, OvBlock *block, int rows, int cols, OvDtype dtype)
{
    OvMatrix m = ov_matrix(NULL, rows, cols, dtype);

    *block = ov_tape_take(tape, ov_matrix_bytes(m));
    m.data = block->data;
    return m;
}

void *ov_tape_stage(OvTape *tape, size_t bytes)
{
    void *host = ov_arena_take(tape->staging, bytes);

    if (!host)
        g_error("out of memory"); /* as g_malloc() does */
    return host;
}

const void *ov_tape_send(OvTape *tape, const void *host, size_t bytes)
{
    const void *sent = g_hash_table_lookup(tape->sent, host);

    if (!sent && !tape->device->failure) {
        sent = tape->device->input(tape->device, host, MAX(bytes, 1));
        g_hash_table_insert(tape->sent, (void *)host, (void *)sent);
    }
    return sent;
}

const void *ov_tape_send_copy(OvTape *tape, const void *host, size_t bytes)
{
    void *staged = ov_tape_stage(tape, bytes);

    if (bytes > 0)
        memcpy(staged, host, bytes);
    return ov_tape_send(tape, staged, bytes);
}

void ov_tape_copy(OvTape *tape, OvMatrix to, OvMatrix from)
{
    OV_RUN(tape->device, each, &(OvEach){.op = OV_EACH_COPY, .y = to, .x = {from}});
}

/* ---- Tensors ---- */

OvTensor *ov_tensor_over(OvTape *tape, OvMatrix value)
{
    if (tape->count == tape->tensors->len)
        g_ptr_array_add(tape->tensors, g_new(OvTensor, 1));

    OvTensor *x = tape->tensors->pdata[tape->count++];
    *x = (OvTensor){.value = value};
    return x;
}

OvTensor *ov_tensor_new(OvTape *tape, int rows, int cols, OvDtype dtype)
{
    OvTensor *x = ov_tensor_over(tape, (OvMatrix){0});

    g_assert(rows >= 0 && cols > 0);
    x->value = ov_tape_scratch(tape, &x->value_block, rows, cols, dtype);
    return x;
}

static void release(OvTape *tape, OvTensor *x)
{
    ov_tape_give_back(tape, &x->value_block);
    ov_tape_give_back(tape, &x->gradient_block);
    ov_tape_give_back(tape, &x->saved_block);
    x->value = (OvMatrix){.rows = -1}; /* so that a later use fails an assertion */
}

int ov_rows(const OvTensor *x)
{
    return x->value.rows;
}

int ov_cols(const OvTensor *x)
{
    return x->value.cols;
}

size_t ov_tape_mark(const OvTape *tape)
{
    return tape->count;
}

void ov_tape_keep(OvTape *tape, size_t mark, ...)
{
    OvTensor **tensors = (OvTensor **)tape->tensors->pdata;
    va_list keep;

    if (tape->mode == OV_TRAINING)
        return;
    for (size_t i = mark; i < tape->count; i++)
        tensors[i]->kept = false;
    va_start(keep, mark);
    for (OvTensor *x; (x = va_arg(keep, OvTensor *));)
        for (; x; x = x->viewed)
            x->kept = true;
    va_end(keep);
    for (size_t i = mark; i < tape->count; i++)
        if (!tensors[i]->kept)
            release(tape, tensors[i]);
}

/* ---- To and from the host ---- */

static void copy_from_host(OvTape *tape, OvMatrix to, const float *values)
{
    OvMatrix from = ov_matrix(values, to.rows, to.cols, OV_F32);

    if (tape->device->is_gpu)
        from.data = (void *)ov_tape_send_copy(tape, values, ov_matrix_bytes(from));
    ov_tape_copy(tape, to, from);
}

static OvTensor *input(OvTape *tape, const float *values, int rows, int cols, OvDtype dtype)
{
    OvTensor *x = ov_tensor_new(tape, rows, cols, dtype);

    copy_from_host(tape, x->value, values);
    return x;
}

OvTensor *ov_input(OvTape *tape, const float *values, int rows, int cols)
{
    return input(tape, values, rows, cols, tape->device->dtype);
}

OvTensor *ov_input_staged(OvTape *tape, const float *values, int rows, int cols)
{
    OvTensor *x = ov_tensor_new(tape, rows, cols, tape->device->dtype);
    OvMatrix from = ov_matrix(NULL, rows, cols, OV_F32);

    from.data = (void *)ov_tape_send(tape, values, ov_matrix_bytes(from));
    ov_tape_copy(tape, x->value, from);
    return x;
}

OvTensor *ov_input_f32(OvTape *tape, const float *values, int rows, int cols)
{
    return input(tape, values, rows, cols, OV_F32);
}

void ov_download(OvTape *tape, const OvTensor *x, float *values)
{
    OvMatrix from = x->value;
    OvBlock block = {0};

    g_assert(from.rows >= 0);
    if (from.rows == 0)
        return;
    if (from.dtype != OV_F32 || from.stride != from.cols) {
        from = ov_tape_scratch(tape, &block, from.rows, from.cols, OV_F32);
        ov_tape_copy(tape, from, x->value);
    }
    OV_RUN(tape->device, download, values, from.data, ov_matrix_bytes(from));
    ov_tape_give_back(tape, &block);
}

/* ---- Gradients ---- */

OvTensor *ov_record(OvTensor *y, OvBackward *backward, OvTensor *const inputs[4])
{
    for (size_t i = 0; i < G_N_ELEMENTS(y->in); i++) {
        y->in[i] = inputs[i];
        y->needs_gradient |= ov_needs_gradient(inputs[i]);
    }
    y->backward = backward;
    return y;
}

OvMatrix ov_gradient_target(OvTape *tape, OvTensor *x)
{
    if (!ov_needs_gradient(x))
        return (OvMatrix){0};

    bool written = x->gradient.data;
    if (!written)
        x->gradient = ov_tape_scratch(tape, &x->gradient_block, x->value.rows, x->value.cols, x->value.dtype);

    OvMatrix target = x->gradient;
    target.add = written;
    return target;
}

void ov_pass_gradient(OvTape *tape, OvTensor *x, OvTensor *y)
{
    if (!ov_needs_gradient(x))
        return;

    OvMatrix gradient = ov_matrix(y->gradient.data, x->value.rows, x->value.cols, y->gradient.dtype);
    if (x->gradient.data || x->value.dtype != gradient.dtype) {
        ov_tape_copy(tape, ov_gradient_target(tape, x), gradient);
        return;
    }
    x->gradient = gradient;
    x->gradient_block = y->gradient_block;
    y->gradient_block.data = NULL;
}

void ov_seed_gradient(OvTape *tape, OvTensor *x, const float *gradient)
{
    g_assert(tape->mode == OV_TRAINING);
    if (x->needs_gradient)
        copy_from_host(tape, ov_gradient_target(tape, x), gradient);
}

void ov_backward(OvTape *tape)
{
    g_assert(tape->mode == OV_TRAINING);
    while (tape->count > 0) {
        OvTensor *y = tape->tensors->pdata[--tape->count];

        if (y->backward && y->gradient.data)
            y->backward(tape, y);
        release(tape, y);
    }
}

/* ---- Dropout ---- */

void ov_tape_set_keys(OvTape *tape, const uint64_t *keys, int scenes)
{
    uint32_t *folded = ov_tape_stage(tape, (size_t)scenes * sizeof *folded);

    for (int s = 0; s < scenes; s++)
        folded[s] = (uint32_t)ov_mix64(keys[s]);
    tape->keys = folded;
    tape->scenes = scenes;
}

bool ov_tape_drops(const OvTape *tape, float probability)
{
    g_assert(probability >= 0 && probability < 1);
    return tape->mode == OV_TRAINING && tape->scenes > 0 && probability > 0;
}

uint32_t ov_tape_salt(OvTape *tape)
{
    return (uint32_t)ov_mix64(++tape->draws);
}
