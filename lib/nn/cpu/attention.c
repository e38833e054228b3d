/* Attention, a few queries at a time against all of a head's keys, so the weights never leave the cache. */
#include "nn/cpu/kernel.h"

enum { QUERIES = 4 * KERNEL_ROWS };

typedef struct {
    const OvAttention *op;
    const OvAttentionGradients *gradients; /* NULL in the forward pass */
    int width, parts;                      /* of a head; of its queries, for when threads outnumber heads */
    Arithmetic arithmetic; /* float32 in training, so that both passes find the same weights */
} Job;

/* One head of one sequence, and its scratch memory. */
typedef struct {
    const OvAttention *op;
    int sequence, head, length, width; /* `length` counts the keys */
    int first_query, first_key, query_count;
    int long_stride; /* of scratch rows that are as long as the sequence */
    int wide_stride; /* of those as wide as the head */
    float scale;
    Panels keys_across, values;
    float *weights, *out;
    Panels keys, values_across, queries, dys; /* these and the next are the backward pass's */
    float *dweights, *dk, *dv;
    Word *rounded; /* a product's left side, in bfloat16 */
} Head;

static Panels carve_panels(const Job *job, Carver *carver, int count, int cols)
{
    int depth = words_for(count, job->arithmetic);

    return (Panels){carve(carver, panels_bytes(depth, cols)), depth, cols, job->arithmetic, NULL};
}

static float *carve_rows(Carver *carver, int rows, int stride)
{
    return carve(carver, (size_t)rows * (size_t)stride * sizeof(float));
}

static int first_row(const OvAttention *op, const int32_t *offsets, int sequence)
{
    return offsets ? offsets[sequence] : sequence * op->length;
}

/* Lays out the scratch memory for `length` keys. */
static Head head_new(const Job *job, int index, int length, Carver *carver)
{
    int width = job->width;
    Head h = {.op = job->op,
              .sequence = index / job->op->heads,
              .head = index % job->op->heads,
              .length = length,
              .width = width,
              .long_stride = round_up(length, LANES),
              .wide_stride = round_up(width, LANES),
              .scale = 1 / sqrtf((float)width)};

    h.keys_across = carve_panels(job, carver, width, length);
    h.weights = carve_rows(carver, QUERIES, h.long_stride);
    h.out = carve_rows(carver, QUERIES, h.wide_stride);
    if (!job->gradients) {
        h.values = carve_panels(job, carver, length, width);
        h.rounded = carve(carver, panels_bytes(QUERIES, MAX(length, width)));
        return h;
    }
    h.keys = carve_panels(job, carver, length, width);
    h.values_across = carve_panels(job, carver, width, length);
    h.queries = carve_panels(job, carver, QUERIES, width);
    h.dys = carve_panels(job, carver, QUERIES, width);
    h.dweights = carve_rows(carver, QUERIES, h.long_stride);
    h.dk = carve_rows(carver, length, h.wide_stride);
    h.dv = carve_rows(carver, length, h.wide_stride);
    return h;
}

static Head head_at(const Job *job, int index, void *scratch)
{
    const OvAttention *op = job->op;
    int sequence = index / op->heads, first_key = first_row(op, op->key_offsets, sequence);
    Head h =
        head_new(job, index, first_row(op, op->key_offsets, sequence + 1) - first_key, &(Carver){scratch, 0});

    h.first_key = first_key;
    h.first_query = first_row(op, op->query_offsets, sequence);
    h.query_count = first_row(op, op->query_offsets, sequence + 1) - h.first_query;
    return h;
}

/* The head's part of a row of its sequence. */
static float *part_of(const Head *h, const OvMatrix *m, int row)
{
    return row_of(m, (m == &h->op->k || m == &h->op->v ? h->first_key : h->first_query) + row) +
           h->head * h->width;
}

static float *log_sum_of(const Head *h, int query)
{
    return h->op->log_sums + ((int64_t)h->sequence * h->op->heads + h->head) * h->length + query;
}

