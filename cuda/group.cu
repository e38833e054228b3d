// All-reduce across the GPUs of several ranks, through NCCL. NCCL is loaded at run time, so neither the build
// nor a single-GPU run needs it. The few declarations here are those of NCCL 2.
#include "gpu.cuh"

#include <dlfcn.h>

struct Group {
    int (*get_unique_id)(OvGroupId *id);
    int (*init_rank)(void **communicator, int size, OvGroupId id, int rank);
    int (*all_reduce)(const void *from, void *to, size_t count, int type, int op, void *communicator,
                      cudaStream_t stream);
    const char *(*error_string)(int status);
    void *communicator;

    const char *failure(int status) const
    {
        return status == 0 ? nullptr : error_string(status);
    }
};

namespace
{

constexpr int NCCL_FLOAT32 = 7, NCCL_SUM = 0;

template <class Function> bool find(Function *&function, void *library, const char *name)
{
    function = reinterpret_cast<Function *>(dlsym(library, name));
    return function != nullptr;
}

// One communicator for each process. It is never destroyed, since that would wait for ranks that may have
// died.
Group group;

} // namespace

const char *gpu_group_open(OvDevice *, OvGroupId *id)
{
    void *nccl = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!nccl || !find(group.get_unique_id, nccl, "ncclGetUniqueId") ||
        !find(group.init_rank, nccl, "ncclCommInitRank") || !find(group.all_reduce, nccl, "ncclAllReduce") ||
        !find(group.error_string, nccl, "ncclGetErrorString"))
        return dlerror();
    return id ? group.failure(group.get_unique_id(id)) : nullptr;
}

const char *gpu_group_join(OvDevice *, const OvGroupId *id, int rank, int size)
{
    return group.failure(group.init_rank(&group.communicator, size, *id, rank));
}

void gpu_group_sum(OvDevice *device, float *values, size_t count)
{
    Gpu *gpu = gpu_of(device);
    if (gpu->failed())
        return;
    const int status =
        group.all_reduce(values, values, count, NCCL_FLOAT32, NCCL_SUM, group.communicator, gpu->stream);
    if (status != 0)
        gpu->fail(group.failure(status));
}
