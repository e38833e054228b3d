// Opening a GPU, its memory and its streams.
#include "gpu.cuh"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <sys/mman.h>

void Gpu::fail(const char *why)
{
    if (!failed())
        snprintf(trouble, sizeof trouble, "%s", why);
}

bool Gpu::check(cudaError_t status)
{
    if (status != cudaSuccess)
        fail(cudaGetErrorString(status));
    return status == cudaSuccess;
}

Scratch::Scratch(Gpu *gpu, int64_t rows, int64_t cols, OvDtype dtype)
    : matrix{nullptr, int32_t(rows), int32_t(cols), int32_t(cols), dtype, false}, gpu(gpu)
{
    if (rows * cols > 0)
        gpu->check(cudaMallocFromPoolAsync(&matrix.data, rows * cols * ov_dtype_size(dtype), gpu->pool,
                                           gpu->stream));
}

Scratch::~Scratch()
{
    if (matrix.data)
        gpu->check(cudaFreeAsync(matrix.data, gpu->stream));
}

namespace
{

constexpr size_t MOST_LANDING_BYTES = size_t(32) << 20;

const char *sync(OvDevice *device)
{
    Gpu *gpu = gpu_of(device);
    gpu->check(cudaStreamSynchronize(gpu->stream));
    for (const Download &arrived : gpu->downloads)
        memcpy(arrived.host, gpu->landing + arrived.offset, arrived.bytes);
    gpu->downloads.clear();
    return gpu->failed() ? gpu->trouble : nullptr;
}

// The caller reports a failed allocation. CUDA's last error is cleared, or the next launch would report it.
void *memory_or_null(cudaError_t status, void *memory)
{
    if (status == cudaSuccess)
        return memory;
    cudaGetLastError();
    return nullptr;
}

// Sets the device, since the caller may not be the thread that opened the GPU.
void *alloc(OvDevice *device, size_t bytes)
{
    void *memory = nullptr;
    cudaSetDevice(gpu_of(device)->index);
    const cudaError_t status = cudaMalloc(&memory, bytes ? bytes : 1);
    return memory_or_null(status, memory);
}

void release(OvDevice *, void *memory)
{
    cudaFree(memory);
}

// Pinning takes milliseconds, so blocks are kept for reuse while the process lasts.
struct PinnedBlock {
    void *memory;
    size_t bytes;
    bool taken;
};
std::vector<PinnedBlock> pinned;
std::mutex pinned_lock;
std::atomic<int> pinning_gpu; // the GPU last opened; loader threads must not create a context on another

constexpr size_t HUGE_PAGE = size_t(2) << 20;

// Unlike cudaMallocHost, this uses huge pages, and faults them in before it takes the driver's lock.
char *pin_pages(size_t bytes)
{
    void *memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!memory)
        return nullptr;
    madvise(memory, bytes, MADV_HUGEPAGE);
    memset(memory, 0, bytes);
    cudaSetDevice(pinning_gpu);
    if (!memory_or_null(cudaHostRegister(memory, bytes, cudaHostRegisterPortable), memory)) {
        free(memory);
        return nullptr;
    }
    return static_cast<char *>(memory);
}

void *take_pinned(size_t bytes)
{
    const std::lock_guard lock(pinned_lock);
    for (PinnedBlock &block : pinned)
        if (!block.taken && block.bytes == bytes) {
            block.taken = true;
            return block.memory;
        }
    return nullptr;
}

// Sizes are rounded up to powers of two, so that later batches can reuse the blocks. Small blocks are cut
// from one huge page.
void *host_alloc(OvDevice *, size_t wanted)
{
    size_t bytes = size_t(64) << 10;
    while (bytes < wanted)
        bytes *= 2;
    if (void *memory = take_pinned(bytes))
        return memory;
    const size_t all = std::max(bytes, HUGE_PAGE);
    char *pages = pin_pages(all);
    const std::lock_guard lock(pinned_lock);
    for (size_t offset = 0; pages && offset < all; offset += bytes)
        pinned.push_back({pages + offset, bytes, offset == 0});
    return pages;
}

void host_free(OvDevice *, void *memory)
{
    const std::lock_guard lock(pinned_lock);
    for (PinnedBlock &block : pinned)
        block.taken = block.taken && block.memory != memory;
}

const void *input(OvDevice *device, const void *host, size_t bytes)
{
    Gpu *gpu = gpu_of(device);
    void *memory = nullptr;
    if (!gpu->check(cudaMallocFromPoolAsync(&memory, bytes ? bytes : 1, gpu->pool, gpu->copy_stream)))
        return nullptr;
    gpu->inputs.push_back(memory);
    gpu->check(cudaMemcpyAsync(memory, host, bytes, cudaMemcpyHostToDevice, gpu->copy_stream));
    gpu->check(cudaEventRecord(gpu->copied, gpu->copy_stream));
    gpu->check(cudaStreamWaitEvent(gpu->stream, gpu->copied));
    return memory;
}

void release_inputs(OvDevice *device)
{
    Gpu *gpu = gpu_of(device);
    gpu->check(cudaStreamSynchronize(gpu->copy_stream));
    for (void *memory : gpu->inputs)
        gpu->check(cudaFreeAsync(memory, gpu->stream));
    gpu->inputs.clear();
}