/* c = a b, for `rows` x `cols` of a, with c's rows as long as b's. */
static void multiply(const Head *h, float *c, const float *a, int a_stride, int rows, int cols, Panels b)
{
    bool rounded = b.arithmetic != FLOAT32;

    for (int i = 0; rounded && i < rows; i++)
        cpu_to_words(h->rounded + i * b.depth, a + (int64_t)i * a_stride, cols, b.arithmetic, 1);
    cpu_multiply(&(Block){.rows = rows,
                          .c = c,
                          .c_stride = (size_t)round_up(b.cols, LANES),
                          .a = rounded ? h->rounded : (const Word *)a,
                          .a_stride = (size_t)(rounded ? b.depth : a_stride),
                          .a_step = 1,
                          .b = b,
                          .depth = b.depth});
}

/* c += a' b, for `rows` of a and b. */
static void add_transposed(const Head *h, float *c, const float *a, int rows, Panels b)
{
    cpu_multiply(&(Block){.rows = h->length,
                          .c = c,
                          .c_stride = (size_t)h->wide_stride,
                          .a = (const Word *)a,
                          .a_stride = 1,
                          .a_step = (size_t)h->long_stride,
                          .b = b,
                          .depth = rows,
                          .add = true});
}

static void hide_unseen(const Head *h, float *scores, int query)
{
    for (int j = h->op->causal ? query + 1 : h->length; j < h->long_stride; j++)
        scores[j] = -INFINITY;
}

static float largest(const float *x, int count)
{
    float most[4 * LANES];
    int j = 0;

    for (int i = 0; i < 4 * LANES; i++)
        most[i] = -INFINITY;
    for (; j + 4 * LANES <= count; j += 4 * LANES)
#pragma omp simd
        for (int i = 0; i < 4 * LANES; i++)
            most[i] = x[j + i] > most[i] ? x[j + i] : most[i];
    for (; j < count; j += LANES)
#pragma omp simd
        for (int i = 0; i < LANES; i++)
            most[i] = x[j + i] > most[i] ? x[j + i] : most[i];
    for (int half = 2 * LANES; half > 0; half /= 2)
#pragma omp simd
        for (int i = 0; i < half; i++)
            most[i] = most[i + half] > most[i] ? most[i + half] : most[i];
    return most[0];
}

static void exponentiate(const Head *h, float *scores, float shift)
{
    float scale = h->scale;

    for (int j = 0, count = h->long_stride; j < count; j++)
        scores[j] = ov_exp(scores[j] * scale - shift);
}

static void drop(const Head *h, float *weights, int query)
{
    float rate = h->op->dropout;

    if (rate == 0)
        return;

    uint32_t key = h->op->keys[h->sequence] + h->op->salt;
    uint32_t first = (uint32_t)(h->head * h->length + query) * (uint32_t)h->length;
    for (int j = 0, count = h->long_stride; j < count; j++)
        weights[j] = ov_each_value(OV_EACH_DROPOUT, weights[j], 0, 0, rate, key, first + (uint32_t)j, 0);
}

static void forward_queries(const Head *h, int first, int rows)
{
    const OvAttention *op = h->op;
    float inverse[QUERIES];

    multiply(h, h->weights, part_of(h, &op->q, first), op->q.stride, rows, h->width, h->keys_across);
    for (int i = 0; i < rows; i++) {
        float *weights = h->weights + i * h->long_stride;

        hide_unseen(h, weights, first + i);
        float shift = largest(weights, h->long_stride) * h->scale;
        exponentiate(h, weights, shift);
        float sum = sum_of(weights, NULL, h->long_stride);
        inverse[i] = 1 / sum;
        if (op->log_sums)
            *log_sum_of(h, first + i) = shift + logf(sum);
        drop(h, weights, first + i);
    }
    multiply(h, h->out, h->weights, h->long_stride, rows, h->length, h->values);
    for (int i = 0; i < rows; i++) {
        float *restrict y = part_of(h, &op->y, first + i);

        for (int c = 0, count = h->width; c < count; c++)
            y[c] = h->out[i * h->wide_stride + c] * inverse[i];
    }
}

static void forward_task(const void *data, int task, void *local)
{
    const Job *job = data;
    const OvAttention *op = job->op;
    Head h = head_at(job, task / job->parts, local);

    cpu_pack_columns(h.keys_across, 0, part_of(&h, &op->k, 0), (size_t)op->k.stride, h.width);
    cpu_pack_rows(h.values, 0, part_of(&h, &op->v, 0), (size_t)op->v.stride, NULL, h.length);
    for (int first = task % job->parts * QUERIES; first < h.query_count; first += job->parts * QUERIES)
        forward_queries(&h, first, MIN(QUERIES, h.query_count - first));
}

