/* Convolutions over full grids whose kernel is 3 x 3 in y and x, by Winograd's F(4 x 4, 3 x 3) (Lavin and
 * Gray, 2016). A tile of 4 x 4 outputs is A' [(G w G') * (B' x B)] A, where * pairs 36 points: a quarter of
 * the multiplications. At each point, channels and taps along z are summed by a plain product. All is in
 * float32, and its error, some 1e-5 of an output, is far under that of the 16-bit arithmetic that it stands
 * in for. */
#include "nn/cpu/kernel.h"

enum {
    KERNEL = 3,
    TILE = 4,
    SPAN = TILE + KERNEL - 1, /* a tile's inputs */
    POINTS = SPAN * SPAN,
    CHANNEL_STEP = 16,
    FEWEST_CHANNELS = 32,
    WEIGHT_TILES = 32, /* transforming the weights takes as long as multiplying this many tiles */
    SLAB_TILES = 240,  /* go through all stages at once, and so stay in the last cache */
    BLOCK_ROWS = 120,
    BLOCK_COLS = 128,
    BLOCK_DEPTH = 256,
    CACHE_LINE = 16, /* floats */
    PAGE = 1024
};

typedef struct {
    int rows, cols;
    float at[SPAN][SPAN];
} Transform;

/* clang-format off */
static const Transform B_TRANSPOSED = {SPAN, SPAN, {{4,  0, -5,  0, 1, 0},
                                                    {0, -4, -4,  1, 1, 0},
                                                    {0,  4, -4, -1, 1, 0},
                                                    {0, -2, -1,  2, 1, 0},
                                                    {0,  2, -1, -2, 1, 0},
                                                    {0,  4,  0, -5, 0, 1}}};
static const Transform A_TRANSPOSED = {TILE, SPAN, {{1, 1,  1, 1,  1, 0},
                                                    {0, 1, -1, 2, -2, 0},
                                                    {0, 1,  1, 4,  4, 0},
                                                    {0, 1, -1, 8, -8, 1}}};
static const Transform G = {SPAN, KERNEL, {{ 1.F / 4,   0,         0},
                                           {-1.F / 6,  -1.F / 6,  -1.F / 6},
                                           {-1.F / 6,   1.F / 6,  -1.F / 6},
                                           { 1.F / 24,  1.F / 12,  1.F / 6},
                                           { 1.F / 24, -1.F / 12,  1.F / 6},
                                           { 0,         0,         1}}};
/* clang-format on */

typedef Floats Square[SPAN][SPAN];

/* to = (t from)', over `lines` columns of `from`. With constants for t and `transposed`, zeros cost nothing.
 */
INLINE void apply_once(Square to, Square from, int lines, const Transform *t, bool transposed)
{
    const int rows = transposed ? t->cols : t->rows, cols = transposed ? t->rows : t->cols;

    for (int line = 0; line < lines; line++)
#pragma GCC unroll 6
        for (int i = 0; i < rows; i++) {
            Floats sum = {0};
            bool started = false;

#pragma GCC unroll 6
            for (int j = 0; j < cols; j++) {
                float factor = transposed ? t->at[j][i] : t->at[i][j];

                if (factor != 0 && started)
                    sum += factor * from[j][line];
                else if (factor != 0)
                    sum = factor * from[j][line];
                started |= factor != 0;
            }
            to[line][i] = sum;
        }
}

/* x = t x t', or t' x t. */
INLINE void apply(Square x, const Transform *t, bool transposed)
{
    Square half;

    apply_once(half, x, transposed ? t->rows : t->cols, t, transposed);
    apply_once(x, half, transposed ? t->cols : t->rows, t, transposed);
}

/* A matrix for each point. */
typedef struct {
    float *data;
    size_t step;
} Planes;

/* Planes lie a cache line more than whole pages apart, or all 36 would share a set of the cache. */
static Planes carve_planes(Carver *carver, size_t floats)
{
    size_t step = (floats + PAGE - 1) / PAGE * PAGE + CACHE_LINE;

    return (Planes){carve(carver, POINTS * step * sizeof(float)), step};
}

