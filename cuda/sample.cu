// Trilinear sampling. The volume's gradient is gathered cell by cell, so that it needs no atomics.
#include "access.cuh"
#include "gpu.cuh"

namespace
{

constexpr int CORNERS = 8;

__device__ int cell_count(const OvSample &op)
{
    return op.size[0] * op.size[1] * op.size[2];
}

// visit(row of the volume, weight, slopes) for each corner of a point that lies inside.
template <class Visit> __device__ void for_corners(const OvSample &op, int row, Visit visit)
{
    const int first_cell = row / (op.y.rows / op.scenes) * cell_count(op);
    const Values<3> point = load_floats<3>(element<float>(op.points, row, 0));
    for (int corner = 0; corner < CORNERS; corner++) {
        float weight, slope[3];
        const int cell = ov_trilinear(point.at, op.size, corner, &weight, slope);
        if (cell >= 0)
            visit(first_cell + cell, weight, slope);
    }
}

template <int V> __device__ void add_weighted(Values<V> &sum, float weight, const Values<V> &v)
{
    UNROLLED (i, V)
        sum[i] += weight * v[i];
}

template <int V> __global__ void sample_kernel(const OvSample op)
{
    int row, col;
    if (!my_elements<V>(op.y, row, col))
        return;
    Values<V> sum = {};
    for_corners(op, row, [&](int cell, float weight, const float *) {
        add_weighted(sum, weight, load<V>(op.volume, cell, col));
    });
    store(op.y, row, col, sum);
}

// One warp handles one point.
__global__ void points_gradient_kernel(const OvSample op, const OvSampleGradients d)
{
    const int row = int(thread_number() / OV_WARP), lane = threadIdx.x % OV_WARP;
    if (row >= op.y.rows)
        return;
    Values<3> sum = {};
    for_corners(op, row, [&](int cell, float, const float *slope) {
        float dot = 0;
        for (int col = lane; col < op.y.cols; col += OV_WARP)
            dot += load<1>(op.volume, cell, col)[0] * load<1>(d.dy, row, col)[0];
        add_weighted(sum, dot, load_floats<3>(slope));
    });
    UNROLLED (axis, 3) {
        const float total = lane_sum(sum[axis]);
        if (lane == 0)
            store<1>(d.dpoints, row, axis, {total});
    }
}

// A point's interpolation weight along one axis, for the cell at that index: max(0, 1 - distance in cells).
__device__ float share_at(const OvSample &op, int row, int axis, int index)
{
    return fmaxf(1 - fabsf(*element<float>(op.points, row, axis) * op.size[2 - axis] - 0.5f - index), 0);
}

// A block handles a line of cells along x, and a warp one cell at a time. The block first builds a bit mask
// of the scene's points that are near its line.
template <int V> __global__ void volume_gradient_kernel(const OvSample op, const OvSampleGradients d)
{
    extern __shared__ uint32_t near[];
    const int lane = threadIdx.x % OV_WARP, warp = threadIdx.x / OV_WARP;
    const int y = blockIdx.x % op.size[1], z = blockIdx.x / op.size[1] % op.size[0];
    const int points = op.y.rows / op.scenes, first = blockIdx.x / op.size[1] / op.size[0] * points;
    const auto line_share = [&](int row) { return share_at(op, row, 1, y) * share_at(op, row, 2, z); };
    for (int point = threadIdx.x; point - lane < points; point += OV_BLOCK)
        near[point / OV_WARP] = __ballot_sync(ALL_LANES, point < points && line_share(first + point) > 0);
    __syncthreads();
    for (int x = warp; x < op.size[2]; x += OV_BLOCK / OV_WARP)
        for (int col = lane * V; col < op.y.cols; col += OV_WARP * V) {
            Values<V> sum = {};
            bool touched = false;
            for (int word = 0; word * OV_WARP < points; word++)
                for (uint32_t bits = near[word]; bits; bits &= bits - 1) {
                    const int row = first + word * OV_WARP + __ffs(bits) - 1;
                    if (const float share = share_at(op, row, 0, x); share > 0) {
                        add_weighted(sum, share * line_share(row), load<V>(d.dy, row, col));
                        touched = true;
                    }
                }
            if (touched || !d.dvolume.add)
                store(d.dvolume, blockIdx.x * op.size[2] + x, col, sum);
        }
}

} // namespace

void gpu_sample(OvDevice *device, const OvSample *op)
{
    const bool vectors = have_vectors(op->y, op->volume);
    gpu_of(device)->spread(vectors ? sample_kernel<OV_VECTOR> : sample_kernel<1>,
                           vector_count(op->y, vectors), *op);
}

void gpu_sample_backward(OvDevice *device, const OvSample *op, const OvSampleGradients *d)
{
    Gpu *gpu = gpu_of(device);
    if (d->dpoints.data)
        gpu->spread(points_gradient_kernel, int64_t(op->y.rows) * OV_WARP, *op, *d);
    if (d->dvolume.data)
        gpu->launch_shared(have_vectors(d->dy, d->dvolume) ? volume_gradient_kernel<OV_VECTOR>
                                                           : volume_gradient_kernel<1>,
                           d->dvolume.rows / op->size[2], OV_BLOCK,
                           ov_ceil_div(op->y.rows / op->scenes, OV_WARP) * sizeof(uint32_t), *op, *d);
}
