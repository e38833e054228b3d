/* Convolutions and their input gradients. A plain product is the same with one tap and no table. */
#include "nn/cpu/kernel.h"

/* A tile's sums, its inputs and one tap's weights fit in a second-level cache of 512 KiB. */
enum { TILE_ROWS = 240, FEWEST_TILE_ROWS = 48, TILE_COLS = 128, TILE_DEPTH = 256, MAX_TAPS = 27 };

typedef struct {
    OvProduct
        op; /* b is the weights, c.cols x (taps x a.cols) if transposed, else a.cols x (taps x c.cols) */
    const int32_t *table; /* c.rows x taps, or NULL */
    int taps;
    bool mirrored; /* tap t is in the table's column taps - 1 - t */

    Panels b;
    const Word *a;
    size_t a_stride;
    int depth; /* of one tap, in words */
    int tile_rows, col_tiles;
} Conv;

static void pack_task(const void *job, int task, void *local)
{
    const Conv *conv = job;
    const OvMatrix *w = &conv->op.b;
    int in = conv->op.a.cols;

    (void)local;
    if (conv->op.transpose_b) {
        Panels panel = panels_part(conv->b, task * PANEL, PANEL);

        for (int tap = 0; tap < conv->taps; tap++)
            cpu_pack_columns(panel, tap * conv->depth, row_of(w, task * PANEL) + tap * in, (size_t)w->stride,
                             in);
    } else {
        int tap = task % conv->taps, col = task / conv->taps * TILE_COLS;

        cpu_pack_rows(panels_part(conv->b, col, TILE_COLS), tap * conv->depth,
                      row_of(w, 0) + tap * conv->b.cols + col, (size_t)w->stride, NULL, in);
    }
}

static int pack_tasks(const Conv *conv)
{
    return conv->op.transpose_b ? pieces(conv->b.cols, PANEL) : conv->taps * pieces(conv->b.cols, TILE_COLS);
}

static void round_task(const void *job, int task, void *local)
{
    const Conv *conv = job;
    const OvMatrix *a = &conv->op.a;
    int rows = task_rows(a->cols);

    (void)local;
    for (int r = task * rows; r < MIN((task + 1) * rows, a->rows); r++)
        cpu_to_words((Word *)conv->a + (size_t)r * conv->a_stride, row_of(a, r), a->cols);
}

/* A row's sum runs over taps and then depth whatever its tile, so tiles may follow the number of threads. */
static void tile_task(const void *job, int task, void *local)
{
    const Conv *conv = job;
    int row = task / conv->col_tiles * conv->tile_rows, rows = MIN(conv->tile_rows, conv->op.c.rows - row);
    int col = task % conv->col_tiles * TILE_COLS;
    int32_t outputs[TILE_ROWS], inputs[TILE_ROWS];
    Block block = {.rows = rows, .c = local, .a_stride = conv->a_stride, .a_step = 1};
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
        for (int k = 0; k < conv->depth; k += TILE_DEPTH) {
            block.a = a + k;
            block.first = tap * conv->depth + k;
            block.depth = MIN(TILE_DEPTH, conv->depth - k);
            block.add = conv->table || k > 0;
            cpu_multiply(&block);
        }
    }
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

static Conv conv_new(const OvCpu *cpu, const OvProduct *op, const int32_t *table, int taps)
{
    Arithmetic arithmetic = arithmetic_of(cpu);
    int depth = words_for(op->a.cols, arithmetic);

    return (Conv){.op = *op,
                  .table = table,
                  .taps = taps,
                  .b = {.depth = taps * depth, .cols = op->c.cols, .arithmetic = arithmetic},
                  .a = op->a.data,
                  .a_stride = (size_t)op->a.stride,
                  .depth = depth,
                  .col_tiles = pieces(op->c.cols, TILE_COLS)};
}

static void conv_run(OvCpu *cpu, Conv conv)
{
    const OvMatrix *a = &conv.op.a, *c = &conv.op.c;

    if (c->rows == 0)
        return;
    if (conv.op.packed) {
        conv.b.words = (Word *)((const Packed *)conv.op.packed + 1);
    } else {
        conv.b.words = ov_cpu_reserve(&cpu->weights, panels_bytes(conv.b.depth, conv.b.cols));
        ov_cpu_run(cpu, pack_task, &conv, pack_tasks(&conv), 0);
    }
    if (cpu->table.rounds_products) {
        conv.a_stride = (size_t)conv.depth;
        conv.a = ov_cpu_reserve(&cpu->inputs, (size_t)a->rows * conv.a_stride * sizeof(Word));
        ov_cpu_run(cpu, round_task, &conv, pieces(a->rows, task_rows(a->cols)), 0);
    }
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
        cpu_sum_outer_products(cpu, &op->c, &op->a, &op->b, NULL, 1);
    } else {
        conv_run(cpu, conv_new(cpu, op, NULL, 1));
    }
}

