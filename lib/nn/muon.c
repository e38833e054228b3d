/* The Newton-Schulz iteration X <- (A I + B R + C R^2) X, with R = X X', runs on R alone. So the wide matrix
 * X is multiplied only twice: once to make R, and once by the product of all the polynomials. */
#include "nn/muon.h"

#include "nn/cpu/device.h"
#include "nn/internal.h"

static const float A = 3.4445F, B = -4.775F, C = 2.0315F;
/* Of a step's values, if its singular values are all equal. It is about AdamW's, so they share a learning
 * rate. */
static const float STEP_RMS = 0.2F;
static const float LENGTH_EPS = 1e-10F;

enum { ITERATIONS = 4 };

/* Square matrices with the most rows of any layer. The first three are multiples of the identity. */
typedef enum { EYE, EYE_A, EYE_B, GRAM, POLYNOMIAL, PRODUCT, SPARE, SQUARES } Square;
/* Single values. A gain follows for each parameter. */
typedef enum { CONSTANT_C, MOMENTUM_GAIN, TRACE, INVERSE_LENGTH, GAINS } Scalar;

/* Does one layer at a time. A GPU is one worker. A CPU's threads are one each, because these ops are too
 * small to share. Those are float32 devices: rounding R to bfloat16 gives it negative eigenvalues, which the
 * iteration would blow up. */
typedef struct {
    OvDevice *device;
    int rows;
    float *squares, *scalars, *momentum;
} Worker;

struct OvMuon {
    OvParams *params;
    Worker *workers;
    int n_workers;
};

typedef struct {
    const OvMuon *muon;
    _Atomic int *left; /* parameters that no worker has taken */
} Job;

static bool is_hidden(const OvParams *params, const OvParam *param)
{
    return param->offset < params->hidden;
}

static float *constant(OvDevice *device, const float *values, size_t count)
{
    float *memory = ov_device_zeros(device, count * sizeof *values);

    OV_RUN(device, upload, memory, values, count * sizeof *values);
    return memory;
}

OvMuon *ov_muon_new(OvParams *params, float beta)
{
    const size_t count = (size_t)ov_params_count(params);
    g_autofree float *scalars = g_new0(float, GAINS + count);
    size_t rows = 1, largest = 1;
    OvDevice *device = params->device;
    OvMuon *muon = g_new(OvMuon, 1);
    int layers = 0;

    /* Nesterov's momentum is beta^2 m + (1 - beta^2) g, and its scale does not matter. */
    scalars[MOMENTUM_GAIN] = beta * beta / (1 - beta * beta);
    scalars[CONSTANT_C] = C;
    for (size_t i = 0; i < count; i++) {
        const OvParam *param = ov_params_at(params, (int)i);

        if (!is_hidden(params, param))
            continue;
        layers++;
        rows = MAX(rows, (size_t)param->rows);
        largest = MAX(largest, (size_t)param->rows * (size_t)param->cols);
        scalars[GAINS + i] = STEP_RMS * sqrtf((float)MAX(param->rows, param->cols));
    }

    g_autofree float *squares = g_new0(float, SQUARES *rows *rows);
    const float diagonals[] = {[EYE] = 1, [EYE_A] = A, [EYE_B] = B};

    for (size_t s = 0; s < G_N_ELEMENTS(diagonals); s++)
        for (size_t i = 0; i < rows; i++)
            squares[(s * rows + i) * rows + i] = diagonals[s];
    *muon =
        (OvMuon){.params = params, .n_workers = device->is_gpu ? 1 : MIN(((OvCpu *)device)->threads, layers)};
    muon->workers = g_new(Worker, (size_t)muon->n_workers);
    for (int w = 0; w < muon->n_workers; w++)
        muon->workers[w] = (Worker){device->is_gpu ? device : ov_cpu_open(ov_cpu_best_isa(), 1, OV_FLOAT32),
                                    (int)rows, constant(device, squares, SQUARES * rows * rows),
                                    constant(device, scalars, GAINS + count),
                                    ov_device_zeros(device, largest * sizeof(float))};
    return muon;
}

void ov_muon_free(OvMuon *muon)
{
    if (!muon)
        return;

    OvDevice *device = muon->params->device;

    for (Worker *worker = muon->workers; worker < muon->workers + muon->n_workers; worker++) {
        float *const parts[] = {worker->squares, worker->scalars, worker->momentum};

        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            if (parts[i])
                device->free(device, parts[i]);
        if (worker->device != device)
            worker->device->close(worker->device);
    }
    g_free(muon->workers);
    g_free(muon);
}

