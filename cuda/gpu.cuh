// What the module's files share: the open GPU, launches, scratch memory and the ops.
#pragma once

#include "plan.h"

#include <cuda_runtime.h>

#include <vector>

struct Products;

// The neighbour table of a dense grid, built at its first use.
struct GridTable {
    OvGrid shape;
    bool reverse;
    int rows;
    int32_t *table;
};

// An asynchronous device-to-host copy. It is staged in pinned memory, and reaches `host` at the next sync.
struct Download {
    void *host;
    size_t offset, bytes;
};

struct Gpu : OvDevice {
    int index, processors;
    bool has_wgmma; // the kernels were compiled for Hopper (sm_90a)
    cudaStream_t stream, copy_stream;
    cudaEvent_t copied;
    cudaMemPool_t pool;
    std::vector<void *> inputs;

    std::vector<Download> downloads;
    char *landing; // their pinned staging buffer
    size_t landing_bytes;
    std::vector<GridTable> grids;
    Products *products;
    char trouble[160]; // the first failure; once there is one, nothing more is launched

    bool failed() const
    {
        return trouble[0] != 0;
    }
    void fail(const char *why);
    bool check(cudaError_t status);

    // Queues a kernel with that much shared memory, unless its grid is empty.
    template <class Kernel, class... Arguments>
    void launch_shared(Kernel kernel, dim3 grid, dim3 block, size_t bytes, const Arguments &...arguments)
    {
        const cudaLaunchConfig_t config = {grid, block, bytes, stream};
        if (!failed() && grid.x > 0 && grid.y > 0 && grid.z > 0)
            check(cudaLaunchKernelEx(&config, kernel, arguments...));
    }

    template <class Kernel, class... Arguments>
    void launch(Kernel kernel, dim3 grid, dim3 block, const Arguments &...arguments)
    {
        launch_shared(kernel, grid, block, 0, arguments...);
    }

    // The same, with one thread for each of `count` elements.
    template <class Kernel, class... Arguments>
    void spread(Kernel kernel, int64_t count, const Arguments &...arguments)
    {
        launch(kernel, unsigned(ov_ceil_div(count, OV_BLOCK)), OV_BLOCK, arguments...);
    }
};

inline Gpu *gpu_of(OvDevice *device)
{
    return static_cast<Gpu *>(device);
}

// Memory for the kernels queued within a scope, from a pool that the stream reuses in order.
class Scratch
{
  public:
    Scratch(Gpu *gpu, int64_t rows, int64_t cols, OvDtype dtype = OV_F32);
    ~Scratch();
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;

    float *floats() const
    {
        return static_cast<float *>(matrix.data);
    }
    OvMatrix matrix;

  private:
    Gpu *gpu;
};

template <class... Matrices> bool have_vectors(const Matrices &...matrices)
{
    return (ov_has_vectors(&matrices) && ...);
}

// The threads that a kernel needs for a matrix, moving OV_VECTOR elements each or one.
inline int64_t vector_count(const OvMatrix &m, bool vectors)
{
    return int64_t(m.rows) * m.cols / (vectors ? OV_VECTOR : 1);
}

Products *products_new(Gpu *gpu);
void products_free(Products *products);
void tensor_conv_prepare(Gpu *gpu);

void gpu_each(OvDevice *device, const OvEach *op);
void gpu_sum(OvDevice *device, const OvMatrix *y, const OvMatrix *x);
void gpu_product(OvDevice *device, const OvProduct *op);
void gpu_conv(OvDevice *device, const OvConv *op);
void gpu_conv_input_gradient(OvDevice *device, const OvConv *op);
void gpu_conv_weight_gradient(OvDevice *device, const OvConv *op);
void gpu_norm(OvDevice *device, const OvNorm *op);
void gpu_norm_backward(OvDevice *device, const OvNorm *op, const OvNormGradients *gradients);
void gpu_attention(OvDevice *device, const OvAttention *op);
void gpu_attention_backward(OvDevice *device, const OvAttention *op, const OvAttentionGradients *gradients);
void gpu_gather(OvDevice *device, const OvGather *op);
void gpu_sample(OvDevice *device, const OvSample *op);
void gpu_sample_backward(OvDevice *device, const OvSample *op, const OvSampleGradients *gradients);
void gpu_adamw(OvDevice *device, const OvAdamW *op);
const char *gpu_group_open(OvDevice *device, OvGroupId *id);
const char *gpu_group_join(OvDevice *device, const OvGroupId *id, int rank, int size);
void gpu_group_sum(OvDevice *device, float *values, size_t count);
