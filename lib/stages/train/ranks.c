#include "stages/train/ranks.h"

#include "base/identity.h"
#include "base/log.h"
#include "stages/train/mpi_module.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

/* How many processes were started together: by Open MPI, by MPICH and its kin, by srun. */
static const char *const SIZE_VARIABLES[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};

/* MPI itself is one to a process. */
static struct {
    OvMpi mpi;
    gboolean gpus_linked;
    unsigned timeout;
    char *complaint; /* the line for a timeout, made ahead as a signal's handler cannot format it */
} job = {.mpi.size = 1};

static gint64 launched_processes(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SIZE_VARIABLES); i++) {
        const char *value = g_getenv(SIZE_VARIABLES[i]);

        if (value)
            return g_ascii_strtoll(value, NULL, 10);
    }
    return 1;
}

/* A launcher sees a rank exit, but not one that hangs or whose node is cut off. */
static void give_up(int number G_GNUC_UNUSED)
{
    G_GNUC_UNUSED const ssize_t written = write(STDERR_FILENO, job.complaint, strlen(job.complaint));

    _exit(1);
}

/* The module stays loaded, and is global because Open MPI's plug-ins look for its library there. */
static OvMpiStart *load_module(gint64 processes, GError **error)
{
    g_autofree char *path = ov_prefix_path("lib/" OV_MPI_MODULE);
    const gboolean built = g_file_test(path, G_FILE_TEST_EXISTS);
    void *module = built ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    OvMpiStart *start = module ? (OvMpiStart *)dlsym(module, OV_MPI_START) : NULL;

    if (!start)
        ov_fail(error, "started as one of %" G_GINT64_FORMAT " processes, but %s: %s", processes, path,
                built ? dlerror() : "this build has no MPI module; make builds it where it finds mpicc");
    return start;
}

gboolean ov_ranks_start(int timeout, GError **error)
{
    const gint64 processes = launched_processes();

    if (processes <= 1)
        return TRUE;

    OvMpiStart *start = load_module(processes, error);

    if (!start)
        return FALSE;
    job.timeout = (unsigned)timeout;
    job.complaint = g_strdup_printf("%s: no answer from the other ranks in %d s (--rank-timeout)\n",
                                    g_get_prgname(), timeout);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    start(&job.mpi);
    if (job.mpi.size != processes)
        return ov_fail(error,
                       "started as one of %" G_GINT64_FORMAT
                       " processes, but MPI sees %d; use srun --mpi=pmix, "
                       "or the mpirun of the MPI that ov3d was built with",
                       processes, job.mpi.size);
    if (job.mpi.rank > 0)
        ov_log_set_quiet(TRUE);
    return TRUE;
}

OvRank ov_rank(void)
{
    return (OvRank){job.mpi.rank, job.mpi.size, job.mpi.local_rank};
}

void ov_ranks_sum(double *values, int count)
{
    if (job.mpi.size == 1)
        return;
    alarm(job.timeout);
    job.mpi.sum_doubles(values, count);
    alarm(0);
}

gboolean ov_ranks_any(gboolean condition)
{
    double count = condition != FALSE;

    ov_ranks_sum(&count, 1);
    return count > 0;
}

void ov_ranks_meet(void)
{
    ov_ranks_any(FALSE);
}

/* The alarm stays set until the next sum. */
static void broadcast(void *bytes, int count)
{
    alarm(job.timeout);
    job.mpi.broadcast(bytes, count);
}

gboolean ov_ranks_agree(guint64 value)
{
    guint64 first = value;

    if (job.mpi.size > 1)
        broadcast(&first, sizeof first);
    return !ov_ranks_any(first != value);
}

void ov_ranks_link(OvDevice *device)
{
    OvGroupId id = {0};

    if (job.mpi.size == 1)
        return;

    /* Joining waits for all, so first each finds out whether it can. */
    const char *why = device->group_open ? device->group_open(device, job.mpi.rank == 0 ? &id : NULL) : NULL;

    if (!ov_ranks_any(why || !device->group_open)) {
        broadcast(&id, sizeof id);
        why = device->group_join(device, &id, job.mpi.rank, job.mpi.size);
        job.gpus_linked = !ov_ranks_any(why != NULL);
    }
    if (device->is_gpu && !job.gpus_linked)
        ov_note("summing gradients through the hosts, which is slower than NCCL: %s",
                why ? why : "another rank cannot use it");
}

void ov_ranks_sum_gradients(OvDevice *device, OvParams *params)
{
    float *gradients = ov_params_on_device(params, OV_GRADIENTS);
    const size_t count = ov_params_size(params);

    if (job.mpi.size == 1 || !gradients)
        return;
    if (job.gpus_linked) {
        /* This is only queued, so the alarm stays set through the wait for the GPU, until the next sum. */
        alarm(job.timeout);
        device->group_sum(device, gradients, count);
        return;
    }

    g_autofree float *copy = device->is_gpu ? g_new(float, count) : NULL;

    if (copy)
        device->download(device, copy, gradients, count * sizeof *copy);
    device->sync(device); /* a failure is kept, and reported by the step's own wait */
    alarm(job.timeout);
    job.mpi.sum_floats(copy ? copy : gradients, (int)count);
    alarm(0);
    if (copy)
        device->upload(device, gradients, copy, count * sizeof *copy);
}
