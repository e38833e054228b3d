/* What the files of lib/nn share, and models do not see. */
#pragma once

#include "nn/arena.h"
#include "nn/each.h"
#include "nn/ops.h"

/* Queues an entry of the device's table. After a failure, whose pointers may be NULL, nothing runs. So the
 * arguments must not allocate: that would fail after the check. */
#define OV_RUN(device, entry, ...)                                                                           \
    do {                                                                                                     \
        if (!(device)->failure)                                                                              \
            (device)->entry((device), __VA_ARGS__);                                                          \
    } while (0)

/* Memory that outlives a step, zeroed. Running out is a failure of the device's, which shows at its next
 * sync. */
void *ov_device_zeros(OvDevice *device, size_t bytes);
void ov_device_out_of_memory(OvDevice *device);
G_GNUC_WARN_UNUSED_RESULT bool ov_device_sync(OvDevice *device, GError **error);

struct OvParams {
    GPtrArray *list;
    GHashTable *by_name;
    size_t size,
        matrices;  /* in floats: of a flat buffer, and of its first part, which holds all but the vectors */
    size_t hidden; /* and of the first part of that, which holds the hidden layers */
    OvDevice *device;
    float *buffer[OV_PARAM_BUFFERS];
    uint16_t *shadow; /* the values as bfloat16, if the device's activations are */
};

/* To be called whenever the values change. */
void ov_params_forget_packed(OvParams *params);

struct OvNeighbours {
    int32_t in_rows, out_rows;
    int64_t pairs;
    OvLinks links; /* on the host */
};

/* A piece of the tape's arena. */
typedef struct {
    void *data;
    size_t bytes;
} OvBlock;

/* Turns y's gradient, which it may spoil or hand on, into those of y's inputs. */
typedef void OvBackward(OvTape *tape, OvTensor *y);

/* A tensor is also the record of the op that made it. */
struct OvTensor {
    OvMatrix value;
    OvMatrix gradient; /* without data until something flows into it */
    OvBlock value_block, gradient_block, saved_block;
    OvTensor *viewed; /* whose memory the value lies in, if not its own */
    bool needs_gradient, kept;
    OvBackward *backward;
    OvTensor *in[4];
    union {
        OvEach each;
        OvProduct product;
        OvConv conv;
        OvNorm norm;
        OvAttention attention;
        OvSample sample;
        const int32_t *index; /* a gather's, on the host */
        int first_column;
    } op;
};

struct OvTape {
    OvDevice *device;
    OvTapeMode mode;
    OvArena *arena, *staging;
    GPtrArray *tensors; /* the first `count` are this step's */
    size_t count;
    GHashTable *sent;       /* the device's copies of this step's tables, by their address on the host */
    const int32_t *offsets; /* the latest scene norm's, on the host */
    int offset_scenes;
    const uint32_t *keys; /* dropout's, on the host */
    int scenes;           /* how many keys there are */
    uint32_t draws;       /* how many ops have used them */
    bool guarded; /* for checks: memory starts as NaNs, and ends in bytes that must stay as they are */
    GPtrArray *seen_guards; /* what those held when the memory was freed */
};

static inline OvMatrix ov_matrix(const void *data, int rows, int cols, OvDtype dtype)
{
    return (OvMatrix){.data = (void *)data, .rows = rows, .cols = cols, .stride = cols, .dtype = dtype};
}

static inline size_t ov_matrix_bytes(OvMatrix m)
{
    return (size_t)m.rows * (size_t)m.cols * ov_dtype_size(m.dtype);
}

/* The view of `rows` x `cols` that starts at [row][col]. */
static inline OvMatrix ov_matrix_part(OvMatrix m, int row, int col, int rows, int cols)
{
    if (m.data)
        m.data = (char *)m.data + ((size_t)row * (size_t)m.stride + (size_t)col) * ov_dtype_size(m.dtype);
    m.rows = rows;
    m.cols = cols;
    return m;
}

OvBlock ov_tape_take(OvTape *tape, size_t bytes);
void ov_tape_give_back(OvTape *tape, OvBlock *block);

/* A matrix for the length of one op, in `block`. */
OvMatrix ov_tape_scratch(OvTape *tape, OvBlock *block, int rows, int cols, OvDtype dtype);

/* Host memory that lasts until the reset, to fill and then send. */
void *ov_tape_stage(OvTape *tape, size_t bytes);
/* The device's copy of host memory that stays as it is until the reset. Each address is sent once. */
const void *ov_tape_send(OvTape *tape, const void *host, size_t bytes);
const void *ov_tape_send_copy(OvTape *tape, const void *host, size_t bytes);

void ov_tape_copy(OvTape *tape, OvMatrix to, OvMatrix from);

/* A tensor over memory that is there already, and one with new memory. */
OvTensor *ov_tensor_over(OvTape *tape, OvMatrix value);
OvTensor *ov_tensor_new(OvTape *tape, int rows, int cols, OvDtype dtype);

/* Notes that y came from `inputs`, any of which may be NULL; returns y. */
OvTensor *ov_record(OvTensor *y, OvBackward *backward, OvTensor *const inputs[4]);
#define OV_INPUTS(...) ((OvTensor *const[4]){__VA_ARGS__})

static inline bool ov_needs_gradient(const OvTensor *x)
{
    return x && x->needs_gradient;
}

/* Where an op must now write its share of x's gradient: the first overwrites, the rest add. No data if x
 * needs none. */
OvMatrix ov_gradient_target(OvTape *tape, OvTensor *x);

/* Adds y's gradient, which has as many elements, to x's. It is y's last use of it: the memory may just move.
 */
void ov_pass_gradient(OvTape *tape, OvTensor *x, OvTensor *y);

/* x without gaps between its rows, in that type: x itself if it can be. NULL for NULL. */
OvTensor *ov_compact(OvTape *tape, OvTensor *x, OvDtype dtype);

/* A parameter as an operand of a product. */
OvTensor *ov_weight(OvTape *tape, const OvParam *param);

/* Whether dropout is on, and a fresh salt for its keys. */
bool ov_tape_drops(const OvTape *tape, float probability);
uint32_t ov_tape_salt(OvTape *tape);
