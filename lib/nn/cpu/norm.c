/* Norms. Rows are cut into chunks; a sum over rows is taken in each chunk, and the chunks' sums are added in
 * order. */
#include "nn/cpu/ops.h"

typedef struct {
    int scene, first, end;
} Chunk;

typedef struct {
    const OvNorm *op;
    const OvNormGradients *gradients;
    int cols, count;
    Chunk *chunks;
    float *sums;   /* for each chunk, two rows */
    float *scenes; /* for each scene, SCENE_ROWS rows */
} Job;

/* Of a scene's channels: the moments, and the means of d and of d times the normalised x, where d is the
 * gradient before the activation. */
enum { MEAN, INVERSE, MEAN_D, MEAN_D_X, SCENE_ROWS };

static Job job_new(OvCpu *cpu, const OvNorm *op, const OvNormGradients *gradients)
{
    const int32_t all[] = {0, op->x.rows}, *offsets = op->offsets ? op->offsets : all;
    int scenes = op->offsets ? op->scenes : 1, rows = MAX(task_rows(op->x.cols) / 2, 32);
    size_t most = (size_t)(op->x.rows / rows) + (size_t)scenes,
           row_bytes = (size_t)op->x.cols * sizeof(float);
    Job job = {.op = op, .gradients = gradients, .cols = op->x.cols};

    job.chunks = ov_cpu_reserve(&cpu->links, most * sizeof(Chunk));
    job.sums = ov_cpu_reserve(&cpu->partials, 2 * most * row_bytes);
    job.scenes = ov_cpu_reserve(&cpu->weights, (size_t)scenes * SCENE_ROWS * row_bytes);
    for (int s = 0; s < scenes; s++)
        for (int first = offsets[s]; first < offsets[s + 1]; first += rows)
            job.chunks[job.count++] = (Chunk){s, first, MIN(first + rows, offsets[s + 1])};
    return job;
}

static float *chunk_sums(const Job *job, int chunk, int which)
{
    return job->sums + (size_t)(2 * chunk + which) * (size_t)job->cols;
}

static float *scene_row(const Job *job, int scene, int which)
{
    return job->scenes + (size_t)(SCENE_ROWS * scene + which) * (size_t)job->cols;
}

/* The gradient before the activation. */
INLINE void gradient_row(float *restrict d, const Job *job, int row)
{
    const float *dy = row_of(&job->gradients->dy, row), *y = row_of(&job->op->y, row);
    int cols = job->cols;

    if (job->op->act == OV_ACT_RELU)
        for (int c = 0; c < cols; c++)
            d[c] = dy[c] * ov_act_slope_from_output(OV_ACT_RELU, y[c]);
    else if (job->op->act == OV_ACT_ELU)
        for (int c = 0; c < cols; c++)
            d[c] = dy[c] * ov_act_slope_from_output(OV_ACT_ELU, y[c]);
    else
        put(d, dy, cols, false);
}

static void add_parameter_gradients(const Job *job)
{
    for (int chunk = 0; chunk < job->count; chunk++) {
        put(job->gradients->dbias, chunk_sums(job, chunk, 0), job->cols, true);
        put(job->gradients->dgain, chunk_sums(job, chunk, 1), job->cols, true);
    }
}

/* ---- Over a scene's rows ---- */

/* A chunk's mean, and its sum of squares about that. */
static void scene_moments_task(const void *data, int task, void *local)
{
    const Job *job = data;
    Chunk chunk = job->chunks[task];
    float *restrict mean = chunk_sums(job, task, 0), *restrict squares = chunk_sums(job, task, 1);
    int cols = job->cols;

    (void)local;
    for (int r = chunk.first; r < chunk.end; r++)
        put(mean, row_of(&job->op->x, r), cols, r > chunk.first);
    for (int c = 0; c < cols; c++) {
        mean[c] /= (float)(chunk.end - chunk.first);
        squares[c] = 0;
    }
    for (int r = chunk.first; r < chunk.end; r++) {
        const float *x = row_of(&job->op->x, r);

        for (int c = 0; c < cols; c++)
            squares[c] += (x[c] - mean[c]) * (x[c] - mean[c]);
    }
}

