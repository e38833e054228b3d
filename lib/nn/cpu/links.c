/* A convolution's neighbour table. A grid's is written afresh, which costs far less than the convolution. */
#include "nn/cpu/kernel.h"

enum { MAX_TAPS = 27 };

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

const int32_t *cpu_table_of(OvCpu *cpu, const OvConv *op, bool reverse)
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