static OvMatrix square(const Worker *worker, Square which, int rows)
{
    const OvMatrix all = ov_matrix(worker->squares, SQUARES * worker->rows, worker->rows, OV_F32);

    return ov_matrix_part(all, (int)which * worker->rows, 0, rows, rows);
}

static OvMatrix scalar(const Worker *worker, int which)
{
    return ov_matrix(worker->scalars + which, 1, 1, OV_F32);
}

static void scale(OvDevice *device, OvMatrix y, OvMatrix x, OvMatrix factor)
{
    device->each(device, &(OvEach){.op = OV_EACH_MUL, .y = y, .x = {x, factor}});
}

static void multiply(OvDevice *device, OvMatrix c, OvMatrix a, OvMatrix b)
{
    device->product(device, &(OvProduct){.c = c, .a = a, .b = b});
}

static void layer_step(const Worker *worker, const OvParams *params, int index)
{
    const OvParam *param = ov_params_at(params, index);
    const int rows = param->rows;
    OvDevice *device = worker->device;
    OvMatrix own[OV_PARAM_BUFFERS], product = square(worker, PRODUCT, rows),
                                    spare = square(worker, SPARE, rows);
    const OvMatrix x = ov_matrix(worker->momentum, rows, param->cols, OV_F32);
    const OvMatrix gram = square(worker, GRAM, rows), polynomial = square(worker, POLYNOMIAL, rows);
    const OvMatrix trace = scalar(worker, TRACE), inverse_length = scalar(worker, INVERSE_LENGTH);

    for (OvParamBuffer b = OV_GRADIENTS; b <= OV_SECOND_MOMENTS; b++)
        own[b] = ov_matrix(params->buffer[b] + param->offset, rows, param->cols, OV_F32);
    device->each(device,
                 &(OvEach){.op = OV_EACH_MUL_ADD,
                           .y = x,
                           .x = {own[OV_FIRST_MOMENTS], scalar(worker, MOMENTUM_GAIN), own[OV_GRADIENTS]}});
    device->product(device, &(OvProduct){.c = gram, .a = x, .b = x, .transpose_b = true});

    /* The iteration starts from x over its Frobenius norm, which is the root of the trace. */
    scale(device, spare, gram, square(worker, EYE, rows));
    device->sum(device, &trace, &spare);
    device->each(device,
                 &(OvEach){.op = OV_EACH_INVERSE_LENGTH, .y = inverse_length, .x = {trace}, .k = LENGTH_EPS});
    scale(device, gram, gram, inverse_length);
    scale(device, gram, gram, inverse_length);
    scale(device, product, square(worker, EYE, rows), inverse_length);
    for (int i = 0; i < ITERATIONS; i++) {
        const OvMatrix before = product;

        device->each(device, &(OvEach){.op = OV_EACH_MUL_ADD,
                                       .y = spare,
                                       .x = {gram, scalar(worker, CONSTANT_C), square(worker, EYE_B, rows)}});
        device->product(
            device,
            &(OvProduct){.c = polynomial, .a = spare, .b = gram, .residual = square(worker, EYE_A, rows)});
        multiply(device, spare, polynomial, before);
        product = spare;
        spare = before;
        if (i + 1 < ITERATIONS) {
            multiply(device, spare, polynomial, gram);
            multiply(device, gram, spare, polynomial);
        }
    }
    scale(device, product, product, scalar(worker, GAINS + index));
    multiply(device, own[OV_SECOND_MOMENTS], product, x);
}

/* From the last layer, since the widest come late and should not be left to the end. */
static void work(const void *data, int task, void *local)
{
    const Job *job = data;
    const OvParams *params = job->muon->params;

    (void)local;
    for (int i; (i = --*job->left) >= 0;)
        if (is_hidden(params, ov_params_at(params, i)))
            layer_step(&job->muon->workers[task], params, i);
}

void ov_muon_steps(OvMuon *muon)
{
    OvDevice *device = muon->params->device;
    _Atomic int left = ov_params_count(muon->params);
    const Job job = {muon, &left};

    if (device->failure)
        return;
    if (device->is_gpu)
        work(&job, 0, NULL);
    else
        ov_cpu_run((OvCpu *)device, work, &job, muon->n_workers, 0);
}
