/* Scales for int16 arithmetic. Each takes the largest of its values to INT16_LIMIT. */
#include "nn/cpu/kernel.h"

/* Magnitudes compare as their bits do, and there a NaN is the largest, so it reaches the scale and the
 * result. */
INLINE int32_t magnitude(float x)
{
    return (int32_t)(ov_bits_from_float(x) & INT32_MAX);
}

INLINE float gain_for(int32_t largest)
{
    return INT16_LIMIT / ov_float_from_bits((uint32_t)MAX(largest, magnitude(1e-30F)));
}

float cpu_gain_of(const float *values, int count)
{
    int32_t largest = 0;

    for (int i = 0; i < count; i++)
        largest = MAX(largest, magnitude(values[i]));
    return gain_for(largest);
}

typedef struct {
    const OvMatrix *m;
    int32_t *largest; /* a row for each chunk */
} Columns;

static void largest_task(const void *data, int task, void *local)
{
    const Columns *job = data;
    int cols = job->m->cols, end = MIN((task + 1) * SCALE_ROWS, job->m->rows);
    int32_t *restrict largest =
        memset(job->largest + (size_t)task * (size_t)cols, 0, (size_t)cols * sizeof *largest);

    (void)local;
    for (int r = task * SCALE_ROWS; r < end; r++) {
        const float *x = row_of(job->m, r);

        for (int c = 0; c < cols; c++)
            largest[c] = MAX(largest[c], magnitude(x[c]));
    }
}

Scales cpu_column_scales(OvCpu *cpu, OvCpuBuffer *buffer, const OvMatrix *m, bool by_chunk)
{
    int chunks = MAX(pieces(m->rows, SCALE_ROWS), 1);
    size_t cols = (size_t)m->cols, all = (size_t)chunks * cols, count = by_chunk ? all : cols;
    float *gains = ov_cpu_reserve(buffer, (2 * count + all) * sizeof(float)), *steps = gains + count;
    Columns job = {m, (int32_t *)(steps + count)};

    ov_cpu_run(cpu, largest_task, &job, chunks, 0);
    for (size_t first = count; first < all; first += cols)
        for (size_t c = 0; c < cols; c++)
            job.largest[c] = MAX(job.largest[c], job.largest[first + c]);
    for (size_t i = 0; i < count; i++) {
        gains[i] = gain_for(job.largest[i]);
        steps[i] = 1 / gains[i];
    }
    return (Scales){gains, steps};
}