void upload(OvDevice *device, void *to, const void *host, size_t bytes)
{
    Gpu *gpu = gpu_of(device);
    cudaPointerAttributes attributes = {};
    if (bytes == 0 || !gpu->check(cudaPointerGetAttributes(&attributes, host)))
        return;
    gpu->check(cudaMemcpyAsync(to, host, bytes, cudaMemcpyHostToDevice, gpu->stream));
    if (attributes.type == cudaMemoryTypeHost) // only pinned memory is still being read
        sync(device);
}

void download(OvDevice *device, void *host, const void *from, size_t bytes)
{
    Gpu *gpu = gpu_of(device);
    const size_t offset =
        gpu->downloads.empty() ? 0 : gpu->downloads.back().offset + gpu->downloads.back().bytes;
    if (bytes == 0 || gpu->failed())
        return;
    if (offset + bytes > MOST_LANDING_BYTES) { // too large to stage, as a checkpoint is: copy synchronously
        gpu->check(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, gpu->stream));
    } else if (offset + bytes > gpu->landing_bytes) {
        sync(device);
        host_free(device, gpu->landing);
        gpu->landing_bytes = 2 * (offset + bytes);
        gpu->landing = static_cast<char *>(host_alloc(device, gpu->landing_bytes));
        gpu->check(gpu->landing ? cudaSuccess : cudaErrorMemoryAllocation);
        download(device, host, from, bytes);
    } else if (gpu->check(cudaMemcpyAsync(gpu->landing + offset, from, bytes, cudaMemcpyDeviceToHost,
                                          gpu->stream))) {
        gpu->downloads.push_back({host, offset, bytes});
    }
}

void zero(OvDevice *device, void *memory, size_t bytes)
{
    Gpu *gpu = gpu_of(device);
    gpu->check(cudaMemsetAsync(memory, 0, bytes, gpu->stream));
}

void close(OvDevice *device)
{
    Gpu *gpu = gpu_of(device);
    release_inputs(device);
    sync(device);
    for (const GridTable &grid : gpu->grids)
        cudaFree(grid.table);

    host_free(device, gpu->landing);
    products_free(gpu->products);
    if (gpu->pool)
        cudaMemPoolDestroy(gpu->pool);
    cudaEventDestroy(gpu->copied);
    cudaStreamDestroy(gpu->copy_stream);
    cudaStreamDestroy(gpu->stream);
    delete gpu;
}

// The memory pool never releases memory, and never makes the copy stream wait for a block that kernels still
// use.
void make_pool(Gpu *gpu)
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, gpu->index};
    uint64_t kept_bytes = UINT64_MAX;
    int may_wait = 0;
    if (!gpu->check(cudaMemPoolCreate(&gpu->pool, &properties)))
        return;
    gpu->check(cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
    gpu->check(cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolReuseAllowInternalDependencies, &may_wait));
}

void fill_table(OvDevice *device)
{
    device->is_gpu = true;
    device->close = close;
    device->sync = sync;
    device->alloc = alloc;
    device->free = release;
    device->host_alloc = host_alloc;
    device->host_free = host_free;
    device->input = input;
    device->release_inputs = release_inputs;
    device->upload = upload;
    device->download = download;
    device->zero = zero;
    device->each = gpu_each;
    device->sum = gpu_sum;
    device->product = gpu_product;
    device->conv = gpu_conv;
    device->conv_input_gradient = gpu_conv_input_gradient;
    device->conv_weight_gradient = gpu_conv_weight_gradient;
    device->norm = gpu_norm;
    device->norm_backward = gpu_norm_backward;
    device->attention = gpu_attention;
    device->attention_backward = gpu_attention_backward;
    device->gather = gpu_gather;
    device->sample = gpu_sample;
    device->sample_backward = gpu_sample_backward;
    device->adamw = gpu_adamw;
    device->group_open = gpu_group_open;
    device->group_join = gpu_group_join;
    device->group_sum = gpu_group_sum;
}

// Returns NULL, or why this GPU cannot be used.
const char *select_gpu(int &index, cudaDeviceProp *properties)
{
    constexpr int AMPERE = 8;
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return "no NVIDIA driver is installed";
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess)
        status = cudaSetDevice(index %= count);
    if (status == cudaSuccess)
        status = cudaGetDeviceProperties(properties, index);
    if (status != cudaSuccess)
        return cudaGetErrorString(status);
    return properties->major < AMPERE ? "the GPU is too old: compute capability 8.0 or more is needed"
                                      : nullptr;
}

} // namespace

extern "C" __attribute__((visibility("default"))) OvDevice *ov_cuda_open(int version, int index,
                                                                         const char **why)
{
    cudaDeviceProp properties;
    *why = version == OV_DEVICE_VERSION ? select_gpu(index, &properties)
                                        : OV_CUDA_MODULE " is from another version";
    if (*why)
        return nullptr;

    Gpu *gpu = new Gpu();
    fill_table(gpu);
    snprintf(gpu->name, sizeof gpu->name, "%.*s", int(sizeof gpu->name - 1), properties.name);
    pinning_gpu = gpu->index = index;
    gpu->processors = properties.multiProcessorCount;
    gpu->check(cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking));
    gpu->check(cudaStreamCreateWithFlags(&gpu->copy_stream, cudaStreamNonBlocking));
    gpu->check(cudaEventCreateWithFlags(&gpu->copied, cudaEventDisableTiming));
    make_pool(gpu);
    tensor_conv_prepare(gpu);
    gpu->products = products_new(gpu);
    if (!gpu->failed())
        return gpu;

    static char reason[sizeof gpu->trouble];
    snprintf(reason, sizeof reason, "%s", gpu->trouble);
    *why = reason;
    close(gpu);
    return nullptr;
}
