/* Weight gradients: c[o][tap][i] = sum over rows r of a[r][o] b[table[r][tap]][i]. The result is small and
 * the sum long, so the rows are cut into shares whose partial sums are added afterwards. The cuts follow the
 * shapes alone. */
#include "nn/cpu/kernel.h"

enum {
    BLOCK = 128,             /* of a's columns, and of b's */
    CHUNK_ROWS = SCALE_ROWS, /* whose pairs are packed at once */
    TASK_SUMS = 50000, /* a task takes several taps, and so reuses its rows, while their sums are this few */
    RUN = 2 * LANES,   /* halves in a vector */
    WANTED_TASKS = 24,
    TASKS_A_THREAD = 12,
    FEWEST_SHARE_ROWS = 1024,
    LEFT_STRIDE = BLOCK + 16 /* no power of two, or a column's words would share a few cache sets */
};

/* An operand in 16 bits. It is rounded once, as every tap reads it. Rows are padded with zeros to whole runs,
 * and one more row of zeros follows them. */
typedef struct {
    const OvMatrix *from;
    Arithmetic arithmetic;
    bool by_chunk; /* has its own scales for each chunk of rows */
    Scales scales; /* in int16 */
    Half *halves;
    size_t stride;
} Rounded;

typedef struct {
    OvMatrix c, a, b;
    const int32_t *table;
    int taps, task_taps;
    int a_blocks, b_blocks, share_tasks, shares, share_rows;
    float *partials; /* shares of c's shape, if there are several */
    Arithmetic arithmetic;
    Rounded rounded_a, rounded_b;
} Outer;

typedef struct {
    Word left[CHUNK_ROWS * LEFT_STRIDE], right[CHUNK_ROWS * BLOCK];
    int32_t outputs[CHUNK_ROWS + 1], inputs[CHUNK_ROWS + 1];
    float sums[];
} Local;

static void round_task(const void *data, int chunk, void *local)
{
    const Rounded *job = data;
    int cols = job->from->cols, first = chunk * CHUNK_ROWS, end = MIN(first + CHUNK_ROWS, job->from->rows);

    (void)local;
    for (int r = first; r < end; r++) {
        const float *restrict x = row_of(job->from, r);
        Half *restrict halves = job->halves + (size_t)r * job->stride;

        *(Words *)(halves + job->stride - RUN) = (Words){0};
        if (is_int16(job->arithmetic)) {
            const float *restrict gains =
                job->scales.gains + (job->by_chunk ? (size_t)chunk * (size_t)cols : 0);

            for (int c = 0; c < cols; c++)
                halves[c] = (Half)narrow(x[c], INT16, gains[c]);
        } else {
            for (int c = 0; c < cols; c++)
                halves[c] = (Half)narrow(x[c], BF16, 1);
        }
    }
}

static Rounded round_operand(OvCpu *cpu, OvCpuBuffer *values, OvCpuBuffer *scales, Rounded job)
{
    size_t rows = (size_t)job.from->rows;

    job.stride = (size_t)round_up(job.from->cols, RUN);
    job.halves = ov_cpu_reserve(values, (rows + 1) * job.stride * sizeof(Half));
    memset(job.halves + rows * job.stride, 0, job.stride * sizeof(Half));
    if (is_int16(job.arithmetic))
        job.scales = cpu_column_scales(cpu, scales, job.from, job.by_chunk);
    ov_cpu_run(cpu, round_task, &job, pieces(job.from->rows, CHUNK_ROWS), 0);
    return job;
}

/* `count` is a constant. */
INLINE void interleave(Word *words, const Half *restrict low, const Half *restrict high, int count)
{
    Half *restrict halves = (Half *)words;

#pragma omp simd
    for (int i = 0; i < count; i++) {
        halves[2 * i] = low[i];
        halves[2 * i + 1] = high[i];
    }
}

