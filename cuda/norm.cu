// Per-scene normalisation (instance norm) and layer norm, each fused with its residual and activation.
#include "access.cuh"
#include "gpu.cuh"

namespace
{

// A pair of sums for each of a thread's V channels.
template <int V> struct Sums {
    Values<V> first, second;
};

// Only bfloat16 has vector loads here, and it stays packed until it is used.
template <int V> __device__ auto fetch(const OvMatrix &m, int row, int col)
{
    if constexpr (V == 1)
        return load<1>(m, row, col);
    else
        return *reinterpret_cast<const uint4 *>(element<uint16_t>(m, row, col));
}

__device__ Values<1> unpack(Values<1> v)
{
    return v;
}

__device__ Values<OV_VECTOR> unpack(uint4 chunk)
{
    return unpack_bf16(chunk);
}

template <int V> __device__ OvMatrix typed(const OvMatrix &m)
{
    return V == 1 ? m : as_bf16(m);
}

// A thread's share of a scene, in a grid of tiles x parts x scenes shaped by OvFold. The rows of a layer norm
// count as one scene.
template <int V> struct Share {
    int col, scene_start, scene_rows, begin, end;
    bool active;

    __device__ explicit Share(const OvNorm &op)
    {
        col = (blockIdx.x * blockDim.x + threadIdx.x) * V;
        active = col < op.x.cols;
        scene_start = op.offsets ? op.offsets[blockIdx.z] : 0;
        scene_rows = (op.offsets ? op.offsets[blockIdx.z + 1] : op.x.rows) - scene_start;
        begin = scene_start + ov_part_start(scene_rows, blockIdx.y, gridDim.y) + threadIdx.y;
        end = active ? scene_start + ov_part_start(scene_rows, blockIdx.y + 1, gridDim.y) : 0;
    }

    // visit(row, values of each matrix), with zeros for an absent one. Several rows' loads are in flight at
    // once.
    template <int N, class Visit> __device__ void for_rows(const OvMatrix (&matrices)[N], Visit visit) const
    {
        constexpr int BATCH = N > 2 ? 3 : 4;
        for (int first = begin; first < end; first += BATCH * blockDim.y) {
            decltype(fetch<V>(matrices[0], 0, 0)) fetched[BATCH][N] = {};
            UNROLLED (b, BATCH)
                UNROLLED (n, N)
                    if (matrices[n].data && first + b * blockDim.y < end)
                        fetched[b][n] = fetch<V>(matrices[n], first + b * blockDim.y, col);
            UNROLLED (b, BATCH) {
                Values<V> values[N];
                UNROLLED (n, N)
                    values[n] = unpack(fetched[b][n]);
                if (first + b * blockDim.y < end)
                    visit(first + b * blockDim.y, values);
            }
        }
    }

    // `partial` has two rows for each part of each scene.
    __device__ void put(const OvMatrix &partial, Sums<V> sums) const
    {
        const int row = 2 * (blockIdx.z * gridDim.y + blockIdx.y);
        sums = {fold_down(sums.first), fold_down(sums.second)};
        if (active && threadIdx.y == 0) {
            store(partial, row, col, sums.first);
            store(partial, row + 1, col, sums.second);
        }
    }

    __device__ Sums<V> total(const OvMatrix &partial, int first_part, int parts) const
    {
        Sums<V> sums = {};
        for (int part = first_part + threadIdx.y; active && part < first_part + parts; part += blockDim.y) {
            sums.first += load<V>(partial, 2 * part, col);
            sums.second += load<V>(partial, 2 * part + 1, col);
        }
        return {fold_down(sums.first), fold_down(sums.second)};
    }

    __device__ Sums<V> scene_total(const OvMatrix &partial) const
    {
        return total(partial, blockIdx.z * gridDim.y, gridDim.y);
    }

    __device__ float *moments(const OvNorm &op) const
    {
        return op.moments + 2 * (int64_t(blockIdx.z) * op.x.cols + col);
    }
};

// y = (x - mean) inverse gain + bias, for V channels. The backward pass recomputes y instead of reading it,
// so both passes must round identically.
template <int V> struct Scaling {
    Values<V> mean, inverse, gain, bias;

    __device__ float normal(const Values<V> &x, int i) const
    {
        return __fmul_rn(x[i] - mean[i], inverse[i]);
    }
    __device__ float scaled(const Values<V> &x, int i) const
    {
        return fmaf(normal(x, i), gain[i], bias[i]);
    }
};

template <int V>
__device__ Scaling<V> scaling(const OvNorm &op, int col, const float *moments, int moment_step)
{
    Scaling<V> s = {{}, {}, load_floats<V>(op.gain + col), load_floats<V>(op.bias + col)};
    UNROLLED (i, V) {
        s.mean[i] = moments[i * moment_step];
        s.inverse[i] = moments[i * moment_step + 1];
    }
    return s;
}

// y, if the activation's derivative needs it; otherwise an empty matrix.
__device__ OvMatrix needed_output(const OvNorm &op)
{
    return op.act == OV_ACT_NONE || (op.act == OV_ACT_RELU && !(op.offsets && op.residual.data)) ? OvMatrix{}
                                                                                                 : op.y;
}

// The gradient before the activation.
template <int V>
__device__ Values<V> inner_gradient(const OvNorm &op, const Scaling<V> &s, const Values<V> &x, Values<V> dy,
                                    Values<V> y)
{
    if (op.act == OV_ACT_RELU) {
        UNROLLED (i, V)
            dy[i] *= ov_act_slope_from_output(OV_ACT_RELU, needed_output(op).data ? y[i] : s.scaled(x, i));
    } else if (op.act != OV_ACT_NONE) {
        UNROLLED (i, V)
            dy[i] *= ov_act_slope_from_output(op.act, y[i]);
    }
    return dy;
}

template <int V>
__device__ void add_parameter_sums(Sums<V> &sums, const Scaling<V> &s, const Values<V> &x, const Values<V> &g)
{
    sums.first += g;
    UNROLLED (i, V)
        sums.second[i] += g[i] * s.normal(x, i);
}

template <int V>
__device__ void add_parameter_gradients(const Share<V> &share, const OvNormGradients &d,
                                        const OvMatrix &partial)
{
    const Sums<V> sums = share.total(partial, 0, partial.rows / 2);
    if (share.active && threadIdx.y == 0)
        UNROLLED (i, V) {
            d.dbias[share.col + i] += sums.first[i];
            d.dgain[share.col + i] += sums.second[i];
        }
}

// Sums and squares are taken about the scene's first row, so that a large mean costs no precision.
template <int V> __device__ Values<V> origin(const OvNorm &op, const Share<V> &share)
{
    return share.active && share.scene_rows > 0 ? load<V>(op.x, share.scene_start, share.col) : Values<V>{};
}

template <int V>
__global__ void __launch_bounds__(OV_BLOCK, 2) scene_moments_kernel(const OvNorm op, const OvMatrix partial)
{
    const Share<V> share(op);
    const Values<V> from = origin(op, share);
    Sums<V> sums = {};
    share.for_rows({op.x}, [&](int, const Values<V> *in) {
        const Values<V> &x = in[0];
        UNROLLED (i, V) {
            sums.first[i] += x[i] - from[i];
            sums.second[i] += (x[i] - from[i]) * (x[i] - from[i]);
        }
    });
    share.put(partial, sums);
}

template <int V>
__global__ void __launch_bounds__(OV_BLOCK, 2) scene_norm_kernel(const OvNorm op, const OvMatrix partial)
{
    const Share<V> share(op);
    const Sums<V> sums = share.scene_total(partial);
    if (!share.active)
        return;
    const Values<V> from = origin(op, share);
    const float share_of_row = 1.0f / max(share.scene_rows, 1);
    float moments[2 * V];
    UNROLLED (i, V) {
        const float offset = sums.first[i] * share_of_row;
        moments[2 * i] = from[i] + offset;
        moments[2 * i + 1] = rsqrtf(fmaxf(sums.second[i] * share_of_row - offset * offset, 0) + op.epsilon);
    }
    if (op.moments && blockIdx.y == 0 && threadIdx.y == 0)
        UNROLLED (i, 2 * V)
            share.moments(op)[i] = moments[i];
    const Scaling<V> s = scaling<V>(op, share.col, moments, 2);
    share.for_rows({op.x, op.residual}, [&](int row, const Values<V> *in) {
        Values<V> y = in[1];
        UNROLLED (i, V)
            y[i] += s.scaled(in[0], i);
        store(typed<V>(op.y), row, share.col, activated(op.act, y));
    });
}

template <int V>
__global__ void __launch_bounds__(OV_BLOCK, 2)
    scene_sums_kernel(const OvNorm op, const OvNormGradients d, const OvMatrix partial)
{
    const Share<V> share(op);
    Sums<V> sums = {};
    if (share.active) {
        const Scaling<V> s = scaling<V>(op, share.col, share.moments(op), 2);
        share.for_rows({op.x, d.dy, needed_output(op)}, [&](int, const Values<V> *in) {
            add_parameter_sums(sums, s, in[0], inner_gradient(op, s, in[0], in[1], in[2]));
        });
    }
    share.put(partial, sums);
}

template <int V>
__global__ void __launch_bounds__(OV_BLOCK, 2)
    scene_backward_kernel(const OvNorm op, const OvNormGradients d, const OvMatrix partial)
{
    const Share<V> share(op);
    if (blockIdx.y == 0 && blockIdx.z == 0)
        add_parameter_gradients(share, d, partial);
    const Sums<V> sums = share.scene_total(partial);
    if (!share.active)
        return;
    const Scaling<V> s = scaling<V>(op, share.col, share.moments(op), 2);
    const float share_of_row = 1.0f / max(share.scene_rows, 1);
    share.for_rows({op.x, d.dy, needed_output(op)}, [&](int row, const Values<V> *in) {
        const Values<V> &x = in[0], g = inner_gradient(op, s, x, in[1], in[2]);
        Values<V> dx;
        UNROLLED (i, V)
            dx[i] = s.gain[i] * s.inverse[i] *
                    (g[i] - (sums.first[i] + s.normal(x, i) * sums.second[i]) * share_of_row);
        store(typed<V>(d.dx), row, share.col, dx);
        if (d.dresidual.data)
            store(typed<V>(d.dresidual), row, share.col, g);
    });
}

// One warp handles one row, which it reads several times through the cache.
template <int V, class Visit> __device__ void for_columns(const OvNorm &op, int row, Visit visit)
{
    for (int col = threadIdx.x % OV_WARP * V; col < op.x.cols; col += OV_WARP * V) {
        Values<V> x = load<V>(typed<V>(op.x), row, col);
        x += load_or_zero<V>(typed<V>(op.residual), row, col);
        visit(col, x);
    }
}

template <int V> __global__ void layer_norm_kernel(const OvNorm op)
{
    const int row = int(thread_number() / OV_WARP);
    if (row >= op.x.rows)
        return;
    float sum = 0, squares = 0;
    for_columns<V>(op, row, [&](int, const Values<V> &x) {
        UNROLLED (i, V)
            sum += x[i];
    });
    const float mean = lane_sum(sum) / op.x.cols;
    for_columns<V>(op, row, [&](int, const Values<V> &x) {
        UNROLLED (i, V)
            squares += (x[i] - mean) * (x[i] - mean);
    });
    const float moments[] = {mean, rsqrtf(lane_sum(squares) / op.x.cols + op.epsilon)};
    if (op.moments && threadIdx.x % OV_WARP == 0)
        UNROLLED (i, 2)
            op.moments[2 * row + i] = moments[i];
    for_columns<V>(op, row, [&](int col, const Values<V> &x) {
        const Scaling<V> s = scaling<V>(op, col, moments, 0);
        Values<V> y;
        UNROLLED (i, V)
            y[i] = s.scaled(x, i);
        store(typed<V>(op.y), row, col, activated(op.act, y));
    });
}

template <int V>
__global__ void __launch_bounds__(OV_BLOCK, 2)
    layer_sums_kernel(const OvNorm op, const OvNormGradients d, const OvMatrix partial)
{
    const Share<V> share(op);
    Sums<V> sums = {};
    share.for_rows({op.x, op.residual, d.dy, needed_output(op)}, [&](int row, Values<V> *in) {
        const Scaling<V> s = scaling<V>(op, share.col, op.moments + 2 * row, 0);
        in[0] += in[1];
        add_parameter_sums(sums, s, in[0], inner_gradient(op, s, in[0], in[2], in[3]));
    });
    share.put(partial, sums);
}

template <int V>
__global__ void layer_parameters_kernel(const OvNorm op, const OvNormGradients d, const OvMatrix partial)
{
    add_parameter_gradients(Share<V>(op), d, partial);
}

template <int V> __global__ void layer_backward_kernel(const OvNorm op, const OvNormGradients d)
{
    const int row = int(thread_number() / OV_WARP);
    if (row >= op.x.rows)
        return;
    const auto gradient = [&](const Scaling<V> &s, const Values<V> &x, int col) {
        return inner_gradient(op, s, x, load<V>(typed<V>(d.dy), row, col),
                              load_or_zero<V>(typed<V>(needed_output(op)), row, col));
    };
    float sum = 0, moment = 0;
    for_columns<V>(op, row, [&](int col, const Values<V> &x) {
        const Scaling<V> s = scaling<V>(op, col, op.moments + 2 * row, 0);
        const Values<V> g = gradient(s, x, col);
        UNROLLED (i, V) {
            sum += g[i] * s.gain[i];
            moment += g[i] * s.gain[i] * s.normal(x, i);
        }
    });
    sum = lane_sum(sum) / op.x.cols;
    moment = lane_sum(moment) / op.x.cols;
    for_columns<V>(op, row, [&](int col, const Values<V> &x) {
        const Scaling<V> s = scaling<V>(op, col, op.moments + 2 * row, 0);
        Values<V> dx = gradient(s, x, col);
        UNROLLED (i, V)
            dx[i] = s.inverse[i] * (dx[i] * s.gain[i] - sum - s.normal(x, i) * moment);
        store(typed<V>(d.dx), row, col, dx);
        if (d.dresidual.data)
            store(typed<V>(d.dresidual), row, col, dx);
    });
}

// The launch configuration of the kernels that use Share, and scratch memory for their partial sums.
struct Shares {
    const int scenes;
    const OvFold fold;
    const dim3 grid, block;
    const Scratch partial;

