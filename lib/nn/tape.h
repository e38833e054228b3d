/* Tensors, and the tape that owns them and records their ops. A training step is
 *
 *     ov_tape_reset(tape);  ops (nn/ops.h);  ov_download() the heads;  ov_tape_sync();
 *     losses on the host;   ov_seed_gradient() for each head;  ov_backward(tape);  ov_optimiser_step();
 *
 * Work is queued, so host memory handed to a call here must stay as it is until the next ov_tape_sync()
 * unless the call says that it copies. A device's fault, such as running out of memory, also shows there. One
 * thread uses a tape at a time. */
#pragma once

#include "nn/device.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct OvTape OvTape;

/* A row-major matrix on the tape's device, valid until the tape is reset. Ops never change their inputs. */
typedef struct OvTensor OvTensor;

typedef enum {
    OV_TRAINING, /* ops are recorded, and dropout is on */
    OV_INFERENCE /* neither, and ov_tape_keep() frees memory for reuse */
} OvTapeMode;

OvTape *ov_tape_new(OvDevice *device, OvTapeMode mode);
void ov_tape_free(OvTape *tape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTape, ov_tape_free)

/* Forgets every tensor. The memory stays, for the next step. */
void ov_tape_reset(OvTape *tape);

/* Waits for all queued work. */
G_GNUC_WARN_UNUSED_RESULT bool ov_tape_sync(OvTape *tape, GError **error);

/* Gives dropout one key for each scene of this step's batch, made from the seed, the step and the scene.
 * Copied. Without keys, dropout is off. */
void ov_tape_set_keys(OvTape *tape, const uint64_t *keys, int scenes);

/* In inference, ov_tape_keep() frees every tensor made since the mark, but for `keep` (NULL-terminated). In
 * training it does nothing. A model wraps each block in the pair; pairs nest, and a mark can be used again:
 *     mark = ov_tape_mark(tape);  for each layer { x = layer(x);  ov_tape_keep(tape, mark, x, NULL); } */
size_t ov_tape_mark(const OvTape *tape);
void ov_tape_keep(OvTape *tape, size_t mark, ...) G_GNUC_NULL_TERMINATED;

/* The most device memory that the tape has held, in bytes. */
size_t ov_tape_peak_bytes(const OvTape *tape);

int ov_rows(const OvTensor *x);
int ov_cols(const OvTensor *x);

/* A constant, copied from the host, in the device's type for activations. */
OvTensor *ov_input(OvTape *tape, const float *values, int rows, int cols);

/* The same without the copy on the host, for large inputs from ov_staging_new(). */
OvTensor *ov_input_staged(OvTape *tape, const float *values, int rows, int cols);

/* As ov_input(), but float32 on any device: for positions. */
OvTensor *ov_input_f32(OvTape *tape, const float *values, int rows, int cols);

/* Queues a copy of x to `values` (rows x cols), which is filled by the time ov_tape_sync() returns. */
void ov_download(OvTape *tape, const OvTensor *x, float *values);

/* Adds `gradient` (rows x cols, copied) to the loss's gradient with respect to x. */
void ov_seed_gradient(OvTape *tape, OvTensor *x, const float *gradient);

/* Runs the record backwards and adds to the parameters' gradients. It frees tensors as it goes, so only
 * ov_tape_reset() may follow. */
void ov_backward(OvTape *tape);