/* Two listed rows make a row of words: a's lie one after another, and b's in panels. */
static void pair_rows(const Outer *job, Local *local, const Block *block, int a_col, int b_col, int row)
{
    const size_t a_stride = job->rounded_a.stride, b_stride = job->rounded_b.stride, a_step = block->a_step;
    const Half *a = job->rounded_a.halves + (size_t)row * a_stride + a_col,
               *b = job->rounded_b.halves + b_col;
    const int depth = block->depth, a_cols = block->rows, b_cols = round_up(block->b.cols, LANES);
    const int whole = b_cols / PANEL * PANEL;

    for (int k = 0; k < depth; k++) {
        const Half *low = a + (size_t)local->outputs[2 * k] * a_stride;
        const Half *high = a + (size_t)local->outputs[2 * k + 1] * a_stride;

        for (int col = 0; col < a_cols; col += RUN)
            interleave(local->left + (size_t)k * a_step + col, low + col, high + col, RUN);
    }
    for (int k = 0; k < depth; k++) {
        const Half *low = b + (size_t)local->inputs[2 * k] * b_stride;
        const Half *high = b + (size_t)local->inputs[2 * k + 1] * b_stride;

        for (int col = 0; col < whole; col += PANEL)
            interleave(local->right + col * depth + k * PANEL, low + col, high + col, PANEL);
        for (int col = whole; col < b_cols; col += LANES)
            interleave(local->right + whole * depth + k * (b_cols - whole) + col - whole, low + col,
                       high + col, LANES);
    }
}

/* The same in float32, where a row is a row of words. */
static void copy_rows(const Outer *job, Local *local, const Block *block, int a_col, int b_col, int row)
{
    for (int k = 0; k < block->depth; k++)
        put((float *)local->left + (size_t)k * block->a_step,
            row_of(&job->a, row + local->outputs[k]) + a_col, block->rows, false);
    cpu_pack_rows(block->b, 0, row_of(&job->b, 0) + b_col, (size_t)job->b.stride, local->inputs,
                  block->depth);
}

/* Adds one tap's pairs among `rows` from `row` on. */
static void add_chunk(const Outer *job, Local *local, Block block, int a_col, int b_col, int row, int rows,
                      int tap)
{
    int pairs = rows;

    if (job->table)
        pairs = list_pairs(local->outputs, local->inputs, job->table + (size_t)row * (size_t)job->taps,
                           job->taps, tap, rows);
    for (int32_t i = 0; !job->table && i < rows; i++) {
        local->outputs[i] = i;
        local->inputs[i] = row + i;
    }
    if (pairs == 0)
        return;
    local->outputs[pairs] = 0; /* an odd pair's partner is b's row of zeros */
    local->inputs[pairs] = job->b.rows;
    block.depth = block.b.depth = words_for(pairs, job->arithmetic);
    if (is_int16(job->arithmetic))
        block.a_steps =
            job->rounded_a.scales.steps + (size_t)(row / CHUNK_ROWS) * (size_t)job->a.cols + a_col;
    if (job->arithmetic == FLOAT32)
        copy_rows(job, local, &block, a_col, b_col, row);
    else
        pair_rows(job, local, &block, a_col, b_col, row);
    cpu_multiply(&block);
}

static void outer_task(const void *data, int task, void *memory)
{
    const Outer *job = data;
    Local *local = memory;
    int share = task / job->share_tasks, part = task % job->share_tasks,
        groups = pieces(job->taps, job->task_taps);
    int first_tap = part % groups * job->task_taps, taps = MIN(job->task_taps, job->taps - first_tap);
    int a_col = part / groups / job->b_blocks * BLOCK, b_col = part / groups % job->b_blocks * BLOCK;
    int end = (int)MIN((int64_t)(share + 1) * job->share_rows, job->a.rows);
    Block block = {
        .rows = MIN(BLOCK, job->a.cols - a_col),
        .a = local->left,
        .a_stride = 1,
        .b = {.words = local->right, .cols = MIN(BLOCK, job->b.cols - b_col), .arithmetic = job->arithmetic},
        .add = true};

    block.a_step = (size_t)(round_up(block.rows, RUN) | 16);
    block.c_stride = (size_t)round_up(block.b.cols, LANES);

    size_t tap_sums = (size_t)block.rows * block.c_stride;
    memset(local->sums, 0, (size_t)taps * tap_sums * sizeof(float));
    for (int row = share * job->share_rows; row < end; row += CHUNK_ROWS)
        for (int t = 0; t < taps; t++) {
            block.c = local->sums + (size_t)t * tap_sums;
            add_chunk(job, local, block, a_col, b_col, row, MIN(CHUNK_ROWS, end - row), first_tap + t);
        }

    if (is_int16(job->arithmetic))
        scale_columns(local->sums, block.c_stride, taps * block.rows, block.b.cols,
                      job->rounded_b.scales.steps + b_col);

    OvProduct out = {.c = job->c};
    if (job->shares > 1)
        out.c = (OvMatrix){.data = job->partials + (size_t)share * (size_t)job->c.rows * (size_t)job->c.cols,
                           .stride = job->c.cols};
    for (int t = 0; t < taps; t++)
        cpu_finish(&out, a_col, (first_tap + t) * job->b.cols + b_col, local->sums + (size_t)t * tap_sums,
                   block.c_stride, block.rows, block.b.cols);
}

