// Matrix products, by cuBLASLt. Its matrices are column-major, so it is asked for c' = b' a'.
#include "access.cuh"
#include "gpu.cuh"

#include <cublasLt.h>

constexpr size_t WORKSPACE_BYTES = size_t(32) << 20;

struct Products {
    cublasLtHandle_t handle;
    void *workspace;
};

namespace
{

bool check(Gpu *gpu, cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        gpu->fail(cublasLtGetStatusString(status));
    return status == CUBLAS_STATUS_SUCCESS;
}

struct Layout : cublasLtMatrixLayoutOpaque_t {
    explicit Layout(const OvMatrix &m)
    {
        cublasLtMatrixLayoutInit(this, m.dtype == OV_F32 ? CUDA_R_32F : CUDA_R_16BF, m.cols, m.rows,
                                 m.stride);
    }
};

uint32_t alignment(const OvMatrix &m)
{
    const uintptr_t bits = uintptr_t(m.data) | m.stride * ov_dtype_size(m.dtype) | OV_CHUNK_BYTES;
    return uint32_t(bits & -bits);
}

// cuBLASLt's top heuristic choice among the deterministic algorithms that accumulate in float32. There is no
// autotuning, so every run makes the same choice.
bool choose(Gpu *gpu, cublasLtMatmulDesc_t how, const OvMatrix (&operands)[4], Layout (&layouts)[4],
            cublasLtMatmulHeuristicResult_t *choice)
{
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulPreferenceInit(&preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
        check(gpu, cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, WORKSPACE_BYTES);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(operands[0]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(operands[1]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(operands[2]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(operands[3]));
    int found = 0;
    return cublasLtMatmulAlgoGetHeuristic(gpu->products->handle, how, &layouts[0], &layouts[1], &layouts[2],
                                          &layouts[3], &preference, 1, choice,
                                          &found) == CUBLAS_STATUS_SUCCESS &&
           found > 0;
}

// c = a b + addend + bias, then ReLU on request; the bias has c's type. Returns false if cuBLASLt has no
// algorithm for it.
bool multiply(Gpu *gpu, const OvProduct &op, const OvMatrix &c, const OvMatrix &addend, const void *bias,
              bool relu)
{
    cublasLtMatmulDescOpaque_t how;
    cublasLtMatmulDescInit(&how, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
        check(gpu, cublasLtMatmulDescSetAttribute(&how, name, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, op.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, op.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, relu   ? (bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU)
                                       : bias ? CUBLASLT_EPILOGUE_BIAS
                                              : CUBLASLT_EPILOGUE_DEFAULT);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);

    const OvMatrix operands[] = {op.b, op.a, addend.data ? addend : c, c};
    Layout layouts[] = {Layout(operands[0]), Layout(operands[1]), Layout(operands[2]), Layout(operands[3])};
    cublasLtMatmulHeuristicResult_t choice;
    if (!choose(gpu, &how, operands, layouts, &choice))
        return false;
    const float one = 1, beta = addend.data ? 1 : 0;
    if (!gpu->failed())
        check(gpu, cublasLtMatmul(gpu->products->handle, &how, &one, op.b.data, &layouts[0], op.a.data,
                                  &layouts[1], &beta, operands[2].data, &layouts[2], c.data, &layouts[3],
                                  &choice.algo, gpu->products->workspace, WORKSPACE_BYTES, gpu->stream));
    return true;
}

// The whole op in cuBLASLt's kernel, if that can do it.
bool multiply_fused(Gpu *gpu, const OvProduct &op)
{
    const OvMatrix &addend = op.c.add ? op.c : op.residual;
    const OvMatrix bias = {const_cast<float *>(op.bias), 1, op.c.cols, op.c.cols, OV_F32, false};
    const bool relu = op.act == OV_ACT_RELU;
    if ((op.act != OV_ACT_NONE && (!relu || addend.data)) || (op.bias && !have_vectors(op.c, bias)))
        return false;
    if (!op.bias || op.c.dtype == OV_F32)
        return multiply(gpu, op, op.c, addend, op.bias, relu);
    const Scratch rounded(gpu, 1, op.c.cols, op.c.dtype);
    const OvEach copy = {OV_EACH_COPY, rounded.matrix, {bias}};
    gpu_each(gpu, &copy);
    return multiply(gpu, op, op.c, addend, rounded.matrix.data, relu);
}

template <int V> __global__ void finish_kernel(const OvProduct op, const OvMatrix sums)
{
    int row, col;
    if (!my_elements<V>(op.c, row, col))
        return;
    Values<V> v = load_or_zero<V>(sums, row, col);
    if (op.bias)
        v += load_floats<V>(op.bias + col);
    v = activated(op.act, v);
    v += load_or_zero<V>(op.residual, row, col);
    store(op.c, row, col, v);
}

} // namespace

Products *products_new(Gpu *gpu)
{
    Products *products = new Products();
    if (!gpu->failed() && check(gpu, cublasLtCreate(&products->handle)))
        gpu->check(cudaMalloc(&products->workspace, WORKSPACE_BYTES));
    return products;
}

void products_free(Products *products)
{
    if (products->handle)
        cublasLtDestroy(products->handle);
    cudaFree(products->workspace);
    delete products;
}

void gpu_product(OvDevice *device, const OvProduct *op)
{
    Gpu *gpu = gpu_of(device);
    const bool has_terms = (op->transpose_a ? op->a.rows : op->a.cols) > 0;
    if (gpu->failed() || op->c.rows == 0 || op->c.cols == 0 || (has_terms && multiply_fused(gpu, *op)))
        return;
    // Rounding before the bias is added would change the sign of some of ReLU's inputs.
    const bool in_place =
        has_terms && !op->c.add && op->residual.data != op->c.data && op->act != OV_ACT_RELU;
    const Scratch apart(gpu, has_terms && !in_place ? op->c.rows : 0, op->c.cols);
    const OvMatrix &sums = in_place ? op->c : apart.matrix;
    if (has_terms && !multiply(gpu, *op, sums, {}, nullptr, false))
        gpu->fail("cuBLASLt has no kernel for a product");
    const bool vectors = have_vectors(op->c, op->residual);
    gpu->spread(vectors ? finish_kernel<OV_VECTOR> : finish_kernel<1>, vector_count(op->c, vectors), *op,
                sums);
}
