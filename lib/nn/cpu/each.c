/* Element-wise ops, sums and the optimiser's step: loops around nn/each.h. */
#include "nn/cpu/ops.h"

INLINE void activate_with(float *x, int count, OvAct act)
{
    for (int i = 0; i < count; i++)
        x[i] = ov_act(act, x[i]);
}

void cpu_activate(float *x, int count, OvAct act)
{
    if (act == OV_ACT_RELU)
        activate_with(x, count, OV_ACT_RELU);
    else if (act == OV_ACT_ELU)
        activate_with(x, count, OV_ACT_ELU);
    else if (act == OV_ACT_GELU)
        activate_with(x, count, OV_ACT_GELU);
    else if (act == OV_ACT_QUICK_GELU)
        activate_with(x, count, OV_ACT_QUICK_GELU);
    else if (act == OV_ACT_SIGMOID)
        activate_with(x, count, OV_ACT_SIGMOID);
    else if (act == OV_ACT_TANH_GELU)
        activate_with(x, count, OV_ACT_TANH_GELU);
}

enum { RUN = 1024 };

/* Consecutive elements of a row, with the inputs spread out to match. */
typedef struct {
    float *y;
    const float *x[3];
    int count, col;
    uint32_t key, index;
} Run;

/* `op`, and `k` where it names an activation, are constants wherever this is inlined. */
INLINE void loop(Run run, int op, float k)
{
#pragma omp simd
    for (int i = 0; i < run.count; i++)
        run.y[i] = ov_each_value(op, run.x[0][i], run.x[1][i], run.x[2][i], k, run.key,
                                 run.index + (uint32_t)i, run.col + i);
}

INLINE void loop_with_act(Run run, int op, float k)
{
    OvAct act = (OvAct)(int)k;

    if (act == OV_ACT_RELU)
        loop(run, op, OV_ACT_RELU);
    else if (act == OV_ACT_ELU)
        loop(run, op, OV_ACT_ELU);
    else if (act == OV_ACT_GELU)
        loop(run, op, OV_ACT_GELU);
    else if (act == OV_ACT_QUICK_GELU)
        loop(run, op, OV_ACT_QUICK_GELU);
    else if (act == OV_ACT_SIGMOID)
        loop(run, op, OV_ACT_SIGMOID);
    else if (act == OV_ACT_TANH_GELU)
        loop(run, op, OV_ACT_TANH_GELU);
    else
        loop(run, op, OV_ACT_NONE);
}

static void compute(Run run, int op, float k)
{
    if (op == OV_EACH_ACT)
        loop_with_act(run, OV_EACH_ACT, k);
    else if (op == OV_EACH_ACT_GRADIENT)
        loop_with_act(run, OV_EACH_ACT_GRADIENT, k);
    else if (op == OV_EACH_OUTPUT_GRADIENT)
        loop_with_act(run, OV_EACH_OUTPUT_GRADIENT, k);
    else if (op == OV_EACH_COPY)
        loop(run, OV_EACH_COPY, k);
    else if (op == OV_EACH_ADD)
        loop(run, OV_EACH_ADD, k);
    else if (op == OV_EACH_MUL)
        loop(run, OV_EACH_MUL, k);
    else if (op == OV_EACH_MUL_ADD)
        loop(run, OV_EACH_MUL_ADD, k);
    else if (op == OV_EACH_MAX)
        loop(run, OV_EACH_MAX, k);
    else if (op == OV_EACH_DROPOUT)
        loop(run, OV_EACH_DROPOUT, k);
    else
        loop(run, op, k);
}

static const float *spread(float *spare, const OvMatrix *x, const OvMatrix *y, int row, int col, int count)
{
    static const float zeros[RUN];

    if (!x->data)
        return zeros;

    const float *values = row_of(x, x->rows == y->rows ? row : row % x->rows);
    if (x->cols == y->cols)
        return values + col;
    if (x->cols == 1)
        for (int i = 0; i < count; i++)
            spare[i] = values[0];
    else
        for (int i = 0, repeats = y->cols / x->cols; i < count; i++)
            spare[i] = values[(col + i) / repeats];
    return spare;
}

/* Part `piece` of each of some rows, where a piece is TASK_ELEMENTS long. */
static void each_task(const void *job, int task, void *local)
{
    const OvEach *op = job;
    const OvMatrix *y = &op->y;
    int rows = task_rows(y->cols), row_pieces = pieces(y->cols, TASK_ELEMENTS);
    int first = task / row_pieces * rows, left = task % row_pieces * TASK_ELEMENTS;
    int right = left + MIN(TASK_ELEMENTS, y->cols - left);
    float(*spare)[RUN] = local;

    for (int r = first; r < MIN(first + rows, y->rows); r++)
        for (int col = left; col < right; col += RUN) {
            Run run = {.y = y->add ? spare[3] : row_of(y, r) + col,
                       .count = MIN(RUN, right - col),
                       .col = col,
                       .key = op->salt + (op->keys ? op->keys[r / op->rows_per_key] : 0),
                       .index = (uint32_t)(op->keys ? r % op->rows_per_key : r) * (uint32_t)y->cols +
                                (uint32_t)col};

            for (int i = 0; i < 3; i++)
                run.x[i] = spread(spare[i], &op->x[i], y, r, col, run.count);
            compute(run, op->op, op->k);
            if (y->add)
                put(row_of(y, r) + col, run.y, run.count, true);
        }
}

