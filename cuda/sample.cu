// Trilinear sampling. The volume's gradient is gathered cell by cell, so that each element has one writer.
#include "access.cuh"
#include "gpu.cuh"

namespace
{

constexpr int CORNERS = 8;

__host__ __device__ int cell_count(const OvSample &op)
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

// A warp has a point.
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

// A point's weight for the cell at (x, y, z), which falls to zero one cell away.
__device__ float weight_at(const OvSample &op, int row, const int (&cell)[3])
{
    float weight = 1;
    UNROLLED (axis, 3) {
        const float at = *element<float>(op.points, row, axis) * op.size[2 - axis] - 0.5f;
        weight *= fmaxf(1 - fabsf(at - cell[axis]), 0);
    }
    return weight;
}

// A warp has a cell. Its lanes look at the scene's points, 32 at a time, and then share the few that count.
template <int V> __global__ void volume_gradient_kernel(const OvSample op, const OvSampleGradients d)
{
    const int row = int(thread_number() / OV_WARP), lane = threadIdx.x % OV_WARP;
    if (row >= d.dvolume.rows)
        return;
    const int line = row / op.size[2];
    const int cell[] = {row % op.size[2], line % op.size[1], line / op.size[1] % op.size[0]};
    const int points = op.y.rows / op.scenes, begin = row / cell_count(op) * points, end = begin + points;
    for (int col = lane * V; col - lane * V < op.y.cols; col += OV_WARP * V) {
        Values<V> sum = {};
        bool touched = false;
        for (int first = begin; first < end; first += OV_WARP) {
            const float mine = first + lane < end ? weight_at(op, first + lane, cell) : 0;
            for (uint32_t near = __ballot_sync(ALL_LANES, mine > 0); near; near &= near - 1) {
                const int other = __ffs(near) - 1;
                const float weight = __shfl_sync(ALL_LANES, mine, other);
                if (col < op.y.cols)
                    add_weighted(sum, weight, load<V>(d.dy, first + other, col));
                touched = true;
            }
        }
        if (col < op.y.cols && (touched || !d.dvolume.add))
            store(d.dvolume, row, col, sum);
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
        gpu->spread(have_vectors(d->dy, d->dvolume) ? volume_gradient_kernel<OV_VECTOR>
                                                    : volume_gradient_kernel<1>,
                    int64_t(d->dvolume.rows) * OV_WARP, *op, *d);
}
