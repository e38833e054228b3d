/* Element-wise ops, views, and ops that move data. */
#include "nn/internal.h"

/* Runs `op` over a and b, into a new tensor of a's shape. */
static OvTensor *each(OvTape *tape, OvEach op, OvDtype dtype, OvBackward *backward, OvTensor *a, OvTensor *b)
{
    OvTensor *y = ov_tensor_new(tape, ov_rows(a), ov_cols(a), dtype);

    g_assert(!b || ((ov_rows(b) == ov_rows(a) || ov_rows(b) == 1) &&
                    (ov_cols(b) == ov_cols(a) || ov_cols(b) == 1)));
    op.y = y->value;
    op.x[0] = a->value;
    if (b)
        op.x[1] = b->value;
    y->op.each = op;
    OV_RUN(tape->device, each, &op);
    return ov_record(y, backward, OV_INPUTS(a, b));
}

static bool same_shape(const OvTensor *a, const OvTensor *b)
{
    return ov_rows(a) == ov_rows(b) && ov_cols(a) == ov_cols(b);
}

static void pass_backward(OvTape *tape, OvTensor *y)
{
    ov_pass_gradient(tape, y->in[0], y);
}

OvTensor *ov_compact(OvTape *tape, OvTensor *x, OvDtype dtype)
{
    if (!x || (x->value.dtype == dtype && x->value.stride == x->value.cols))
        return x;
    return each(tape, (OvEach){.op = OV_EACH_COPY}, dtype, pass_backward, x, NULL);
}

OvTensor *ov_to_activation(OvTape *tape, OvTensor *x)
{
    return x->value.dtype == tape->device->dtype ? x : ov_compact(tape, x, tape->device->dtype);
}

OvTensor *ov_to_f32(OvTape *tape, OvTensor *x)
{
    return x->value.dtype == OV_F32 ? x : ov_compact(tape, x, OV_F32);
}

static void add_backward(OvTape *tape, OvTensor *y)
{
    OvTensor *b = y->in[1];

    if (b->needs_gradient) {
        OvMatrix db = ov_gradient_target(tape, b);

        if (same_shape(b, y))
            ov_tape_copy(tape, db, y->gradient);
        else
            OV_RUN(tape->device, sum, &db, &y->gradient);
    }
    ov_pass_gradient(tape, y->in[0], y);
}

OvTensor *ov_add(OvTape *tape, OvTensor *a, OvTensor *b)
{
    return each(tape, (OvEach){.op = OV_EACH_ADD}, a->value.dtype, add_backward, a, b);
}

static void mul_backward(OvTape *tape, OvTensor *y)
{
    for (int i = 0; i < 2; i++) {
        OvTensor *x = y->in[i];
        OvBlock block = {0};

        if (!x->needs_gradient)
            continue;
        OvMatrix dx = ov_gradient_target(tape, x);
        OvMatrix terms =
            same_shape(x, y) ? dx : ov_tape_scratch(tape, &block, ov_rows(y), ov_cols(y), OV_F32);

        OV_RUN(tape->device, each,
               &(OvEach){.op = OV_EACH_MUL, .y = terms, .x = {y->gradient, y->in[1 - i]->value}});
        if (!same_shape(x, y))
            OV_RUN(tape->device, sum, &dx, &terms);
        ov_tape_give_back(tape, &block);
    }
}

OvTensor *ov_mul(OvTape *tape, OvTensor *a, OvTensor *b)
{
    return each(tape, (OvEach){.op = OV_EACH_MUL}, a->value.dtype, mul_backward, a, b);
}

OvTensor *ov_max(OvTape *tape, OvTensor *a, OvTensor *b)
{
    g_assert(tape->mode == OV_INFERENCE);
    return each(tape, (OvEach){.op = OV_EACH_MAX}, a->value.dtype, NULL, a, b);
}

static void activate_backward(OvTape *tape, OvTensor *y)
{
    const OvMatrix dx = ov_gradient_target(tape, y->in[0]);

    OV_RUN(tape->device, each,
           &(OvEach){
               .op = OV_EACH_ACT_GRADIENT, .y = dx, .x = {y->gradient, y->in[0]->value}, .k = y->op.each.k});
}

OvTensor *ov_activate(OvTape *tape, OvTensor *x, OvAct act)
{
    return each(tape, (OvEach){.op = OV_EACH_ACT, .k = (float)act}, x->value.dtype, activate_backward, x,
                NULL);
}

static void dropout_backward(OvTape *tape, OvTensor *y)
{
    OvEach op = y->op.each;

    op.y = ov_gradient_target(tape, y->in[0]);
    op.x[0] = y->gradient;
    OV_RUN(tape->device, each, &op);
}

OvTensor *ov_dropout(OvTape *tape, OvTensor *x, float probability)
{
    if (!ov_tape_drops(tape, probability))
        return x;
    g_assert(ov_rows(x) % tape->scenes == 0);

    OvEach op = {.op = OV_EACH_DROPOUT,
                 .k = probability,
                 .keys = ov_tape_send(tape, tape->keys, (size_t)tape->scenes * sizeof *tape->keys),
                 .rows_per_key = MAX(ov_rows(x) / tape->scenes, 1),
                 .salt = ov_tape_salt(tape)};
    return each(tape, op, x->value.dtype, dropout_backward, x, NULL);
}