void *cpu_pack(OvDevice *device, const OvMatrix *weights, bool int8 G_GNUC_UNUSED)
{
    OvCpu *cpu = (OvCpu *)device;

#ifdef __AVX2__
    if (int8)
        return cpu_pack_int8(cpu, weights);
#endif
    Arithmetic arithmetic = arithmetic_of(cpu);
    Panels b = {NULL, words_for(weights->cols, arithmetic), weights->rows, arithmetic};
    Packed *packed = device->alloc(device, sizeof *packed + panels_bytes(b.depth, b.cols));

    if (packed) {
        packed->int8 = false;
        b.words = (Word *)(packed + 1);
        cpu_pack_columns(b, 0, weights->data, (size_t)weights->stride, weights->cols);
    }
    return packed;
}

/* ---- Tables for grids, which cost far less to write than the convolution ---- */

typedef struct {
    const OvGrid *grid;
    bool reverse;
    int32_t *table;
    const int32_t *from, *to; /* sizes of the table's rows' grid, and of its entries' */
} GridTable;

/* The cell that `cell` meets at `tap` along one axis, or -1. */
static int32_t grid_step(const GridTable *t, int axis, int32_t cell, int32_t tap)
{
    int32_t stride = t->grid->stride[axis], pad = t->grid->pad[axis];
    int32_t at = t->reverse ? cell + pad - tap : cell * stride - pad + tap;

    if (t->reverse && stride > 1)
        at = at % stride == 0 ? at / stride : -1;
    return at >= 0 && at < t->to[axis] ? at : -1;
}

/* Fills one scene's plane. */
static void grid_task(const void *job, int task, void *local)
{
    const GridTable *t = job;
    const int32_t *kernel = t->grid->kernel;
    int scene = task / t->from[0], z = task % t->from[0], lines = kernel[0] * kernel[1];
    int32_t *entry = t->table + (size_t)task * (size_t)(t->from[1] * t->from[2] * lines * kernel[2]);
    int32_t *along = local, line_start[MAX_TAPS];

    for (int i = 0; i < t->from[2] * kernel[2]; i++)
        along[i] = grid_step(t, 2, i / kernel[2], i % kernel[2]);
    for (int y = 0; y < t->from[1]; y++) {
        for (int line = 0; line < lines; line++) {
            int32_t to_z = grid_step(t, 0, z, line / kernel[1]), to_y = grid_step(t, 1, y, line % kernel[1]);

            line_start[line] =
                to_z < 0 || to_y < 0 ? -1 : ((scene * t->to[0] + to_z) * t->to[1] + to_y) * t->to[2];
        }
        for (int x = 0; x < t->from[2]; x++)
            for (int line = 0; line < lines; line++)
                for (int i = x * kernel[2]; i < (x + 1) * kernel[2]; i++)
                    *entry++ = (line_start[line] | along[i]) < 0 ? -1 : line_start[line] + along[i];
    }
}

static const int32_t *table_of(OvCpu *cpu, const OvConv *op, bool reverse)
{
    const OvGrid *grid = &op->links.grid;

    if (grid->scenes == 0)
        return reverse && op->links.reverse ? op->links.reverse : op->links.table;

    size_t entries = (size_t)(reverse ? op->x.rows : op->y.rows) * (size_t)op->links.taps;
    GridTable t = {grid, reverse, ov_cpu_reserve(&cpu->links, entries * sizeof(int32_t)),
                   reverse ? grid->in : grid->out, reverse ? grid->out : grid->in};

    ov_cpu_run(cpu, grid_task, &t, grid->scenes * t.from[0],
               (size_t)(t.from[2] * grid->kernel[2]) * sizeof(int32_t));
    return t.table;
}

void cpu_conv(OvDevice *device, const OvConv *op)
{
    OvCpu *cpu = (OvCpu *)device;
    OvProduct product = {.c = op->y, .a = op->x, .b = op->w, .transpose_b = true};

    conv_run(cpu, conv_new(cpu, &product, table_of(cpu, op, false), op->links.taps));
}

void cpu_conv_input_gradient(OvDevice *device, const OvConv *op)
{
    OvCpu *cpu = (OvCpu *)device;
    Conv conv = conv_new(cpu, &(OvProduct){.c = op->x, .a = op->y, .b = op->w}, table_of(cpu, op, true),
                         op->links.taps);

    conv.mirrored = conv.table == op->links.table;
    conv_run(cpu, conv);
}

void cpu_conv_weight_gradient(OvDevice *device, const OvConv *op)
{
    OvCpu *cpu = (OvCpu *)device;

    cpu_sum_outer_products(cpu, &op->w, &op->y, &op->x, table_of(cpu, op, false), op->links.taps);
}