    Shares(Gpu *gpu, const OvNorm &op, int vector)
        : scenes(op.offsets ? op.scenes : 1),
          fold(ov_fold(op.x.cols / vector, op.x.rows / scenes, scenes, gpu->processors)),
          grid(fold.tiles, fold.parts, scenes), block(fold.across, fold.down),
          partial(gpu, 2 * scenes * fold.parts, op.x.cols)
    {
    }
};

template <int V> void forward(Gpu *gpu, const OvNorm &op)
{
    if (!op.offsets)
        return gpu->spread(layer_norm_kernel<V>, int64_t(op.x.rows) * OV_WARP, op);
    const Shares s(gpu, op, V);
    gpu->launch(scene_moments_kernel<V>, s.grid, s.block, op, s.partial.matrix);
    gpu->launch(scene_norm_kernel<V>, s.grid, s.block, op, s.partial.matrix);
}

template <int V> void backward(Gpu *gpu, const OvNorm &op, const OvNormGradients &d)
{
    const Shares s(gpu, op, V);
    if (op.offsets) {
        gpu->launch(scene_sums_kernel<V>, s.grid, s.block, op, d, s.partial.matrix);
        gpu->launch(scene_backward_kernel<V>, s.grid, s.block, op, d, s.partial.matrix);
    } else {
        gpu->launch(layer_sums_kernel<V>, s.grid, s.block, op, d, s.partial.matrix);
        gpu->launch(layer_parameters_kernel<V>, s.grid.x, s.block, op, d, s.partial.matrix);
        gpu->spread(layer_backward_kernel<V>, int64_t(op.x.rows) * OV_WARP, op, d);
    }
}

} // namespace

void gpu_norm(OvDevice *device, const OvNorm *op)
{
    if (op->x.rows > 0)
        (op->x.dtype == OV_BF16 && have_vectors(op->y, op->x, op->residual)
             ? forward<OV_VECTOR>
             : forward<1>)(gpu_of(device), *op);
}

void gpu_norm_backward(OvDevice *device, const OvNorm *op, const OvNormGradients *d)
{
    const bool vectors =
        op->x.dtype == OV_BF16 && have_vectors(op->y, op->x, op->residual, d->dy, d->dx, d->dresidual);
    if (op->x.rows > 0)
        (vectors ? backward<OV_VECTOR> : backward<1>)(gpu_of(device), *op, *d);
}
