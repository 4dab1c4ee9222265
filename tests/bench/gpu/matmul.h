/* A dense product through cuBLASLt, with the algorithm that its heuristic ranks first. */
#ifndef TESTS_BENCH_GPU_MATMUL_H
#define TESTS_BENCH_GPU_MATMUL_H

#include <cublasLt.h>

#include "proto/problem/problem.h"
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
    } one, beta;
};

void cublas_require(cublasStatus_t status, const char *call);

#define CUBLAS(call) cublas_require((call), #call)

/* It lasts as long as the process. */
struct matmul_context matmul_context_open(cudaStream_t stream);

/* Plans D = A·B for the types and layouts of `problem`, whose D is row-major. With f32 sums it may
 * have a C laid out like D, or a bias, whose address is kept, and the tanh gelu. False if cuBLASLt
 * has no algorithm; call matmul_fini either way. */
bool matmul_init(struct matmul *matmul, const struct matmul_context *context,
                 const struct problem *problem);
void matmul_fini(struct matmul *matmul);

/* `c` may be NULL if the problem has none. */
void matmul_enqueue(const struct matmul *matmul, const struct matmul_context *context,
                    const void *a, const void *b, const void *c, void *d);

#endif
