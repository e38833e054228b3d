/* The table of ops that the CPU (nn/cpu) and the GPU (cuda/) both fill. Plain C without GLib, so
 * that nvcc can read it.
 *
 * Ops are queued and run in order; only `sync` waits. Every pointer handed to an op is device memory
 * (from `alloc` or `input`), but for the argument struct itself. Any number of rows is legal, zero
 * too. Sums are taken in float32 in a fixed order, so a call repeats bit for bit. One thread at a
 * time drives a device; `host_alloc` and `host_free` may be called from any.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define OV_INLINE static inline __host__ __device__
#else
/* Forced, since a loop over these vectorises only once a constant op or activation has been folded in. */
#define OV_INLINE static inline __attribute__((always_inline))
#endif

typedef enum { OV_F32, OV_BF16 } OvDtype;

typedef enum {
    OV_ACT_NONE,
    OV_ACT_RELU,
    OV_ACT_ELU,
    OV_ACT_GELU,
    OV_ACT_QUICK_GELU,
    OV_ACT_SIGMOID,
    OV_ACT_TANH_GELU
} OvAct;

/* A row-major matrix. An optional one is absent where `data` is NULL. The GPU is fastest where
 * `data` is 16-byte aligned and `cols` and `stride` are multiples of 8. */
typedef struct {
    void *data;
    int32_t rows, cols;
    int32_t stride; /* elements from one row to the next, so that a range of columns is a view */
    OvDtype dtype;
    bool add; /* as an output: add to what it holds. Honoured wherever "may add" is said. */
} OvMatrix;

OV_INLINE size_t ov_dtype_size(OvDtype dtype)
{
    return dtype == OV_F32 ? 4 : 2;
}

/* The one source of dropout's randomness: whether element `index` of stream `key` is kept. */
OV_INLINE bool ov_dropout_keeps(uint32_t key, uint32_t index, float rate)
{
    uint32_t h = (index ^ key) * 0x9e3779b1u + key;
    h = (h ^ (h >> 16)) * 0x7feb352du;
    h = (h ^ (h >> 15)) * 0x846ca68bu;
    return (h >> 8) >= (uint32_t)(rate * 16777216.0f);
}

/* y[r][c] = ov_each_value(op, x[0], x[1], x[2], ...) of nn/each.h. Types may differ, so this also
 * casts, copies and fills. An input smaller than y is broadcast: it gives its element
 * [r % x.rows][c / (y.cols / x.cols)]. An absent one gives 0. y may be one of the inputs. */
typedef struct {
    int op;     /* an OvEachOp */
    OvMatrix y; /* may add */
    OvMatrix x[3];
    float k; /* the op's constant: a factor, a dropout rate */
    /* Optional, for dropout: row r draws from stream keys[r / rows_per_key] + salt, at index
     * (r % rows_per_key) * y.cols + c. Without keys the stream is salt and the index r * y.cols + c. */
    const uint32_t *keys;
    int32_t rows_per_key;
    uint32_t salt;
} OvEach;

/* c = act(a b + bias) + residual, with a or b transposed first on request. a and b have one
 * type; c has that or float32, and the residual has c's. c may add if there is neither an
 * activation nor a residual. */
typedef struct {
    OvMatrix c, a, b;
    bool transpose_a, transpose_b;
    const float *bias; /* optional, c.cols */
    OvMatrix residual; /* optional; may be c */
    OvAct act;
    const void *packed; /* optional: from the device's `pack`, in place of b's data */
} OvProduct;

/* A convolution over full grids. Axes are z, y, x; rows run over scene, z, y, x and taps over
 * z, y, x, the last fastest. out = (in + 2 pad - kernel) / stride + 1. */
typedef struct {
    int32_t scenes;
    int32_t in[3], out[3], kernel[3], stride[3], pad[3];
} OvGrid;

/* Which input row each output row reads at each tap: a grid if `grid.scenes` > 0, else tables in
 * which -1 is none. Swapping the two tables gives the transposed convolution. */
typedef struct {
    int32_t taps;           /* at most 27 */
    const int32_t *table;   /* output rows x taps: the input row */
    const int32_t *reverse; /* input rows x taps: the output row that reads it at that tap. NULL
                             * means table[row][taps - 1 - tap], as when the sites stay the same. */
    OvGrid grid;
} OvLinks;

/* The input row that output `row` reads at `tap`, or -1. */
OV_INLINE int32_t ov_grid_input(const OvGrid *g, int32_t row, int32_t tap)
{
    int32_t found = 0, step = 1;
    for (int axis = 2; axis >= 0; axis--) {
        int32_t at = row % g->out[axis] * g->stride[axis] - g->pad[axis] + tap % g->kernel[axis];
        if (at < 0 || at >= g->in[axis])
            return -1;
        found += at * step;
        step *= g->in[axis];
        row /= g->out[axis];
        tap /= g->kernel[axis];
    }
    return found + row * step;
}