/* Chan's update, chunk after chunk. */
static void join_moments(const Job *job)
{
    const OvNorm *op = job->op;

    for (int s = 0, chunk = 0; s < op->scenes; s++) {
        float *mean = scene_row(job, s, MEAN), *squares = scene_row(job, s, INVERSE), seen = 0;
        float *moments = op->moments + 2 * (size_t)s * (size_t)job->cols;

        memset(mean, 0, 2 * (size_t)job->cols * sizeof *mean);
        for (; chunk < job->count && job->chunks[chunk].scene == s; chunk++) {
            const float *its_mean = chunk_sums(job, chunk, 0), *its_squares = chunk_sums(job, chunk, 1);
            float rows = (float)(job->chunks[chunk].end - job->chunks[chunk].first),
                  share = rows / (seen + rows);

            for (int c = 0; c < job->cols; c++) {
                float gap = its_mean[c] - mean[c];

                mean[c] += gap * share;
                squares[c] += its_squares[c] + gap * gap * seen * share;
            }
            seen += rows;
        }
        for (int c = 0; c < job->cols; c++) {
            moments[2 * c] = mean[c];
            moments[2 * c + 1] = squares[c] = 1 / sqrtf(squares[c] / MAX(seen, 1) + op->epsilon);
        }
    }
}

static void scene_apply_task(const void *data, int task, void *local)
{
    const Job *job = data;
    const OvNorm *op = job->op;
    Chunk chunk = job->chunks[task];
    const float *mean = scene_row(job, chunk.scene, MEAN), *inverse = scene_row(job, chunk.scene, INVERSE);
    const float *gain = op->gain, *bias = op->bias;
    int cols = job->cols;

    (void)local;
    for (int r = chunk.first; r < chunk.end; r++) {
        const float *x = row_of(&op->x, r), *residual = op->residual.data ? row_of(&op->residual, r) : NULL;
        float *restrict y = row_of(&op->y, r);

#pragma omp simd
        for (int c = 0; c < cols; c++)
            y[c] = (x[c] - mean[c]) * inverse[c] * gain[c] + bias[c];
        if (residual)
            put(y, residual, cols, true);
    }
    cpu_activate(row_of(&op->y, chunk.first), (chunk.end - chunk.first) * cols, op->act);
}

/* This and the next are inlined apart for ReLU, which the detectors use. */
INLINE void sum_chunk(const Job *job, int task, OvAct act)
{
    Chunk chunk = job->chunks[task];
    const float *mean = scene_row(job, chunk.scene, MEAN), *inverse = scene_row(job, chunk.scene, INVERSE);
    float *sum = chunk_sums(job, task, 0), *sum_x = chunk_sums(job, task, 1);
    const float *x = row_of(&job->op->x, chunk.first), *y = row_of(&job->op->y, chunk.first);
    const float *dy = row_of(&job->gradients->dy, chunk.first);
    int cols = job->cols;

    memset(sum, 0, 2 * (size_t)cols * sizeof *sum);
    for (int r = chunk.first; r < chunk.end; r++, x += cols, y += cols, dy += cols)
#pragma omp simd
        for (int c = 0; c < cols; c++) {
            float d = dy[c] * ov_act_slope_from_output(act, y[c]);

            sum[c] += d;
            sum_x[c] += d * (x[c] - mean[c]) * inverse[c];
        }
}

INLINE void pass_chunk_back(const Job *job, int task, float *d, OvAct act)
{
    const OvNormGradients *g = job->gradients;
    Chunk chunk = job->chunks[task];
    const float *mean = scene_row(job, chunk.scene, MEAN), *inverse = scene_row(job, chunk.scene, INVERSE);
    const float *mean_d = scene_row(job, chunk.scene, MEAN_D);
    const float *mean_d_x = scene_row(job, chunk.scene, MEAN_D_X), *gain = job->op->gain;
    int cols = job->cols;

    for (int r = chunk.first; r < chunk.end; r++) {
        const float *x = row_of(&job->op->x, r), *y = row_of(&job->op->y, r), *dy = row_of(&g->dy, r);
        float *dx = g->dx.add ? d + cols : row_of(&g->dx, r);

#pragma omp simd
        for (int c = 0; c < cols; c++) {
            d[c] = dy[c] * ov_act_slope_from_output(act, y[c]);
            dx[c] = gain[c] * inverse[c] * (d[c] - mean_d[c] - (x[c] - mean[c]) * inverse[c] * mean_d_x[c]);
        }
        if (g->dresidual.data)
            put(row_of(&g->dresidual, r), d, cols, g->dresidual.add);
        if (g->dx.add)
            put(row_of(&g->dx, r), dx, cols, true);
    }
}

static void scene_sums_task(const void *data, int task, void *local)
{
    const Job *job = data;

    (void)local;
    if (job->op->act == OV_ACT_RELU)
        sum_chunk(job, task, OV_ACT_RELU);
    else
        sum_chunk(job, task, job->op->act);
}

static void scene_gradient_task(const void *data, int task, void *local)
{
    const Job *job = data;

    if (job->op->act == OV_ACT_RELU)
        pass_chunk_back(job, task, local, OV_ACT_RELU);
    else
        pass_chunk_back(job, task, local, job->op->act);
}

