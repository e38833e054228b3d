/* The Newton-Schulz iteration X <- (A I + B R + C R^2) X, with R = X X', runs on R alone. So the wide matrix
 * X is multiplied only twice: once to make R, and once by the product of all the polynomials. */
#include "nn/muon.h"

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

struct OvMuon {
    OvParams *params;
    int rows;
    float *squares, *scalars, *momentum;
};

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
    OvMuon *muon = g_new(OvMuon, 1);

    /* Nesterov's momentum is beta^2 m + (1 - beta^2) g, and its scale does not matter. */
    scalars[MOMENTUM_GAIN] = beta * beta / (1 - beta * beta);
    scalars[CONSTANT_C] = C;
    for (size_t i = 0; i < count; i++) {
        const OvParam *param = ov_params_at(params, (int)i);

        if (!is_hidden(params, param))
            continue;
        rows = MAX(rows, (size_t)param->rows);
        largest = MAX(largest, (size_t)param->rows * (size_t)param->cols);
        scalars[GAINS + i] = STEP_RMS * sqrtf((float)MAX(param->rows, param->cols));
    }

    g_autofree float *squares = g_new0(float, SQUARES *rows *rows);
    const float diagonals[] = {[EYE] = 1, [EYE_A] = A, [EYE_B] = B};

    for (size_t s = 0; s < G_N_ELEMENTS(diagonals); s++)
        for (size_t i = 0; i < rows; i++)
            squares[(s * rows + i) * rows + i] = diagonals[s];
    *muon = (OvMuon){.params = params, .rows = (int)rows};
    muon->squares = constant(params->device, squares, SQUARES * rows * rows);
    muon->scalars = constant(params->device, scalars, GAINS + count);
    muon->momentum = ov_device_zeros(params->device, largest * sizeof(float));
    return muon;
}

void ov_muon_free(OvMuon *muon)
{
    if (!muon)
        return;

    OvDevice *device = muon->params->device;
    float *const parts[] = {muon->squares, muon->scalars, muon->momentum};

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            device->free(device, parts[i]);
    g_free(muon);
}

static OvMatrix square(const OvMuon *muon, Square which, int rows)
{
    const OvMatrix all = ov_matrix(muon->squares, SQUARES * muon->rows, muon->rows, OV_F32);

    return ov_matrix_part(all, (int)which * muon->rows, 0, rows, rows);
}

static OvMatrix scalar(const OvMuon *muon, int which)
{
    return ov_matrix(muon->scalars + which, 1, 1, OV_F32);
}

static void scale(OvDevice *device, OvMatrix y, OvMatrix x, OvMatrix factor)
{
    device->each(device, &(OvEach){.op = OV_EACH_MUL, .y = y, .x = {x, factor}});
}

static void multiply(OvDevice *device, OvMatrix c, OvMatrix a, OvMatrix b)
{
    device->product(device, &(OvProduct){.c = c, .a = a, .b = b});
}

static void layer_step(const OvMuon *muon, int index)
{
    const OvParams *params = muon->params;
    const OvParam *param = ov_params_at(params, index);
    const int rows = param->rows;
    OvDevice *device = params->device;
    OvMatrix own[OV_PARAM_BUFFERS], product = square(muon, PRODUCT, rows), spare = square(muon, SPARE, rows);
    const OvMatrix x = ov_matrix(muon->momentum, rows, param->cols, OV_F32);
    const OvMatrix gram = square(muon, GRAM, rows), polynomial = square(muon, POLYNOMIAL, rows);
    const OvMatrix trace = scalar(muon, TRACE), inverse_length = scalar(muon, INVERSE_LENGTH);

    for (OvParamBuffer b = OV_GRADIENTS; b <= OV_SECOND_MOMENTS; b++)
        own[b] = ov_matrix(params->buffer[b] + param->offset, rows, param->cols, OV_F32);
    device->each(device,
                 &(OvEach){.op = OV_EACH_MUL_ADD,
                           .y = x,
                           .x = {own[OV_FIRST_MOMENTS], scalar(muon, MOMENTUM_GAIN), own[OV_GRADIENTS]}});
    device->product(device, &(OvProduct){.c = gram, .a = x, .b = x, .transpose_b = true});

    /* The iteration starts from x over its Frobenius norm, which is the root of the trace. */
    scale(device, spare, gram, square(muon, EYE, rows));
    device->sum(device, &trace, &spare);
    device->each(device,
                 &(OvEach){.op = OV_EACH_INVERSE_LENGTH, .y = inverse_length, .x = {trace}, .k = LENGTH_EPS});
    scale(device, gram, gram, inverse_length);
    scale(device, gram, gram, inverse_length);
    scale(device, product, square(muon, EYE, rows), inverse_length);
    for (int i = 0; i < ITERATIONS; i++) {
        const OvMatrix before = product;

        device->each(device, &(OvEach){.op = OV_EACH_MUL_ADD,
                                       .y = spare,
                                       .x = {gram, scalar(muon, CONSTANT_C), square(muon, EYE_B, rows)}});
        device->product(
            device,
            &(OvProduct){.c = polynomial, .a = spare, .b = gram, .residual = square(muon, EYE_A, rows)});
        multiply(device, spare, polynomial, before);
        product = spare;
        spare = before;
        if (i + 1 < ITERATIONS) {
            multiply(device, spare, polynomial, gram);
            multiply(device, gram, spare, polynomial);
        }
    }
    scale(device, product, product, scalar(muon, GAINS + index));
    multiply(device, own[OV_SECOND_MOMENTS], product, x);
}

void ov_muon_steps(OvMuon *muon)
{
    OvDevice *device = muon->params->device;
    const bool rounds = device->rounds_products;

    /* Rounding R to bfloat16 gives it negative eigenvalues, which the iteration would blow up. */
    device->rounds_products = false;
    for (int i = 0; i < ov_params_count(muon->params) && !device->failure; i++)
        if (is_hidden(muon->params, ov_params_at(muon->params, i)))
            layer_step(muon, i);
    device->rounds_products = rounds;
}
