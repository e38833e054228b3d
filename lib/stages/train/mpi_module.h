/* What training needs of MPI. The module lies beside the CUDA one and is only loaded under a launcher, so the
 * tools run where there is no MPI. Plain C without GLib. A failure in any call ends the job. */
#pragma once

#include <stddef.h>

typedef struct {
    int rank, size;
    int local_rank; /* among the ranks on this node */
    /* In place; every rank gets the result. */
    void (*sum_floats)(float *values, int count);
    void (*sum_doubles)(double *values, int count);
    void (*broadcast)(void *bytes, int count); /* from rank 0 */
} OvMpi;

/* The one symbol, to be called once. From then on a process that exits with a failure ends all the others. */
#define OV_MPI_MODULE "ov3d-mpi.so"
#define OV_MPI_START "ov_mpi_start"
typedef void OvMpiStart(OvMpi *mpi);
