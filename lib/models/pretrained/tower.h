/* The stack of transformer layers that text and images both go through, and the loading of its weights. */
#pragma once

#include "models/pretrained/checkpoint.h"
#include "nn/ops.h"

typedef struct OvTower OvTower;

OvTower *ov_tower_new(const OvCheckpoint *checkpoint, const OvTowerShape *shape, OvDevice *device);
/* Copies the layers' weights to the device, unless they are there. `int8` is as for ov_frozen_new(). On a CPU
 * it may be left out: each run then copies one layer at a time, in float32, which is faster for a single run.
 */
void ov_tower_load(OvTower *tower, bool int8);
void ov_tower_free(OvTower *tower);

/* The layers around the stack, by their names in the checkpoint. The tower owns them. */
const OvFrozen *ov_tower_add_linear(OvTower *tower, const char *name, bool int8);
OvLayer ov_tower_add_norm(OvTower *tower, const char *name);
const OvParam *ov_tower_add_table(OvTower *tower, const char *name);
/* Ends those additions. */
void ov_tower_finish(OvTower *tower);

/* `count` sequences of `length` slots. Without the two tables the slots are the rows, and a row attends to
 * its whole sequence. With them attention is causal, so sequences that begin alike can share the rows of that
 * beginning. */
typedef struct {
    int count, length;
    int32_t *row_of_slot; /* (count * length); -1 past a sequence's end */
    int32_t *slot_of_row; /* (rows): the first slot that holds it */
} OvSequences;

/* x is (rows, width), and so is the result. Without `sequences`, every row attends to all. Threads with tapes
 * of their own may share a tower. */
OvTensor *ov_tower_run(const OvTower *tower, OvTape *tape, OvTensor *x, const OvSequences *sequences);

OvTensor *ov_tower_norm(const OvTower *tower, OvTape *tape, OvTensor *x, OvLayer norm);
