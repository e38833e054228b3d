#include "stages/check/check.h"

#include "base/random.h"
#include "nn/each.h"

#include <stdio.h>

enum {
    SCENES = 8, /* a batch of uni3detr's */
    SIDE = 40,
    LAYERS = 15,
    CELLS = SCENES * LAYERS * SIDE * SIDE,
    SQUARE = 8192,
    BUFFER_VALUES = SQUARE * SQUARE, /* enough for any operand here */
    NOISE_VALUES = 1000003,
    TIMED_MICROSECONDS = 40000
};

/* Operands and results lie in these. The operands stay random, since zeros multiply faster. */
typedef enum { LEFT, RIGHT, RESULT, FLOATS, BUFFERS } Buffer;

typedef struct {
    OvDevice *device;
    void *buffers[BUFFERS];
    int32_t *offsets;    /* of the scenes' cells */
    double flops, bytes; /* the device's measured limits, per second */
} Bench;

typedef void Work(OvDevice *device, const void *op);

static OvMatrix matrix(const Bench *b, Buffer buffer, int rows, int cols)
{
    return (OvMatrix){
        b->buffers[buffer], rows, cols, cols, buffer == FLOATS ? OV_F32 : b->device->dtype, false};
}

/* Doubles the calls until they take long enough, which also warms the device up. */
static double seconds_each(const Bench *b, Work *work, const void *op)
{
    work(b->device, op);
    for (int calls = 1; !b->device->sync(b->device); calls *= 2) {
        const gint64 start = g_get_monotonic_time();

        for (int i = 0; i < calls; i++)
            work(b->device, op);
        b->device->sync(b->device);

        const gint64 spent = g_get_monotonic_time() - start;
        if (spent >= TIMED_MICROSECONDS)
            return (double)spent / G_USEC_PER_SEC / calls;
    }
    return NAN;
}

/* clang-format off */
static void run_each(OvDevice *d, const void *op) { d->each(d, op); }
static void run_product(OvDevice *d, const void *op) { d->product(d, op); }
static void run_conv(OvDevice *d, const void *op) { d->conv(d, op); }
static void run_input_gradient(OvDevice *d, const void *op) { d->conv_input_gradient(d, op); }
static void run_weight_gradient(OvDevice *d, const void *op) { d->conv_weight_gradient(d, op); }
static void run_attention(OvDevice *d, const void *op) { d->attention(d, op); }
static void run_norm(OvDevice *d, const void *op) { d->norm(d, op); }
/* clang-format on */

typedef struct {
    OvNorm op;
    OvNormGradients gradients;
} NormBackward;

static void run_norm_backward(OvDevice *device, const void *op)
{
    const NormBackward *pass = op;

    device->norm_backward(device, &pass->op, &pass->gradients);
}

static void print_flops(const Bench *b, const char *name, const char *pass, double flops, double seconds)
{
    printf("%-32s %-16s %8.3f ms %7.1f TFLOP/s %4.0f%%\n", name, pass, seconds * 1e3, flops / seconds / 1e12,
           100 * flops / seconds / b->flops);
}

static void print_bytes(const Bench *b, const char *name, const char *pass, double bytes, double seconds)
{
    printf("%-32s %-16s %8.3f ms %7.2f TB/s    %4.0f%%\n", name, pass, seconds * 1e3, bytes / seconds / 1e12,
           100 * bytes / seconds / b->bytes);
}

static void time_limits(Bench *b)
{
    const OvMatrix result = matrix(b, RESULT, SQUARE, SQUARE), left = matrix(b, LEFT, SQUARE, SQUARE);
    const double flops = 2.0 * SQUARE * SQUARE * SQUARE;
    const double bytes = 2.0 * BUFFER_VALUES * (double)ov_dtype_size(left.dtype);
    const OvProduct product = {result, left, matrix(b, RIGHT, SQUARE, SQUARE), .transpose_b = true};

    b->flops = flops / seconds_each(b, run_product, &product);
    b->bytes = bytes / seconds_each(b, run_each, &(OvEach){.op = OV_EACH_COPY, .y = result, .x = {left}});
    print_flops(b, "product, 8192 cubed", "the limit", flops, flops / b->flops);
    print_bytes(b, "copy", "the limit", bytes, bytes / b->bytes);
}