/* ---- Views ---- */

static OvTensor *view(OvTape *tape, OvTensor *x, OvMatrix value)
{
    OvTensor *y = ov_tensor_over(tape, value);

    y->viewed = x;
    return y;
}

OvTensor *ov_detach(OvTape *tape, OvTensor *x)
{
    return view(tape, x, x->value);
}

OvTensor *ov_reshape(OvTape *tape, OvTensor *x, int rows, int cols)
{
    g_assert(cols > 0 && (int64_t)rows * cols == (int64_t)ov_rows(x) * ov_cols(x));
    x = ov_compact(tape, x, x->value.dtype);
    return ov_record(view(tape, x, ov_matrix(x->value.data, rows, cols, x->value.dtype)), pass_backward,
                     OV_INPUTS(x));
}

static void columns_backward(OvTape *tape, OvTensor *y)
{
    OvMatrix dx = ov_gradient_target(tape, y->in[0]);

    if (!dx.add && dx.rows > 0)
        OV_RUN(tape->device, zero, dx.data, ov_matrix_bytes(dx));
    ov_tape_copy(tape, ov_matrix_part(dx, 0, y->op.first_column, ov_rows(y), ov_cols(y)), y->gradient);
}

OvTensor *ov_columns(OvTape *tape, OvTensor *x, int first, int count)
{
    g_assert(first >= 0 && count > 0 && first + count <= ov_cols(x));

    OvTensor *y = view(tape, x, ov_matrix_part(x->value, 0, first, ov_rows(x), count));
    y->op.first_column = first;
    return ov_record(y, columns_backward, OV_INPUTS(x));
}

/* ---- Joining and gathering ---- */

/* Where input i lies in `whole`: the first at the top left, the second at the bottom right. */
static OvMatrix joined_part(OvMatrix whole, const OvTensor *x, int i)
{
    return ov_matrix_part(whole, i * (whole.rows - ov_rows(x)), i * (whole.cols - ov_cols(x)), ov_rows(x),
                          ov_cols(x));
}

static void join_backward(OvTape *tape, OvTensor *y)
{
    for (int i = 0; i < 2; i++)
        if (y->in[i]->needs_gradient)
            ov_tape_copy(tape, ov_gradient_target(tape, y->in[i]), joined_part(y->gradient, y->in[i], i));
}

static OvTensor *join(OvTape *tape, OvTensor *a, OvTensor *b, int rows, int cols)
{
    OvTensor *y = ov_tensor_new(tape, rows, cols, a->value.dtype);

    ov_tape_copy(tape, joined_part(y->value, a, 0), a->value);
    ov_tape_copy(tape, joined_part(y->value, b, 1), b->value);
    return ov_record(y, join_backward, OV_INPUTS(a, b));
}

OvTensor *ov_concat_rows(OvTape *tape, OvTensor *a, OvTensor *b)
{
    g_assert(ov_cols(a) == ov_cols(b));
    return join(tape, a, b, ov_rows(a) + ov_rows(b), ov_cols(a));
}

OvTensor *ov_join_columns(OvTape *tape, OvTensor *a, OvTensor *b)
{
    g_assert(ov_rows(a) == ov_rows(b));
    return join(tape, a, b, ov_rows(a), ov_cols(a) + ov_cols(b));
}

/* Each row of x sums the rows that read it, which a counting sort finds. */
static void gather_backward(OvTape *tape, OvTensor *y)
{
    const int32_t *index = y->op.index;
    int32_t rows = ov_rows(y), sources = ov_rows(y->in[0]);
    size_t offset_bytes = ((size_t)sources + 2) * sizeof(int32_t);
    int32_t *offsets = memset(ov_tape_stage(tape, offset_bytes), 0, offset_bytes);
    int32_t *readers = ov_tape_stage(tape, (size_t)rows * sizeof *readers);

    for (int32_t i = 0; i < rows; i++)
        if (index[i] >= 0)
            offsets[index[i] + 2]++;
    for (int32_t s = 0; s < sources; s++)
        offsets[s + 2] += offsets[s + 1];
    for (int32_t i = 0; i < rows; i++)
        if (index[i] >= 0)
            readers[offsets[index[i] + 1]++] = i;

    OvGather op = {.y = ov_gradient_target(tape, y->in[0]), .x = y->gradient};
    op.index = ov_tape_send(tape, readers, (size_t)offsets[sources] * sizeof *readers);
    op.offsets = ov_tape_send(tape, offsets, offset_bytes);
    OV_RUN(tape->device, gather, &op);
}

OvTensor *ov_gather(OvTape *tape, OvTensor *x, const int32_t *index, int rows)
{
    OvTensor *y = ov_tensor_new(tape, rows, ov_cols(x), x->value.dtype);
    size_t bytes = (size_t)rows * sizeof *index;
    int32_t *copy = ov_tape_stage(tape, bytes), highest = -1;

    for (int i = 0; i < rows; i++) {
        copy[i] = index[i];
        highest = MAX(highest, index[i]);
    }
    g_assert(highest < ov_rows(x));
    y->op.index = copy;

    const int32_t *sent = ov_tape_send(tape, copy, bytes);

    OV_RUN(tape->device, gather, &(OvGather){.y = y->value, .x = x->value, .index = sent});
    return ov_record(y, gather_backward, OV_INPUTS(x));
}
