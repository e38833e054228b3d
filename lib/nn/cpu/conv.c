/* Convolutions and their input gradients. A plain product is the same with one tap and no table. */
#include "nn/cpu/kernel.h"

/* A tile's sums, its inputs and one tap's weights fit in a second-level cache of 512 KiB. */
enum { TILE_ROWS = 240, FEWEST_TILE_ROWS = 48, TILE_COLS = 128, TILE_DEPTH = 256 };

/* op.b is the weights: c.cols x (taps x a.cols) if transposed, else a.cols x (taps x c.cols). */
typedef struct {
    OvProduct op;
    const int32_t *table; /* c.rows x taps, or NULL */
    int taps;
    bool mirrored; /* tap t is in the table's column taps - 1 - t */

    Panels b;
    const Word *a;
    size_t a_stride;
    float *a_steps; /* in int16, of each row */
    Scales b_scales;
    int depth; /* of one tap, in words */
    int tile_rows, col_tiles;
} Conv;

static void pack_transposed(const Conv *conv, int col)
{
    const OvMatrix *w = &conv->op.b;
    Panels panel = panels_part(conv->b, col, PANEL);
    int in = conv->op.a.cols;

    for (int c = col; panel.gains && c < col + panel.cols; c++) {
        conv->b_scales.gains[c] = cpu_gain_of(row_of(w, c), w->cols);
        conv->b_scales.steps[c] = 1 / conv->b_scales.gains[c];
    }
    if (conv->depth * (panel.arithmetic == FLOAT32 ? 1 : 2) == in)
        cpu_pack_columns(panel, 0, row_of(w, col), (size_t)w->stride, w->cols);
    else /* each tap ends in half a word */
        for (int tap = 0; tap < conv->taps; tap++)
            cpu_pack_columns(panel, tap * conv->depth, row_of(w, col) + tap * in, (size_t)w->stride, in);
}

static void pack_straight(const Conv *conv, int tap, int col)
{
    const OvMatrix *w = &conv->op.b;

    cpu_pack_rows(panels_part(conv->b, col, TILE_COLS), tap * conv->depth,
                  row_of(w, 0) + tap * conv->b.cols + col, (size_t)w->stride, NULL, w->rows);
}

static void round_task(const void *job, int task, void *local)
{
    const Conv *conv = job;
    const OvMatrix *a = &conv->op.a;
    int first = task * task_rows(a->cols), end = MIN(first + task_rows(a->cols), a->rows);

    (void)local;
    /* The gains come first, in the steps' place, so that no row waits for its own division. */
    for (int r = first; conv->a_steps && r < end; r++)
        conv->a_steps[r] = cpu_gain_of(row_of(a, r), a->cols);
    for (int r = first; r < end; r++)
        cpu_to_words((Word *)conv->a + (size_t)r * conv->a_stride, row_of(a, r), a->cols, conv->b.arithmetic,
                     conv->a_steps ? conv->a_steps[r] : 1);
    for (int r = first; conv->a_steps && r < end; r++)
        conv->a_steps[r] = 1 / conv->a_steps[r];
}

static int pack_tasks(const Conv *conv)
{
    return conv->op.packed        ? 0
           : conv->op.transpose_b ? pieces(conv->b.cols, PANEL)
                                  : conv->taps * conv->col_tiles;
}

static void pack_task(const void *job, int task, void *local)
{
    const Conv *conv = job;

    (void)local;
    if (conv->op.transpose_b)
        pack_transposed(conv, task * PANEL);
    else
        pack_straight(conv, task % conv->taps, task / conv->taps * TILE_COLS);
}

static void place_scales(Conv *conv, float *memory)
{
    conv->b_scales = (Scales){memory, memory + conv->b.cols};
    conv->b.gains = memory;
}

static size_t scales_bytes(const Conv *conv)
{
    return 2 * (size_t)conv->b.cols * sizeof(float);
}

static void place_in_packed(Conv *conv, const Packed *packed)
{
    conv->b.words = (Word *)(packed + 1);
    if (is_int16(conv->b.arithmetic))
        place_scales(conv, (float *)((char *)conv->b.words + panels_bytes(conv->b.depth, conv->b.cols)));
}

