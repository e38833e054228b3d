#include "stages/train/mpi_module.h"

#include <mpi.h>
#include <stdlib.h>

static void sum_floats(float *values, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void sum_doubles(double *values, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void broadcast(void *bytes, int count)
{
    MPI_Bcast(bytes, count, MPI_BYTE, 0, MPI_COMM_WORLD);
}

/* Runs at exit, after the tool has printed any error. Without MPI_Abort, srun would leave the other ranks
 * waiting. */
static void leave(int status, void *unused)
{
    (void)unused;
    if (status == 0)
        MPI_Finalize();
    else
        MPI_Abort(MPI_COMM_WORLD, status);
}

OvMpiStart ov_mpi_start;

void ov_mpi_start(OvMpi *mpi)
{
    int provided;
    MPI_Comm node;

    *mpi = (OvMpi){.sum_floats = sum_floats, .sum_doubles = sum_doubles, .broadcast = broadcast};
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    on_exit(leave, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &mpi->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mpi->size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &mpi->local_rank);
    MPI_Comm_free(&node);
}