INLINE void scatter(Planes to, size_t at, Square x)
{
    for (int i = 0; i < SPAN; i++)
        for (int j = 0; j < SPAN; j++, at += to.step)
            *(Floats *)(to.data + at) = x[i][j];
}

INLINE void collect(Square x, Planes from, size_t at)
{
    for (int i = 0; i < SPAN; i++)
        for (int j = 0; j < SPAN; j++, at += from.step)
            x[i][j] = *(const Floats *)(from.data + at);
}

/* A slab is a run of slices: a scene's if there are taps along z, and else any. */
typedef struct {
    OvMatrix x, y, w;
    Panels packed; /* the weights, unless their gradient is wanted */
    bool mirrored;
    int taps_z, height, width, tiles_y, tiles_x, slice_tiles, slab_slices;
    Planes weights, inputs, outputs;
    int first_slice, slices; /* of the slab in hand */
} Job;

static void carve_job(Job *job, Carver *carver)
{
    size_t tiles = (size_t)job->slab_slices * (size_t)job->slice_tiles;

    job->weights = carve_planes(carver, (size_t)job->y.cols * (size_t)job->taps_z * (size_t)job->x.cols);
    job->inputs = carve_planes(carver, tiles * (size_t)job->x.cols);
    job->outputs = carve_planes(carver, tiles * (size_t)job->y.cols);
}

static Job job_new(OvCpu *cpu, const OvGrid *grid, const OvMatrix *y, const OvMatrix *x)
{
    Job job = {.x = *x,
               .y = *y,
               .taps_z = grid->kernel[0],
               .height = grid->in[1],
               .width = grid->in[2],
               .tiles_y = pieces(grid->in[1], TILE),
               .tiles_x = pieces(grid->in[2], TILE)};
    Carver size = {0};

    job.slice_tiles = job.tiles_y * job.tiles_x;
    job.slab_slices = job.taps_z > 1 ? grid->in[0] : MAX(SLAB_TILES / job.slice_tiles, 1);
    carve_job(&job, &size);
    carve_job(&job, &(Carver){ov_cpu_reserve(&cpu->tiles, size.used), 0});
    return job;
}

static bool next_slab(Job *job)
{
    job->first_slice += job->slices;
    job->slices = MIN(job->slab_slices, job->x.rows / (job->height * job->width) - job->first_slice);
    return job->slices > 0;
}

/* Points `cell` at the rows of a tile of the slab, grown by `margin`; NULL is outside the grid. */
INLINE void find_cells(float *cell[SPAN][SPAN], const Job *job, const OvMatrix *m, int tile, int margin)
{
    int64_t slice = job->first_slice + tile / job->slice_tiles;
    int top = tile / job->tiles_x % job->tiles_y * TILE - margin, left = tile % job->tiles_x * TILE - margin;

    for (int y = top; y < top + TILE + 2 * margin; y++)
        for (int x = left; x < left + TILE + 2 * margin; x++)
            cell[y - top][x - left] = y >= 0 && y < job->height && x >= 0 && x < job->width
                                          ? row_of(m, (slice * job->height + y) * job->width + x)
                                          : NULL;
}

/* This and the next three work on one line of tiles. */
INLINE void transform_line(const Job *job, int line, const OvMatrix *m, Planes to, bool is_input)
{
    int size = is_input ? SPAN : TILE;

    for (int tile = line * job->tiles_x; tile < (line + 1) * job->tiles_x; tile++) {
        float *cell[SPAN][SPAN];

        find_cells(cell, job, m, tile, (size - TILE) / 2);
        for (int c = 0; c < m->cols; c += LANES) {
            Square x;

            for (int i = 0; i < size; i++)
                for (int j = 0; j < size; j++) {
                    x[i][j] = (Floats){0};
                    if (cell[i][j])
                        x[i][j] = *(const Floats *)(cell[i][j] + c);
                }
            apply(x, is_input ? &B_TRANSPOSED : &A_TRANSPOSED, !is_input);
            scatter(to, (size_t)tile * (size_t)m->cols + (size_t)c, x);
        }
    }
}

static void inputs_task(const void *data, int line, void *local)
{
    const Job *job = data;

    (void)local;
    transform_line(job, line, &job->x, job->inputs, true);
}

static void output_gradients_task(const void *data, int line, void *local)
{
    const Job *job = data;

    (void)local;
    transform_line(job, line, &job->y, job->outputs, false);
}