/* Makes one long row of the matrices, where rows mean nothing to the op. */
static void flatten(OvEach *op)
{
    OvMatrix *all[] = {&op->x[0], &op->x[1], &op->x[2], &op->y};
    int64_t count = (int64_t)op->y.rows * op->y.cols;
    OvMatrix y = op->y;

    if (op->keys || op->op == OV_EACH_SINE || op->op == OV_EACH_SINE_GRADIENT || count > INT32_MAX / 2)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        const OvMatrix *m = all[i];

        if (m->data && (m->rows > 1 || m->cols > 1) &&
            (m->rows != y.rows || m->cols != y.cols || m->stride != y.cols))
            return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        all[i]->cols *= all[i]->rows;
        all[i]->rows = 1;
    }
}

void cpu_each(OvDevice *device, const OvEach *op)
{
    OvEach flat = *op;

    if (op->y.rows == 0)
        return;
    flatten(&flat);
    ov_cpu_run((OvCpu *)device, each_task, &flat,
               pieces(flat.y.rows, task_rows(flat.y.cols)) * pieces(flat.y.cols, TASK_ELEMENTS),
               sizeof(float[4][RUN]));
}

/* ---- Sums ---- */

typedef struct {
    const OvMatrix *y, *x;
    float *partials; /* a row for each task, if y has one row; else NULL */
} Sum;

static void sum_row(float *y, int y_cols, const float *x, int x_cols, bool add)
{
    if (y_cols == x_cols)
        put(y, x, x_cols, add);
    else
        for (int c = 0, repeats = x_cols / y_cols; c < y_cols; c++)
            y[c] = (add ? y[c] : 0) + sum_of(x + c * repeats, NULL, repeats);
}

static void sum_task(const void *data, int task, void *local)
{
    const Sum *job = data;
    const OvMatrix *x = job->x, *y = job->y;
    int rows = task_rows(x->cols), first = task * rows;

    (void)local;
    for (int r = first; r < MIN(first + rows, x->rows); r++)
        if (job->partials)
            put(job->partials + (size_t)task * (size_t)x->cols, row_of(x, r), x->cols, r > first);
        else
            sum_row(row_of(y, r), y->cols, row_of(x, r), x->cols, y->add);
}

void cpu_sum(OvDevice *device, const OvMatrix *y, const OvMatrix *x)
{
    OvCpu *cpu = (OvCpu *)device;
    int tasks = pieces(x->rows, task_rows(x->cols));
    Sum job = {y, x, NULL};

    g_assert(y->rows == 1 || y->rows == x->rows);
    if (y->rows == 1)
        job.partials = ov_cpu_reserve(&cpu->partials, (size_t)tasks * (size_t)x->cols * sizeof(float));
    ov_cpu_run(cpu, sum_task, &job, tasks, 0);
    if (y->rows != 1)
        return;
    if (!y->add)
        memset(y->data, 0, (size_t)y->cols * sizeof(float));
    for (int task = 0; task < tasks; task++)
        sum_row(y->data, y->cols, job.partials + (size_t)task * (size_t)x->cols, x->cols, true);
}

/* ---- The optimiser ---- */

typedef struct {
    const OvAdamW *op;
    float *squares; /* of each task's gradients */
} Step;

static int task_length(const OvAdamW *op, int task)
{
    return (int)MIN(TASK_ELEMENTS, op->count - (int64_t)task * TASK_ELEMENTS);
}

static void squares_task(const void *data, int task, void *local)
{
    const Step *job = data;
    const float *gradients = job->op->gradients + (size_t)task * TASK_ELEMENTS;

    (void)local;
    job->squares[task] = sum_of(gradients, gradients, task_length(job->op, task));
}

/* With no shadow, a finite length and one rate of decay, the compiler can take all branches out of the loop.
 */
INLINE void update(OvAdamW op, int64_t first, int64_t end, float length, bool given)
{
    op.given = given ? INT64_MAX : INT64_MIN;
    op.decay = first < op.decayed ? op.decay : 0;
    op.decayed = INT64_MAX;
    op.shadow = NULL;
    if (op.average)
#pragma omp simd
        for (int64_t i = first; i < end; i++)
            ov_adamw_at(&op, i, length);
    else
#pragma omp simd
        for (int64_t i = first; i < end; i++)
            ov_adamw_at(&op, i, length);
}

static void update_task(const void *data, int task, void *local)
{
    const OvAdamW *op = ((const Step *)data)->op;
    int64_t first = (int64_t)task * TASK_ELEMENTS, end = first + task_length(op, task);
    int64_t given = CLAMP(op->given, first, end), middle = CLAMP(op->decayed, first, end);
    float length = *op->length;

    (void)local;
    if (isfinite(length)) {
        update(*op, first, given, length, true);
        update(*op, given, middle, length, false);
        update(*op, middle, end, length, false);
    } else {
        memset(op->gradients + first, 0, (size_t)(end - first) * sizeof(float));
    }
}

void cpu_adamw(OvDevice *device, const OvAdamW *op)
{
    OvCpu *cpu = (OvCpu *)device;
    int tasks = (int)((op->count + TASK_ELEMENTS - 1) / TASK_ELEMENTS);
    Step job = {op, ov_cpu_reserve(&cpu->partials, (size_t)tasks * sizeof(float))};
    double squares = 0;

    g_assert(!op->shadow);
    ov_cpu_run(cpu, squares_task, &job, tasks, 0);
    for (int task = 0; task < tasks; task++)
        squares += job.squares[task];
    *op->length = (float)sqrt(squares);
    ov_cpu_run(cpu, update_task, &job, tasks, 0);
}
