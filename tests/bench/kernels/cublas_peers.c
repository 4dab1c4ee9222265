#include "tests/bench/kernels/cublas_peers.h"

#include <cublas_v2.h>
#include <stdlib.h>

#include "tests/bench/common/process.h"
#include "tests/bench/gpu/matmul.h"

/* The arguments of cublasGemmGroupedBatchedEx, each problem a group of one. As in matmul.c, B is
 * its first operand. */
struct grouped {
    cublasOperation_t b_operation[WORKLOAD_MOST], a_operation[WORKLOAD_MOST];
    int m[WORKLOAD_MOST], n[WORKLOAD_MOST], k[WORKLOAD_MOST], members[WORKLOAD_MOST];
    float alpha[WORKLOAD_MOST], beta[WORKLOAD_MOST];
};

/* One of these on the device for each set. */
struct addresses {
    const void *a[WORKLOAD_MOST], *b[WORKLOAD_MOST];
    void *d[WORKLOAD_MOST];
};

struct cublas_peers {
    struct workload *workload;
    struct matmul_context context;
    struct matmul matmuls[WORKLOAD_MOST];
    size_t matmul_count;
    cublasHandle_t handle;
    struct grouped grouped;
    struct gpu_buffer addresses;
};

struct cublas_peers *cublas_peers_open(struct workload *workload)
{
    struct cublas_peers *peers = allocate(1, sizeof *peers);
    peers->workload = workload;
    peers->context = matmul_context_open(workload->stream);
    return peers;
}

static void enqueue_each(const struct contender *contender, int set)
{
    const struct cublas_peers *peers = contender->state;
    for (size_t i = 0; i < peers->matmul_count; i++) {
        const struct problem problem = workload_problem(peers->workload, set, i);
        matmul_enqueue(&peers->matmuls[i], &peers->context, problem.a.data, problem.b.data,
                       problem.c.data, problem.d.data);
    }
}

static bool plan_each(struct cublas_peers *peers)
{
    while (peers->matmul_count > 0)
        matmul_fini(&peers->matmuls[--peers->matmul_count]);
    while (peers->matmul_count < peers->workload->count) {
        const size_t i = peers->matmul_count++;
        const struct problem problem = workload_problem(peers->workload, 0, i);
        if (!matmul_init(&peers->matmuls[i], &peers->context, &problem))
            return false;
    }
    return true;
}

static cublasStatus_t call_grouped(const struct cublas_peers *peers, int set)
{
#if CUBLAS_VERSION < 120500
    (void)peers;
    (void)set;
    return CUBLAS_STATUS_NOT_SUPPORTED;
#else
    const struct grouped *g = &peers->grouped;
    const struct addresses *at = (const struct addresses *)peers->addresses.data + set;
    return cublasGemmGroupedBatchedEx(peers->handle, g->b_operation, g->a_operation, g->n, g->m,
                                      g->k, g->alpha, at->b, CUDA_R_16BF, g->k, at->a, CUDA_R_16BF,
                                      g->k, g->beta, at->d, CUDA_R_16BF, g->n,
                                      (int)peers->workload->count, g->members, CUBLAS_COMPUTE_32F);
#endif
}

static void enqueue_grouped(const struct contender *contender, int set)
{
    CUBLAS(call_grouped(contender->state, set));
}

static void upload_addresses(struct cublas_peers *peers)
{
    const struct workload *workload = peers->workload;
    const size_t size_bytes = (size_t)workload->sets * sizeof(struct addresses);
    struct addresses *tables = allocate(1, size_bytes);
    for (int set = 0; set < workload->sets; set++) {
        for (size_t i = 0; i < workload->count; i++) {
            const struct problem problem = workload_problem(workload, set, i);
            tables[set].a[i] = problem.a.data;
            tables[set].b[i] = problem.b.data;
            tables[set].d[i] = problem.d.data;
        }
    }
    GPU(cudaMemcpyAsync(gpu_reserve(&peers->addresses, size_bytes), tables, size_bytes,
                        cudaMemcpyHostToDevice, workload->stream));
    GPU(cudaStreamSynchronize(workload->stream));
    free(tables);
}

static bool plan_grouped(struct cublas_peers *peers)
{
    if (!peers->handle) {
        const struct gpu_buffer *workspace = &peers->context.workspace;
        CUBLAS(cublasCreate(&peers->handle));
        CUBLAS(cublasSetStream(peers->handle, peers->workload->stream));
        CUBLAS(cublasSetWorkspace(peers->handle, workspace->data, workspace->size_bytes));
    }
    struct grouped *g = &peers->grouped;
    for (size_t i = 0; i < peers->workload->count; i++) {
        const struct problem *problem = &peers->workload->problems[i];
        g->b_operation[i] = CUBLAS_OP_T;
        g->a_operation[i] = CUBLAS_OP_N;
        g->m[i] = (int)problem->d.rows;
        g->n[i] = (int)problem->d.cols;
        g->k[i] = (int)problem->a.cols;
        g->members[i] = 1;
        g->alpha[i] = 1;
        g->beta[i] = 0;
    }
    upload_addresses(peers);
    return call_grouped(peers, 0) == CUBLAS_STATUS_SUCCESS;
}

size_t cublas_peers_load(struct cublas_peers *peers, struct contender contenders[], struct row *row)
{
    const bool mixed = peers->workload->source->kind == CASE_MIXED;
    size_t count = 0;
    if (plan_each(peers))
        contenders[count++] = (struct contender){
            .name = mixed ? "cuBLAS loop" : "cuBLASLt", .state = peers, .enqueue = enqueue_each};
    else
        row_note(row, "peer missing: cuBLASLt has no algorithm");

    if (mixed && plan_grouped(peers))
        contenders[count++] = (struct contender){
            .name = "cuBLAS grouped", .state = peers, .enqueue = enqueue_grouped};
    else if (mixed)
        row_note(row, "peer missing: cuBLAS refused the grouped call");
    return count;
}