/* The output row that reads input `row` at `tap`, or -1. */
OV_INLINE int32_t ov_grid_output(const OvGrid *g, int32_t row, int32_t tap)
{
    int32_t found = 0, step = 1;
    for (int axis = 2; axis >= 0; axis--) {
        int32_t at = row % g->in[axis] + g->pad[axis] - tap % g->kernel[axis];
        if (at < 0 || at % g->stride[axis] != 0 || at / g->stride[axis] >= g->out[axis])
            return -1;
        found += at / g->stride[axis] * step;
        step *= g->out[axis];
        row /= g->in[axis];
        tap /= g->kernel[axis];
    }
    return found + row * step;
}

/* y[r] = sum over taps t of w[:, t, :] x[table[r][t]], where w is y.cols x (taps * x.cols). All three have
 * one type and no gaps between rows. The three passes take the same struct, with gradients in
 * place of values, and the one written may add:
 *   conv                   writes y
 *   conv_input_gradient    writes x (its gradient) from y (its gradient) and w
 *   conv_weight_gradient   writes w (its gradient, always float32) from x and y (its gradient) */
typedef struct {
    OvMatrix y, x, w;
    OvLinks links;
    const void *packed; /* optional, for the forward pass: from the device's `pack_conv` */
} OvConv;

/* With `offsets`, y = act(norm(x) gain + bias + residual), and each channel is normalised over each scene's
 * rows. Without, y = act(norm(x + residual) gain + bias), and each row is normalised over its channels. All
 * matrices, the gradients too, have one type and shape, and no gaps between rows. */
typedef struct {
    OvMatrix y, x;
    OvMatrix residual; /* optional */
    const float *gain, *bias;
    const int32_t *offsets; /* scenes + 1 rising row numbers, from 0 to x.rows */
    int32_t scenes;
    float epsilon;
    OvAct act; /* for a backward pass none, ReLU or ELU, whose slopes follow from y */
    /* Pairs of mean and 1 / deviation, scenes x cols or rows of them: written forward, read backward. */
    float *moments;
} OvNorm;

typedef struct {
    OvMatrix dy;
    OvMatrix dx, dresidual; /* may add; dresidual is optional */
    float *dgain, *dbias;   /* always added to */
} OvNormGradients;

/* y = dropout(softmax(q k' / sqrt(width))) v for each head of each sequence. The matrices have one
 * type and are (sequences * length) x (heads * width); a head is a range of at most 128 columns.
 * Weight (i, j) of head h in sequence s draws from stream keys[s] + salt, at index
 * (h * length + i) * length + j.
 *
 * With offsets, which are for the forward pass without dropout or log_sums, sequences differ in length: the
 * queries of sequence s are rows query_offsets[s] to before query_offsets[s + 1] of q and y, its keys are
 * likewise rows of k and v, and `length` is the most keys of any. Each has at least one. */
typedef struct {
    OvMatrix y, q, k, v;
    int32_t length, heads;
    bool causal;
    float dropout;
    const uint32_t *keys; /* needed if dropout > 0 */
    uint32_t salt;
    float *log_sums; /* sequences x heads x length, for the backward pass; else optional */
    const int32_t *query_offsets, *key_offsets; /* optional, sequences + 1 */
    int32_t sequences;
} OvAttention;

typedef struct {
    OvMatrix dy;
    OvMatrix dq, dk, dv; /* may add */
} OvAttentionGradients;

/* y[r] = x[index[r]], or zeros where that is -1. With `offsets` (y.rows + 1), y[r] is the sum of
 * x[index[i]] for i from offsets[r] to before offsets[r + 1], which is the backward pass of any
 * gather. Types may differ. */
typedef struct {
    OvMatrix y; /* may add */
    OvMatrix x;
    const int32_t *index, *offsets;
} OvGather;

/* Trilinear samples of each scene's volume, whose rows run as in OvGrid. Every scene has
 * y.rows / scenes points (x, y, z). On each axis u falls at cell u * size - 0.5, and all is zero
 * outside. y has the volume's type. */
typedef struct {
    OvMatrix y, volume;
    OvMatrix points; /* float32, y.rows x 3 */
    int32_t scenes;
    int32_t size[3]; /* z, y, x */
} OvSample;

typedef struct {
    OvMatrix dy;
    OvMatrix dvolume, dpoints; /* may add; both are optional */
} OvSampleGradients;

/* One AdamW step on the flat parameters, after clipping the gradient's length. If that length is
 * not finite nothing moves. Either way the gradients are left zero. */
typedef struct {
    float *values, *gradients, *mean, *square;
    uint16_t *shadow; /* optional: the new values as bfloat16 */
    float *average;   /* optional: average += average_rate * (value - average) */
    float *length;    /* receives the gradient's length before clipping */
    int64_t count;
    int64_t decayed; /* weight decay applies to the values before this one */
    int64_t given;   /* before this one, at most `decayed`, `square` holds the step itself, over the rate */
    float rate, beta1, beta2, epsilon, decay, clip, average_rate;
    float correction1, correction2; /* 1 - beta^step */
} OvAdamW;