static void outputs_task(const void *data, int line, void *local)
{
    const Job *job = data;

    (void)local;
    for (int tile = line * job->tiles_x; tile < (line + 1) * job->tiles_x; tile++) {
        float *cell[SPAN][SPAN];

        find_cells(cell, job, &job->y, tile, 0);
        for (int c = 0; c < job->y.cols; c += LANES) {
            Square y;

            collect(y, job->outputs, (size_t)tile * (size_t)job->y.cols + (size_t)c);
            apply(y, &A_TRANSPOSED, false);
            for (int i = 0; i < TILE; i++)
                for (int j = 0; j < TILE; j++)
                    if (cell[i][j])
                        put(cell[i][j] + c, (const float *)&y[i][j], LANES, job->y.add);
        }
    }
}

/* One panel at one tap along z. The result is again in panels. */
static void weights_task(const void *data, int task, void *local)
{
    const Job *job = data;
    int col = task / job->taps_z * PANEL, z = task % job->taps_z, taps = job->taps_z * KERNEL * KERNEL;
    Panels panel = panels_part(job->packed, col, PANEL);
    size_t tap_words = (size_t)job->x.cols * (size_t)panel.cols;
    size_t first = (size_t)col * (size_t)(job->taps_z * job->x.cols) + (size_t)z * tap_words;

    (void)local;
    for (size_t at = 0; at < tap_words; at += LANES) {
        Square w;

        for (int i = 0, tap = z * KERNEL * KERNEL; i < KERNEL; i++)
            for (int j = 0; j < KERNEL; j++, tap++)
                w[i][j] = *(const Floats *)(panel.words +
                                            (size_t)(job->mirrored ? taps - 1 - tap : tap) * tap_words + at);
        apply(w, &G, false);
        scatter(job->weights, first + at, w);
    }
}

/* A block of one point's outputs. The middle tap along z comes first, as it alone reaches every slice. */
static void multiply_task(const void *data, int task, void *local)
{
    const Job *job = data;
    int in = job->x.cols, out = job->y.cols, tiles = job->slices * job->slice_tiles;
    int row_blocks = pieces(tiles, BLOCK_ROWS), col_blocks = pieces(out, BLOCK_COLS);
    int row = task % row_blocks * BLOCK_ROWS, col = task / row_blocks % col_blocks * BLOCK_COLS;
    size_t point = (size_t)(task / row_blocks / col_blocks);
    Panels weights = {(Word *)(job->weights.data + point * job->weights.step), job->taps_z * in, out, FLOAT32,
                      NULL};
    Block block = {.b = panels_part(weights, col, BLOCK_COLS),
                   .a_stride = (size_t)in,
                   .a_step = 1,
                   .c_stride = (size_t)out};

    (void)local;
    for (int t = 0; t < job->taps_z; t++) {
        int z = (t + job->taps_z / 2) % job->taps_z, shift = (z - job->taps_z / 2) * job->slice_tiles;
        int first = MAX(row, -shift);

        block.rows = MIN(MIN(row + BLOCK_ROWS, tiles), tiles - shift) - first;
        block.c = job->outputs.data + point * job->outputs.step + (size_t)first * (size_t)out + col;
        for (int k = 0; block.rows > 0 && k < in; k += BLOCK_DEPTH, block.add = true) {
            block.a = (Word *)job->inputs.data + point * job->inputs.step +
                      (size_t)(first + shift) * (size_t)in + k;
            block.first = z * in + k;
            block.depth = MIN(BLOCK_DEPTH, in - k);
            cpu_multiply(&block);
        }
    }
}

/* One row of the weights' gradient. */
static void weight_gradient_task(const void *data, int row, void *local)
{
    const Job *job = data;
    int in = job->x.cols;

    (void)local;
    for (int z = 0; z < job->taps_z; z++)
        for (int c = 0; c < in; c += LANES) {
            Square w;

            collect(w, job->weights, (size_t)(row * job->taps_z + z) * (size_t)in + (size_t)c);
            apply(w, &G, true);
            for (int i = 0, tap = z * KERNEL * KERNEL; i < KERNEL; i++)
                for (int j = 0; j < KERNEL; j++, tap++)
                    put(row_of(&job->w, row) + tap * in + c, (const float *)&w[i][j], LANES, job->w.add);
        }
}

