/* Weight gradients: c[o][tap][i] = sum over rows r of a[r][o] b[table[r][tap]][i]. The result is small and
 * the sum long, so the rows are cut into shares whose partial sums are added afterwards. The cuts follow the
 * shapes alone. */
#include "nn/cpu/kernel.h"

enum {
    BLOCK = 128,             /* of a's columns, and of b's */
    CHUNK_ROWS = SCALE_ROWS, /* whose pairs are packed at once */
    TASK_SUMS = 50000, /* a task takes several taps, and so reuses its rows, while their sums are this few */
    WANTED_TASKS = 24,
    TASKS_A_THREAD = 12,
    FEWEST_SHARE_ROWS = 1024,
    LEFT_STRIDE = BLOCK + 16 /* no power of two, or a column's words would share a few cache sets */
};

typedef struct {
    OvMatrix c, a, b;
    const int32_t *table;
    int taps, task_taps;
    int a_blocks, b_blocks, share_tasks, shares, share_rows;
    float *partials; /* shares of c's shape, if there are several */
    Arithmetic arithmetic;
    Scales a_scales,
        b_scales; /* in int16. Gradients vary from place to place, so a has a row for each chunk */
} Outer;

typedef struct {
    Word left[CHUNK_ROWS * LEFT_STRIDE], right[CHUNK_ROWS * BLOCK];
    int32_t outputs[CHUNK_ROWS], inputs[CHUNK_ROWS];
    float sums[];
} Local;

/* Adds one tap's pairs among `rows` from `row` on. */
static void add_chunk(const Outer *job, Local *local, Block block, int a_col, int b_col, int row, int rows,
                      int tap)
{
    int pairs = rows;

    if (job->table)
        pairs = list_pairs(local->outputs, local->inputs, job->table + (size_t)row * (size_t)job->taps,
                           job->taps, tap, rows);
    if (pairs == 0)
        return;
    size_t scale = (size_t)(row / CHUNK_ROWS) * (size_t)job->a.cols + (size_t)a_col;
    const float *gains = NULL;
    if (is_int16(job->arithmetic)) {
        gains = job->a_scales.gains + scale;
        block.a_steps = job->a_scales.steps + scale;
        block.b.gains = job->b_scales.gains + b_col;
    }
    block.depth = block.b.depth = words_for(pairs, job->arithmetic);
    cpu_gather_words(local->left, block.a_step, row_of(&job->a, row) + a_col, (size_t)job->a.stride,
                     local->outputs, pairs, block.rows, job->arithmetic, gains);
    cpu_pack_rows(block.b, 0, row_of(&job->b, job->table ? 0 : row) + b_col, (size_t)job->b.stride,
                  job->table ? local->inputs : NULL, pairs);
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

    block.a_step = (size_t)(round_up(block.rows, 16) | 16);
    block.c_stride = (size_t)round_up(block.b.cols, LANES);

    size_t tap_sums = (size_t)block.rows * block.c_stride;
    memset(local->sums, 0, (size_t)taps * tap_sums * sizeof(float));
    for (int32_t i = 0; i < CHUNK_ROWS; i++)
        local->outputs[i] = i;
    for (int row = share * job->share_rows; row < end; row += CHUNK_ROWS)
        for (int t = 0; t < taps; t++) {
            block.c = local->sums + (size_t)t * tap_sums;
            add_chunk(job, local, block, a_col, b_col, row, MIN(CHUNK_ROWS, end - row), first_tap + t);
        }

    if (is_int16(job->arithmetic))
        scale_columns(local->sums, block.c_stride, taps * block.rows, block.b.cols,
                      job->b_scales.steps + b_col);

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
                            const int32_t *table, int taps)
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
                 .arithmetic = arithmetic_of(cpu, taps > 1)};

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
    if (is_int16(job.arithmetic)) {
        job.a_scales = cpu_column_scales(cpu, &cpu->left_scales, a, true);
        job.b_scales = cpu_column_scales(cpu, &cpu->right_scales, b, false);
    }
    if (job.shares > 1)
        job.partials = ov_cpu_reserve(&cpu->partials,
                                      (size_t)job.shares * (size_t)c->rows * (size_t)c->cols * sizeof(float));
    ov_cpu_run(cpu, outer_task, &job, job.shares * job.share_tasks,
               sizeof(Local) + TASK_SUMS * sizeof(float));
    if (job.shares > 1)
        ov_cpu_run(cpu, add_shares_task, &job, pieces(c->rows, task_rows(c->cols * job.shares)), 0);
}