static void add_shares_task(const void *data, int task, void *local)
{
    const Outer *job = data;
    const OvMatrix *c = &job->c;
    int rows = task_rows(c->cols * job->shares);

    (void)local;
    for (int r = task * rows; r < MIN((task + 1) * rows, c->rows); r++)
        for (int share = 0; share < job->shares; share++)
            put(row_of(c, r), job->partials + ((size_t)share * (size_t)c->rows + (size_t)r) * (size_t)c->cols,
                c->cols, c->add || share > 0);
}

void cpu_sum_outer_products(OvCpu *cpu, const OvMatrix *c, const OvMatrix *a, const OvMatrix *b,
                            const int32_t *table, int taps, Arithmetic arithmetic)
{
    int tap_sums = MIN(a->cols, BLOCK) * round_up(MIN(b->cols, BLOCK), LANES);
    int task_taps = MIN(taps, 9 * tap_sums <= TASK_SUMS ? 9 : 3 * tap_sums <= TASK_SUMS ? 3 : 1);
    Outer job = {.c = *c,
                 .a = *a,
                 .b = *b,
                 .table = table,
                 .taps = taps,
                 .task_taps = task_taps,
                 .a_blocks = pieces(a->cols, BLOCK),
                 .b_blocks = pieces(b->cols, BLOCK),
                 .arithmetic = arithmetic};

    if (c->rows == 0)
        return;
    job.share_tasks = job.a_blocks * job.b_blocks * pieces(taps, task_taps);
    job.shares = CLAMP(a->rows / FEWEST_SHARE_ROWS, 1, pieces(WANTED_TASKS, job.share_tasks));
    job.share_rows = round_up(pieces(a->rows, job.shares), CHUNK_ROWS);
    if (job.shares > 1)
        job.shares = pieces(a->rows, job.share_rows);
    /* Which taps go together changes no sum, so that may follow the number of threads. */
    while (job.task_taps > 1 && job.shares * job.share_tasks < TASKS_A_THREAD * (cpu->threads - 1)) {
        job.task_taps = pieces(job.task_taps, 3);
        job.share_tasks = job.a_blocks * job.b_blocks * pieces(taps, job.task_taps);
    }
    if (job.arithmetic != FLOAT32) {
        /* a is a gradient, whose size varies from place to place. */
        job.rounded_a = round_operand(cpu, &cpu->inputs, &cpu->left_scales,
                                      (Rounded){.from = a, .arithmetic = job.arithmetic, .by_chunk = true});
        job.rounded_b = round_operand(cpu, &cpu->weights, &cpu->right_scales,
                                      (Rounded){.from = b, .arithmetic = job.arithmetic});
    }
    if (job.shares > 1)
        job.partials = ov_cpu_reserve(&cpu->partials,
                                      (size_t)job.shares * (size_t)c->rows * (size_t)c->cols * sizeof(float));
    ov_cpu_run(cpu, outer_task, &job, job.shares * job.share_tasks,
               sizeof(Local) + TASK_SUMS * sizeof(float));
    if (job.shares > 1)
        ov_cpu_run(cpu, add_shares_task, &job, pieces(c->rows, task_rows(c->cols * job.shares)), 0);
}