/* The choice follows one scene's shape, so that a scene's result does not depend on its batch. */
bool cpu_winograd_suits(const OvCpu *cpu, const OvConv *op)
{
    const OvGrid *grid = &op->links.grid;
    Arithmetic direct = arithmetic_of(cpu, true);
    /* Against float32's: the plain way's speed, and the time that the transforms add. */
    double speed = direct == BF16 || direct == INT16_VNNI ? 2 : 1.5, overhead = 1.25;

    if (grid->scenes == 0 || direct == FLOAT32 || MIN(op->x.cols, op->y.cols) < FEWEST_CHANNELS ||
        op->x.cols % CHANNEL_STEP != 0 || op->y.cols % CHANNEL_STEP != 0)
        return false;
    for (int axis = 0; axis < 3; axis++)
        if (grid->stride[axis] != 1 || grid->kernel[axis] != 2 * grid->pad[axis] + 1 ||
            (axis > 0 && grid->kernel[axis] != KERNEL))
            return false;

    double tiles = (double)grid->in[0] * pieces(grid->in[1], TILE) * pieces(grid->in[2], TILE);
    double cells = (double)grid->in[0] * grid->in[1] * grid->in[2];

    return POINTS * (tiles + WEIGHT_TILES) * overhead < KERNEL * KERNEL * cells / speed;
}

void cpu_winograd(OvCpu *cpu, const OvGrid *grid, const OvMatrix *y, const OvMatrix *x, Panels weights,
                  bool mirrored)
{
    Job job = job_new(cpu, grid, y, x);

    job.packed = weights;
    job.mirrored = mirrored;
    ov_cpu_run(cpu, weights_task, &job, pieces(y->cols, PANEL) * job.taps_z, 0);
    while (next_slab(&job)) {
        ov_cpu_run(cpu, inputs_task, &job, job.slices * job.tiles_y, 0);
        ov_cpu_run(cpu, multiply_task, &job,
                   POINTS * pieces(y->cols, BLOCK_COLS) * pieces(job.slices * job.slice_tiles, BLOCK_ROWS),
                   0);
        ov_cpu_run(cpu, outputs_task, &job, job.slices * job.tiles_y, 0);
    }
}

static OvMatrix plane(Planes planes, int point, int rows, int cols, bool add)
{
    return (OvMatrix){planes.data + (size_t)point * planes.step, rows, cols, cols, OV_F32, add};
}

/* At each point this is the weight gradient of a convolution along z alone. */
void cpu_winograd_weight_gradient(OvCpu *cpu, const OvConv *op)
{
    Job job = job_new(cpu, &op->links.grid, &op->y, &op->x);
    const OvGrid along_z = {1,
                            {job.slab_slices, 1, job.slice_tiles},
                            {job.slab_slices, 1, job.slice_tiles},
                            {job.taps_z, 1, 1},
                            {1, 1, 1},
                            {job.taps_z / 2, 0, 0}};
    const OvConv slab = {.y.rows = job.slab_slices * job.slice_tiles,
                         .links = {.taps = job.taps_z, .grid = along_z}};
    const int32_t *table = cpu_table_of(cpu, &slab, false);

    job.w = op->w;
    while (next_slab(&job)) {
        ov_cpu_run(cpu, inputs_task, &job, job.slices * job.tiles_y, 0);
        ov_cpu_run(cpu, output_gradients_task, &job, job.slices * job.tiles_y, 0);
        for (int point = 0, tiles = job.slices * job.slice_tiles; point < POINTS; point++) {
            OvMatrix dw = plane(job.weights, point, job.y.cols, job.taps_z * job.x.cols, job.first_slice > 0);
            OvMatrix dy = plane(job.outputs, point, tiles, job.y.cols, false);
            OvMatrix x = plane(job.inputs, point, tiles, job.x.cols, false);

            cpu_sum_outer_products(cpu, &dw, &dy, &x, table, job.taps_z, FLOAT32);
        }
    }
    ov_cpu_run(cpu, weight_gradient_task, &job, job.y.cols, 0);
}