/* Transposed weights get their scales as they are packed. */
static void place_in_scratch(OvCpu *cpu, Conv *conv)
{
    const OvMatrix by_tap = {
        conv->op.b.data, conv->op.b.rows * conv->taps, conv->b.cols, conv->b.cols, OV_F32, false};

    conv->b.words = ov_cpu_reserve(&cpu->weights, panels_bytes(conv->b.depth, conv->b.cols));
    if (is_int16(conv->b.arithmetic) && conv->op.transpose_b) {
        place_scales(conv, ov_cpu_reserve(&cpu->right_scales, scales_bytes(conv)));
    } else if (is_int16(conv->b.arithmetic)) {
        conv->b_scales = cpu_column_scales(cpu, &cpu->right_scales, &by_tap, false);
        conv->b.gains = conv->b_scales.gains;
    }
}

static void prepare(OvCpu *cpu, Conv *conv)
{
    const OvMatrix *a = &conv->op.a;
    int round_tasks = 0;

    if (conv->op.packed)
        place_in_packed(conv, conv->op.packed);
    else
        place_in_scratch(cpu, conv);
    if (conv->b.arithmetic != FLOAT32) {
        conv->a_stride = (size_t)conv->depth;
        conv->a = ov_cpu_reserve(&cpu->inputs, (size_t)a->rows * conv->a_stride * sizeof(Word));
        round_tasks = pieces(a->rows, task_rows(a->cols));
    }
    if (is_int16(conv->b.arithmetic))
        conv->a_steps = ov_cpu_reserve(&cpu->left_scales, (size_t)a->rows * sizeof(float));
    ov_cpu_run(cpu, pack_task, conv, pack_tasks(conv), 0);
    ov_cpu_run(cpu, round_task, conv, round_tasks, 0);
}

/* A row's sum runs over taps and then depth whatever its tile, so tiles may follow the number of threads. */
static void tile_task(const void *job, int task, void *local)
{
    const Conv *conv = job;
    int row = task / conv->col_tiles * conv->tile_rows, rows = MIN(conv->tile_rows, conv->op.c.rows - row);
    int col = task % conv->col_tiles * TILE_COLS;
    int32_t outputs[TILE_ROWS], inputs[TILE_ROWS];
    Block block = {
        .rows = rows, .c = local, .a_stride = conv->a_stride, .a_step = 1, .a_steps = conv->a_steps};
    int most = conv->a_steps ? INT16_DEPTH : TILE_DEPTH;
    const Word *a = conv->a + (conv->table ? 0 : (size_t)row * conv->a_stride);

    block.b = panels_part(conv->b, col, TILE_COLS);
    block.c_stride = (size_t)round_up(block.b.cols, LANES);
    if (conv->table) {
        memset(local, 0, (size_t)rows * block.c_stride * sizeof(float));
        block.c_index = outputs;
        block.a_index = inputs;
    }
    for (int tap = 0; tap < conv->taps; tap++) {
        if (conv->table)
            block.rows = list_pairs(outputs, inputs, conv->table + (size_t)row * (size_t)conv->taps,
                                    conv->taps, conv->mirrored ? conv->taps - 1 - tap : tap, rows);
        for (int k = 0; k < conv->depth; k += most) {
            block.a = a + k;
            block.first = tap * conv->depth + k;
            block.depth = MIN(most, conv->depth - k);
            block.add = conv->table || k > 0;
            cpu_multiply(&block);
        }
    }
    if (conv->a_steps)
        scale_columns(local, block.c_stride, rows, block.b.cols, conv->b_scales.steps + col);
    cpu_finish(&conv->op, row, col, local, block.c_stride, rows, block.b.cols);
}

/* Tiles of one height, as tall as they can be while their number is a multiple of the threads'. */
static int choose_tile_rows(int rows, int col_tiles, int threads)
{
    int tiles = pieces(rows, TILE_ROWS);

    while (tiles * col_tiles % threads != 0 && tiles * col_tiles < 8 * threads &&
           rows / (tiles + 1) >= FEWEST_TILE_ROWS)
        tiles++;
    return round_up(pieces(rows, tiles), KERNEL_ROWS);
}

static Conv conv_new(const OvProduct *op, int taps, Arithmetic arithmetic)
{
    int depth = words_for(op->a.cols, arithmetic);

    return (Conv){.op = *op,
                  .taps = taps,
                  .b = {.depth = taps * depth, .cols = op->c.cols, .arithmetic = arithmetic},
                  .a = op->a.data,
                  .a_stride = (size_t)op->a.stride,
                  .depth = depth,
                  .col_tiles = pieces(op->c.cols, TILE_COLS)};
}

