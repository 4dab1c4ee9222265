/* cuBLAS is column-major, so it is asked for Dᵀ = Bᵀ·Aᵀ: B is its first operand. */
#include "tests/bench/gpu/matmul.h"

#include "tests/bench/common/process.h"

/* What NVIDIA recommends for Hopper. */
enum {
    WORKSPACE_BYTES = 32 << 20
};

static const cudaDataType_t cuda_types[ELEMENT_COUNT] = {
    [ELEMENT_F16] = CUDA_R_16F, [ELEMENT_BF16] = CUDA_R_16BF,    [ELEMENT_F32] = CUDA_R_32F,
    [ELEMENT_F64] = CUDA_R_64F, [ELEMENT_E4M3] = CUDA_R_8F_E4M3, [ELEMENT_E5M2] = CUDA_R_8F_E5M2,
    [ELEMENT_INT8] = CUDA_R_8I, [ELEMENT_INT32] = CUDA_R_32I,
};

void cublas_require(cublasStatus_t status, const char *call)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        die("%s: %s", call, cublasLtGetStatusString(status));
}

struct matmul_context matmul_context_open(cudaStream_t stream)
{
    struct matmul_context context = {.stream = stream};
    CUBLAS(cublasLtCreate(&context.handle));
    gpu_reserve(&context.workspace, WORKSPACE_BYTES);
    return context;
}

static bool lies_in_rows(const struct matrix *matrix)
{
    return matrix->col_stride == 1 && matrix->row_stride >= matrix->cols;
}

static cublasLtMatrixLayout_t layout_create(const struct matrix *matrix)
{
    const struct matrix stored = lies_in_rows(matrix) ? matrix_transposed(matrix) : *matrix;
    cublasLtMatrixLayout_t layout;
    CUBLAS(cublasLtMatrixLayoutCreate(&layout, cuda_types[stored.type], (uint64_t)stored.rows,
                                      (uint64_t)stored.cols, stored.col_stride));
    return layout;
}

static void set_operation(struct matmul *matmul, cublasLtMatmulDescAttributes_t attribute,
                          const struct matrix *matrix)
{
    const int32_t operation = lies_in_rows(matrix) ? CUBLAS_OP_N : CUBLAS_OP_T;
    CUBLAS(cublasLtMatmulDescSetAttribute(matmul->description, attribute, &operation,
                                          sizeof operation));
}

static void set_bias(struct matmul *matmul, const struct problem *problem)
{
    const uint32_t epilogue = problem->activation == ACTIVATION_GELU_TANH
                                  ? CUBLASLT_EPILOGUE_GELU_BIAS
                                  : CUBLASLT_EPILOGUE_BIAS;
    CUBLAS(cublasLtMatmulDescSetAttribute(matmul->description, CUBLASLT_MATMUL_DESC_EPILOGUE,
                                          &epilogue, sizeof epilogue));
    CUBLAS(cublasLtMatmulDescSetAttribute(matmul->description, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                          (const void *)&problem->bias.data,
                                          sizeof problem->bias.data));
}

/* Fast accumulation of fp8 stays off, as it is by default. */
static void describe(struct matmul *matmul, const struct problem *problem)
{
    const enum element sum = element_sum_type(problem->a.type);
    cublasComputeType_t compute;
    if (sum == ELEMENT_F64) {
        compute = CUBLAS_COMPUTE_64F;
        matmul->one.f64 = 1;
    } else if (sum == ELEMENT_INT32) {
        compute = CUBLAS_COMPUTE_32I;
        matmul->one.int32 = 1;
    } else {
        compute = problem->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
        matmul->one.f32 = 1;
        matmul->beta.f32 = (float)problem->beta;
    }
    CUBLAS(cublasLtMatmulDescCreate(&matmul->description, compute, cuda_types[sum]));
    set_operation(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &problem->b);
    set_operation(matmul, CUBLASLT_MATMUL_DESC_TRANSB, &problem->a);
    if (problem->bias.data)
        set_bias(matmul, problem);
}

bool matmul_init(struct matmul *matmul, const struct matmul_context *context,
                 const struct problem *problem)
{
    *matmul = (struct matmul){
        .beta.f64 = 0,
        .a = layout_create(&problem->a),
        .b = layout_create(&problem->b),
        .d = layout_create(&problem->d),
    };
    describe(matmul, problem);

    cublasLtMatmulPreference_t preference;
    const uint64_t workspace_bytes = context->workspace.size_bytes;
    CUBLAS(cublasLtMatmulPreferenceCreate(&preference));
    CUBLAS(cublasLtMatmulPreferenceSetAttribute(preference,
                                                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                &workspace_bytes, sizeof workspace_bytes));
    cublasLtMatmulHeuristicResult_t best = {0};
    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(context->handle, matmul->description, matmul->b, matmul->a,
                                       matmul->d, matmul->d, preference, 1, &best, &found);
    cublasLtMatmulPreferenceDestroy(preference);
    matmul->algorithm = best.algo;
    return status == CUBLAS_STATUS_SUCCESS && found > 0;
}

void matmul_fini(struct matmul *matmul)
{
    cublasLtMatrixLayoutDestroy(matmul->a);
    cublasLtMatrixLayoutDestroy(matmul->b);
    cublasLtMatrixLayoutDestroy(matmul->d);
    cublasLtMatmulDescDestroy(matmul->description);
}

void matmul_enqueue(const struct matmul *matmul, const struct matmul_context *context,
                    const void *a, const void *b, const void *c, void *d)
{
    CUBLAS(cublasLtMatmul(context->handle, matmul->description, &matmul->one, b, matmul->b, a,
                          matmul->a, &matmul->beta, c ? c : d, matmul->d, d, matmul->d,
                          &matmul->algorithm, context->workspace.data,
                          context->workspace.size_bytes, context->stream));
}