/* As is usual, the FLOPs include the multiplications by zero padding. */
static void time_grid_conv(const Bench *b, int height, int side, int channels)
{
    const int rows = SCENES * LAYERS * side * side, taps = height * 3 * 3;
    const OvGrid grid = {SCENES,    {LAYERS, side, side}, {LAYERS, side, side}, {height, 3, 3},
                         {1, 1, 1}, {height / 2, 1, 1}};
    const OvLinks links = {.taps = taps, .grid = grid};
    const OvMatrix left = matrix(b, LEFT, rows, channels), right = matrix(b, RIGHT, rows, channels);
    const OvMatrix result = matrix(b, RESULT, rows, channels),
                   w = matrix(b, RIGHT, channels, taps * channels);
    const OvMatrix dw = matrix(b, FLOATS, w.rows, w.cols);
    const double flops = 2.0 * rows * w.rows * w.cols;
    g_autofree char *name =
        g_strdup_printf("conv %dx3x3, %d, %dx%dx%d", height, channels, LAYERS, side, side);

    print_flops(b, name, "forward", flops,
                seconds_each(b, run_conv, &(OvConv){result, left, w, links, NULL}));
    print_flops(b, name, "input gradient", flops,
                seconds_each(b, run_input_gradient, &(OvConv){left, result, w, links, NULL}));
    print_flops(b, name, "weight gradient", flops,
                seconds_each(b, run_weight_gradient, &(OvConv){left, right, dw, links, NULL}));
}

static void time_scene_norm(const Bench *b, int channels)
{
    const OvMatrix x = matrix(b, LEFT, CELLS, channels), y = matrix(b, RESULT, CELLS, channels);
    const double bytes = (double)CELLS * channels * (double)ov_dtype_size(x.dtype);
    float *gain = b->buffers[FLOATS], *bias = gain + channels, *dgain = bias + channels,
          *dbias = dgain + channels;
    const NormBackward pass = {
        {y, x, .gain = gain, .bias = bias, .offsets = b->offsets, .scenes = SCENES, .epsilon = 1,
         .act = OV_ACT_RELU, .moments = dbias + channels},
        {.dy = matrix(b, RIGHT, CELLS, channels), .dx = y, .dgain = dgain, .dbias = dbias}};

    /* Both passes read their operands twice, for the sums and for the result. */
    print_bytes(b, "scene norm and ReLU", "forward", 3 * bytes, seconds_each(b, run_norm, &pass.op));
    print_bytes(b, "scene norm and ReLU", "backward", 5 * bytes, seconds_each(b, run_norm_backward, &pass));
}

static void time_attention(const Bench *b, int length, int heads, int width)
{
    const int rows = SCENES * length, cols = heads * width;
    const OvMatrix keys = matrix(b, RIGHT, rows, cols);
    const OvAttention op = {matrix(b, RESULT, rows, cols),
                            matrix(b, LEFT, rows, cols),
                            keys,
                            keys,
                            .length = length,
                            .heads = heads};
    g_autofree char *name = g_strdup_printf("attention, %d rows, %d x %d", length, heads, width);

    print_flops(b, name, "forward", 4.0 * rows * length * cols, seconds_each(b, run_attention, &op));
}

static void fill_operands(const Bench *b)
{
    OvDevice *device = b->device;
    OvRandom random = ov_random(0, "operands", 0);
    g_autofree float *noise = g_new(float, NOISE_VALUES);
    int32_t offsets[SCENES + 1];

    for (int i = 0; i < NOISE_VALUES; i++)
        noise[i] = ov_random_normal(&random);
    for (int s = 0; s <= SCENES; s++)
        offsets[s] = s * (CELLS / SCENES);
    device->upload(device, b->offsets, offsets, sizeof offsets);
    device->upload(device, b->buffers[FLOATS], noise, NOISE_VALUES * sizeof *noise);
    for (Buffer to = LEFT; to <= RIGHT; to++)
        device->each(device, &(OvEach){.op = OV_EACH_COPY,
                                       .y = matrix(b, to, BUFFER_VALUES, 1),
                                       .x = {matrix(b, FLOATS, NOISE_VALUES - (int)to, 1)}});
}

static void time_all(Bench *b)
{
    fill_operands(b);
    time_limits(b);
    time_grid_conv(b, 3, SIDE, 256);
    time_grid_conv(b, 1, SIDE, 128);
    time_grid_conv(b, 1, SIDE / 2, 256);
    time_grid_conv(b, 1, SIDE / 4, 512);
    time_grid_conv(b, 3, SIDE, 32);
    time_grid_conv(b, 3, SIDE / 4, 64);
    time_scene_norm(b, 256);
    time_attention(b, 577, 12, 64);
    time_attention(b, 3601, 12, 64);
}

gboolean ov_time_ops(OvDevice *device, GError **error)
{
    Bench b = {.device = device, .offsets = device->alloc(device, (SCENES + 1) * sizeof(int32_t))};
    gboolean fits = b.offsets != NULL;

    for (Buffer i = LEFT; i < BUFFERS; i++) {
        b.buffers[i] = device->alloc(device, BUFFER_VALUES * sizeof(float));
        fits = fits && b.buffers[i];
    }
    if (fits)
        time_all(&b);

    const char *failure = fits ? device->sync(device) : "out of memory";
    for (Buffer i = LEFT; i < BUFFERS; i++)
        device->free(device, b.buffers[i]);
    device->free(device, b.offsets);
    return !failure || ov_fail(error, "%s: %s", device->name, failure);
}