static void scene_backward(OvCpu *cpu, const Job *job)
{
    const OvNorm *op = job->op;
    size_t row_bytes = (size_t)job->cols * sizeof(float);

    for (int s = 0; s < op->scenes; s++)
        for (int c = 0; c < job->cols; c++) {
            scene_row(job, s, MEAN)[c] = op->moments[2 * (s * job->cols + c)];
            scene_row(job, s, INVERSE)[c] = op->moments[2 * (s * job->cols + c) + 1];
            scene_row(job, s, MEAN_D)[c] = scene_row(job, s, MEAN_D_X)[c] = 0;
        }
    ov_cpu_run(cpu, scene_sums_task, job, job->count, 0);
    for (int chunk = 0; chunk < job->count; chunk++) {
        int s = job->chunks[chunk].scene;
        float *means = scene_row(job, s, MEAN_D), share = 1 / (float)(op->offsets[s + 1] - op->offsets[s]);

        for (int c = 0; c < 2 * job->cols; c++)
            means[c] += chunk_sums(job, chunk, 0)[c] * share;
    }
    ov_cpu_run(cpu, scene_gradient_task, job, job->count, 2 * row_bytes);
}

/* ---- Over a row's channels ---- */

INLINE void load_row(float *x, const OvNorm *op, int row)
{
    put(x, row_of(&op->x, row), op->x.cols, false);
    if (op->residual.data)
        put(x, row_of(&op->residual, row), op->x.cols, true);
}

static void layer_task(const void *data, int task, void *local)
{
    const Job *job = data;
    const OvNorm *op = job->op;
    const float *gain = op->gain, *bias = op->bias;
    float *x = local;
    int cols = job->cols;

    for (int r = job->chunks[task].first; r < job->chunks[task].end; r++) {
        float *y = row_of(&op->y, r);

        load_row(x, op, r);
        float mean = sum_of(x, NULL, cols) / (float)cols;
        for (int c = 0; c < cols; c++)
            x[c] -= mean;
        float inverse = 1 / sqrtf(sum_of(x, x, cols) / (float)cols + op->epsilon);
#pragma omp simd
        for (int c = 0; c < cols; c++)
            y[c] = x[c] * inverse * gain[c] + bias[c];
        cpu_activate(y, cols, op->act);
        op->moments[2 * (size_t)r] = mean;
        op->moments[2 * (size_t)r + 1] = inverse;
    }
}

static void layer_backward_task(const void *data, int task, void *local)
{
    const Job *job = data;
    const OvNormGradients *g = job->gradients;
    const float *gain = job->op->gain;
    int cols = job->cols;
    float *x = local, *d = x + cols, *dbias = chunk_sums(job, task, 0), *dgain = chunk_sums(job, task, 1);

    memset(dbias, 0, 2 * (size_t)cols * sizeof *dbias);
    for (int r = job->chunks[task].first; r < job->chunks[task].end; r++) {
        float mean = job->op->moments[2 * (size_t)r], inverse = job->op->moments[2 * (size_t)r + 1];

        load_row(x, job->op, r);
        gradient_row(d, job, r);
#pragma omp simd
        for (int c = 0; c < cols; c++) {
            x[c] = (x[c] - mean) * inverse;
            dbias[c] += d[c];
            dgain[c] += d[c] * x[c];
            d[c] *= gain[c];
        }
        float mean_d = sum_of(d, NULL, cols) / (float)cols, mean_d_x = sum_of(d, x, cols) / (float)cols;
#pragma omp simd
        for (int c = 0; c < cols; c++)
            d[c] = inverse * (d[c] - mean_d - x[c] * mean_d_x);
        put(row_of(&g->dx, r), d, cols, g->dx.add);
        if (g->dresidual.data)
            put(row_of(&g->dresidual, r), d, cols, g->dresidual.add);
    }
}

void cpu_norm(OvDevice *device, const OvNorm *op)
{
    OvCpu *cpu = (OvCpu *)device;
    Job job = job_new(cpu, op, NULL);

    if (op->offsets) {
        ov_cpu_run(cpu, scene_moments_task, &job, job.count, 0);
        join_moments(&job);
        ov_cpu_run(cpu, scene_apply_task, &job, job.count, 0);
    } else {
        ov_cpu_run(cpu, layer_task, &job, job.count, (size_t)job.cols * sizeof(float));
    }
}

void cpu_norm_backward(OvDevice *device, const OvNorm *op, const OvNormGradients *gradients)
{
    OvCpu *cpu = (OvCpu *)device;
    Job job = job_new(cpu, op, gradients);

    if (op->offsets)
        scene_backward(cpu, &job);
    else
        ov_cpu_run(cpu, layer_backward_task, &job, job.count, 2 * (size_t)job.cols * sizeof(float));
    add_parameter_gradients(&job);
}
