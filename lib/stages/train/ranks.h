/* Data-parallel training: under mpirun or srun, each process is a rank that takes a share of every batch.
 * Alone, a process is rank 0 of 1 and these calls do nothing. Every rank makes the same calls in the same
 * order, from its main thread. */
#pragma once

#include "base/error.h"
#include "nn/params.h"

typedef struct {
    int index, count;
    int on_node; /* its index among the ranks on its node */
} OvRank;

/* Joins the launcher's other processes, if there are any. A rank that then waits for them for `timeout`
 * seconds says so and exits. */
OV_CHECKED gboolean ov_ranks_start(int timeout, GError **error);

/* Any thread may call this one. */
OvRank ov_rank(void);

/* In place; every rank gets the sums. */
void ov_ranks_sum(double *values, int count);

/* Waits until every rank has come here. */
void ov_ranks_meet(void);

/* Whether it is true on any rank. */
gboolean ov_ranks_any(gboolean condition);

/* Whether every rank has the same value. */
gboolean ov_ranks_agree(guint64 value);

/* Links the ranks' GPUs directly, if all can be. Otherwise gradients are summed through the hosts. */
void ov_ranks_link(OvDevice *device);

/* Follows the queued backward pass with the sum of all ranks' gradients. */
void ov_ranks_sum_gradients(OvDevice *device, OvParams *params);
