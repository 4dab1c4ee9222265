/* A dense product through cuBLASLt, with the algorithm that its heuristic ranks first. */
#ifndef TESTS_BENCH_GPU_MATMUL_H
#define TESTS_BENCH_GPU_MATMUL_H

#include <cublasLt.h>

#include "kernels/problem.h"
#include "tests/bench/gpu/gpu.h"

struct matmul_context {
    cublasLtHandle_t handle;
    cudaStream_t stream;
    struct gpu_buffer workspace;
};

struct matmul {
    cublasLtMatmulDesc_t description;
    cublasLtMatrixLayout_t a, b, d;
    cublasLtMatmulAlgo_t algorithm;
    union {
        float f32;
        double f64;
        int32_t int32;
    } one, zero;
};

void cublas_require(cublasStatus_t status, const char *call);

#define CUBLAS(call) cublas_require((call), #call)

/* It lasts as long as the process. */
struct matmul_context matmul_context_open(cudaStream_t stream);

/* Plans D = A·B for the types and layouts of `problem`, whose D is row-major. False if cuBLASLt
 * has no algorithm; call matmul_fini either way. */
bool matmul_init(struct matmul *matmul, const struct matmul_context *context,
                 const struct problem *problem);
void matmul_fini(struct matmul *matmul);

void matmul_enqueue(const struct matmul *matmul, const struct matmul_context *context,
                    const void *a, const void *b, void *d);

#endif
