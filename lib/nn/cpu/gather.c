/* Gathering rows, and trilinear sampling. */
#include "nn/cpu/ops.h"

static void clear_row(const OvMatrix *m, int64_t row)
{
    if (!m->add)
        memset(row_of(m, row), 0, (size_t)m->cols * sizeof(float));
}

static void gather_task(const void *job, int task, void *local)
{
    const OvGather *op = job;
    const OvMatrix *y = &op->y;
    int rows = task_rows(y->cols);

    (void)local;
    for (int r = task * rows; r < MIN((task + 1) * rows, y->rows); r++) {
        int first = op->offsets ? op->offsets[r] : r,
            end = op->offsets ? op->offsets[r + 1] : r + (op->index[r] >= 0);

        if (first == end)
            clear_row(y, r);
        for (int i = first; i < end; i++)
            put(row_of(y, r), row_of(&op->x, op->index[i]), y->cols, y->add || i > first);
    }
}

void cpu_gather(OvDevice *device, const OvGather *op)
{
    ov_cpu_run((OvCpu *)device, gather_task, op, pieces(op->y.rows, task_rows(op->y.cols)), 0);
}

enum { CORNERS = 8, TASK_CHANNELS = 64 };

typedef struct {
    const OvSample *op;
    const OvSampleGradients *gradients;
    int points, cells; /* of a scene */
} Sample;

/* The volume's row at a corner of point r, or -1. */
static int64_t corner_row(const Sample *job, int r, int corner, float *weight, float slope[3])
{
    int32_t cell = ov_trilinear(row_of(&job->op->points, r), job->op->size, corner, weight, slope);

    return cell < 0 ? -1 : (int64_t)(r / job->points) * job->cells + cell;
}

static void add_scaled(float *restrict y, const float *restrict x, float factor, int count)
{
    for (int c = 0; c < count; c++)
        y[c] += factor * x[c];
}

/* The samples or, in the backward pass, their points' gradients. */
static void points_task(const void *data, int task, void *local)
{
    const Sample *job = data;
    const OvSample *op = job->op;
    const OvMatrix *out = job->gradients ? &job->gradients->dpoints : &op->y;
    int cols = op->y.cols, rows = task_rows(CORNERS * cols);

    (void)local;
    for (int r = task * rows; r < MIN((task + 1) * rows, op->y.rows); r++) {
        clear_row(out, r);
        for (int corner = 0; corner < CORNERS; corner++) {
            float weight, slope[3];
            int64_t at = corner_row(job, r, corner, &weight, slope);

            if (at >= 0 && job->gradients)
                add_scaled(row_of(out, r), slope,
                           sum_of(row_of(&job->gradients->dy, r), row_of(&op->volume, at), cols), 3);
            else if (at >= 0)
                add_scaled(row_of(out, r), row_of(&op->volume, at), weight, cols);
        }
    }
}

/* A task owns some channels of one scene, so that each element has one writer. */
static void volume_task(const void *data, int task, void *local)
{
    const Sample *job = data;
    const OvMatrix *dvolume = &job->gradients->dvolume;
    int scene = task % job->op->scenes, col = task / job->op->scenes * TASK_CHANNELS;
    int cols = MIN(TASK_CHANNELS, dvolume->cols - col);

    (void)local;
    for (int cell = 0; cell < job->cells && !dvolume->add; cell++)
        memset(row_of(dvolume, (int64_t)scene * job->cells + cell) + col, 0, (size_t)cols * sizeof(float));
    for (int r = scene * job->points; r < (scene + 1) * job->points; r++)
        for (int corner = 0; corner < CORNERS; corner++) {
            float weight, slope[3];
            int64_t at = corner_row(job, r, corner, &weight, slope);

            if (at >= 0)
                add_scaled(row_of(dvolume, at) + col, row_of(&job->gradients->dy, r) + col, weight, cols);
        }
}

void cpu_sample_backward(OvDevice *device, const OvSample *op, const OvSampleGradients *gradients)
{
    Sample job = {op, gradients, op->y.rows / op->scenes, op->volume.rows / op->scenes};

    if (gradients->dpoints.data)
        ov_cpu_run((OvCpu *)device, points_task, &job, pieces(op->y.rows, task_rows(CORNERS * op->y.cols)),
                   0);
    if (gradients->dvolume.data)
        ov_cpu_run((OvCpu *)device, volume_task, &job, op->scenes * pieces(op->y.cols, TASK_CHANNELS), 0);
}

void cpu_sample(OvDevice *device, const OvSample *op)
{
    Sample job = {op, NULL, op->y.rows / op->scenes, op->volume.rows / op->scenes};

    ov_cpu_run((OvCpu *)device, points_task, &job, pieces(op->y.rows, task_rows(CORNERS * op->y.cols)), 0);
}