static void put_rows(const Head *h, const OvMatrix *to, int first, const float *from, int rows)
{
    for (int i = 0; i < rows; i++)
        put(part_of(h, to, first + i), from + i * h->wide_stride, h->width, to->add);
}

static void backward_queries(const Head *h, const OvAttentionGradients *g, int first, int rows)
{
    const OvAttention *op = h->op;

    multiply(h, h->weights, part_of(h, &op->q, first), op->q.stride, rows, h->width, h->keys_across);
    multiply(h, h->dweights, part_of(h, &g->dy, first), g->dy.stride, rows, h->width, h->values_across);
    for (int i = 0; i < rows; i++) {
        float *restrict weights = h->weights + i * h->long_stride, *restrict d =
                                                                       h->dweights + i * h->long_stride;
        float mean = sum_of(part_of(h, &g->dy, first + i), part_of(h, &op->y, first + i), h->width),
              scale = h->scale;

        hide_unseen(h, weights, first + i);
        exponentiate(h, weights, *log_sum_of(h, first + i));
        drop(h, d, first + i);
        for (int j = 0, count = h->long_stride; j < count; j++)
            d[j] = weights[j] * (d[j] - mean) * scale; /* now the gradient of q k' */
        drop(h, weights, first + i);
    }
    multiply(h, h->out, h->dweights, h->long_stride, rows, h->length, h->keys);
    put_rows(h, &g->dq, first, h->out, rows);
    cpu_pack_rows(h->queries, 0, part_of(h, &op->q, first), (size_t)op->q.stride, NULL, rows);
    cpu_pack_rows(h->dys, 0, part_of(h, &g->dy, first), (size_t)g->dy.stride, NULL, rows);
    add_transposed(h, h->dk, h->dweights, rows, h->queries);
    add_transposed(h, h->dv, h->weights, rows, h->dys);
}

static void backward_task(const void *data, int task, void *local)
{
    const Job *job = data;
    const OvAttention *op = job->op;
    Head h = head_at(job, task, local);
    size_t bytes = (size_t)h.length * (size_t)h.wide_stride * sizeof(float);

    cpu_pack_columns(h.keys_across, 0, part_of(&h, &op->k, 0), (size_t)op->k.stride, h.width);
    cpu_pack_columns(h.values_across, 0, part_of(&h, &op->v, 0), (size_t)op->v.stride, h.width);
    cpu_pack_rows(h.keys, 0, part_of(&h, &op->k, 0), (size_t)op->k.stride, NULL, h.length);
    memset(h.dk, 0, bytes);
    memset(h.dv, 0, bytes);
    for (int first = 0; first < h.length; first += QUERIES)
        backward_queries(&h, job->gradients, first, MIN(QUERIES, h.length - first));
    put_rows(&h, &job->gradients->dk, 0, h.dk, h.length);
    put_rows(&h, &job->gradients->dv, 0, h.dv, h.length);
}

static void run(OvCpu *cpu, OvCpuTask *task, const OvAttention *op, const OvAttentionGradients *gradients)
{
    int heads = (op->query_offsets ? op->sequences : op->y.rows / op->length) * op->heads;
    Job job = {op, gradients, op->y.cols / op->heads, 1, op->log_sums ? FLOAT32 : arithmetic_of(cpu, false)};
    Carver size = {0};

    if (heads > 0 && !gradients)
        job.parts = MIN(pieces(2 * cpu->threads, heads), pieces(op->length, 2 * QUERIES));
    head_new(&job, 0, op->length, &size);
    ov_cpu_run(cpu, task, &job, heads * job.parts, size.used);
}

void cpu_attention(OvDevice *device, const OvAttention *op)
{
    run((OvCpu *)device, forward_task, op, NULL);
}

void cpu_attention_backward(OvDevice *device, const OvAttention *op, const OvAttentionGradients *gradients)
{
    run((OvCpu *)device, backward_task, op, gradients);
}