/* What the GPUs of several processes find one another by. */
typedef struct {
    char bytes[128];
} OvGroupId;

typedef struct OvDevice OvDevice;

struct OvDevice {
    char name[96]; /* "cpu", or the card's */
    bool is_gpu;
    OvDtype dtype;            /* of activations. For the layer above to set: the ops go by their arguments */
    bool rounds_products;     /* a CPU's: its matrices are float32, but products round them to bfloat16 */
    bool rounds_convolutions; /* a CPU's: convolutions round them to scaled int16 */
    const char *failure;      /* the layer above's: once it is set, no more ops are queued */
    char description[128];    /* the layer above's: the name and the precision */

    void (*close)(OvDevice *device);
    /* Waits for all that is queued. Returns NULL, or the first failure since the device was opened. */
    const char *(*sync)(OvDevice *device);

    /* Slow, for parameters and an arena's blocks. 256-byte aligned; NULL if memory has run out. */
    void *(*alloc)(OvDevice *device, size_t bytes);
    void (*free)(OvDevice *device, void *memory);
    /* Pinned host memory, which moves several times faster and without holding up the caller.
     * A GPU's is the process's, and its `device` may be NULL. Any other host memory is legal too. */
    void *(*host_alloc)(OvDevice *device, size_t bytes);
    void (*host_free)(OvDevice *device, void *memory);

    /* Read-only data for this step (tables, features, the loss's gradients), copied while earlier
     * ops still run. The CPU returns `host` itself. Both sides must stay as they are until
     * `release_inputs`, which does not wait for the ops. */
    const void *(*input)(OvDevice *device, const void *host, size_t bytes);
    void (*release_inputs)(OvDevice *device);
    /* In order with the ops. `upload` is done with `host` on return; `download` fills it by `sync`. */
    void (*upload)(OvDevice *device, void *to, const void *host, size_t bytes);
    void (*download)(OvDevice *device, void *host, const void *from, size_t bytes);
    void (*zero)(OvDevice *device, void *memory, size_t bytes);

    void (*each)(OvDevice *device, const OvEach *op);
    /* The adjoint of OvEach's broadcast: each element of y, which may add, is the sum of those of x
     * that it would be spread to. One row gives a bias's gradient. Types may differ. */
    void (*sum)(OvDevice *device, const OvMatrix *y, const OvMatrix *x);
    void (*product)(OvDevice *device, const OvProduct *op);
    void (*conv)(OvDevice *device, const OvConv *op);
    void (*conv_input_gradient)(OvDevice *device, const OvConv *op);
    void (*conv_weight_gradient)(OvDevice *device, const OvConv *op);
    void (*norm)(OvDevice *device, const OvNorm *op);
    void (*norm_backward)(OvDevice *device, const OvNorm *op, const OvNormGradients *gradients);
    void (*attention)(OvDevice *device, const OvAttention *op);
    void (*attention_backward)(OvDevice *device, const OvAttention *op,
                               const OvAttentionGradients *gradients);
    void (*gather)(OvDevice *device, const OvGather *op);
    void (*sample)(OvDevice *device, const OvSample *op);
    void (*sample_backward)(OvDevice *device, const OvSample *op, const OvSampleGradients *gradients);
    void (*adamw)(OvDevice *device, const OvAdamW *op);

    /* Only on a GPU. Every process opens, one of them making the `id` (NULL in the others), and then every
     * one joins; both return NULL or why they cannot. The sum over the group is in place, and queued. */
    const char *(*group_open)(OvDevice *device, OvGroupId *id);
    const char *(*group_join)(OvDevice *device, const OvGroupId *id, int rank, int size);
    void (*group_sum)(OvDevice *device, float *values, size_t count);

    /* Optional, and safe on any thread: constant float32 weights on the host, a product's transposed b, in
     * the device's own form, which goes to `free`. With `int8` it may round them to bytes. */
    void *(*pack)(OvDevice *device, const OvMatrix *weights, bool int8);
    /* Optional: the same for a convolution over tables, from weights on the device. */
    void *(*pack_conv)(OvDevice *device, const OvConv *op);
};

/* The CUDA module is lib/ov3d-cuda.so beside the tools' bin/. Its one symbol opens GPU `index` (modulo their
 * number), or returns NULL and points `why` at a static line. `version` must be OV_DEVICE_VERSION, which
 * rises whenever this file or nn/each.h changes meaning. */
#define OV_CUDA_MODULE "ov3d-cuda.so"
#define OV_CUDA_OPEN "ov_cuda_open"
#define OV_DEVICE_VERSION 4
typedef OvDevice *OvCudaOpen(int version, int index, const char **why);