static void conv_run(OvCpu *cpu, Conv conv)
{
    const OvMatrix *c = &conv.op.c;

    if (c->rows == 0)
        return;
    prepare(cpu, &conv);
    conv.tile_rows = choose_tile_rows(c->rows, conv.col_tiles, cpu->threads);
    ov_cpu_run(cpu, tile_task, &conv, pieces(c->rows, conv.tile_rows) * conv.col_tiles,
               sizeof(float) * TILE_ROWS * TILE_COLS);
}

void cpu_product(OvDevice *device, const OvProduct *op)
{
    OvCpu *cpu = (OvCpu *)device;

#ifdef __AVX2__
    if (op->packed && ((const Packed *)op->packed)->int8) {
        cpu_product_int8(cpu, op);
        return;
    }
#endif
    if (op->transpose_a) {
        g_assert(!op->transpose_b && !op->bias && !op->residual.data && op->act == OV_ACT_NONE);
        cpu_sum_outer_products(cpu, &op->c, &op->a, &op->b, NULL, 1, arithmetic_of(cpu, false));
    } else {
        conv_run(cpu, conv_new(op, 1, arithmetic_of(cpu, false)));
    }
}

void *cpu_pack(OvDevice *device, const OvMatrix *weights, bool int8 G_GNUC_UNUSED)
{
    OvCpu *cpu = (OvCpu *)device;

#ifdef __AVX2__
    if (int8)
        return cpu_pack_int8(cpu, weights);
#endif
    Arithmetic arithmetic = arithmetic_of(cpu, false);
    Panels b = {NULL, words_for(weights->cols, arithmetic), weights->rows, arithmetic, NULL};
    Packed *packed = device->alloc(device, sizeof *packed + panels_bytes(b.depth, b.cols));

    if (packed) {
        packed->int8 = false;
        b.words = (Word *)(packed + 1);
        cpu_pack_columns(b, 0, weights->data, (size_t)weights->stride, weights->cols);
    }
    return packed;
}

/* `product` is the op's forward pass, or with `reverse` its input gradient. */
static void convolve(OvCpu *cpu, const OvConv *op, const OvProduct *product, bool reverse)
{
    bool winograd = cpu_winograd_suits(cpu, op);
    Conv conv =
        conv_new(product, op->links.taps, winograd ? FLOAT32 : arithmetic_of(cpu, op->links.taps > 1));

    if (winograd) {
        prepare(cpu, &conv);
        cpu_winograd(cpu, &op->links.grid, &product->c, &product->a, conv.b, reverse);
    } else {
        conv.table = cpu_table_of(cpu, op, reverse);
        conv.mirrored = reverse && conv.table == op->links.table;
        conv_run(cpu, conv);
    }
}

static OvProduct forward_product(const OvConv *op)
{
    return (OvProduct){.c = op->y, .a = op->x, .b = op->w, .transpose_b = true, .packed = op->packed};
}

void *cpu_pack_conv(OvDevice *device, const OvConv *op)
{
    OvCpu *cpu = (OvCpu *)device;
    OvProduct product = forward_product(op);
    Conv conv = conv_new(&product, op->links.taps, arithmetic_of(cpu, op->links.taps > 1));
    Packed *packed =
        device->alloc(device, sizeof *packed + panels_bytes(conv.b.depth, conv.b.cols) + scales_bytes(&conv));

    if (packed) {
        packed->int8 = false;
        place_in_packed(&conv, packed);
        ov_cpu_run(cpu, pack_task, &conv, pack_tasks(&conv), 0);
    }
    return packed;
}

void cpu_conv(OvDevice *device, const OvConv *op)
{
    OvProduct product = forward_product(op);

    convolve((OvCpu *)device, op, &product, false);
}

void cpu_conv_input_gradient(OvDevice *device, const OvConv *op)
{
    convolve((OvCpu *)device, op, &(OvProduct){.c = op->x, .a = op->y, .b = op->w}, true);
}

void cpu_conv_weight_gradient(OvDevice *device, const OvConv *op)
{
    OvCpu *cpu = (OvCpu *)device;

    if (cpu_winograd_suits(cpu, op))
        cpu_winograd_weight_gradient(cpu, op);
    else
        cpu_sum_outer_products(cpu, &op->w, &op->y, &op->x, cpu_table_of(cpu, op, false), op->links.taps,
                               arithmetic_of(cpu, op->links.taps > 1));
}
