/* The daemon writes its result to scratch memory, which is copied to C once the call has succeeded:
 * after a failure D is unspecified, and the next BLAS still needs the old C. */
#include "client/blas/offload.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gemmd.h"
#include "proto/host.h"

/* After a failure, rest this long plus a multiple of the time lost, so that a daemon that does not
 * answer costs the program a small share of its time. */
static const double REST_S = 1;
static const double REST_PER_LOST_S = 20;

/* A region is slow to make, so one is kept between calls, if it is no larger than this. */
static const size_t SCRATCH_KEPT_BYTES = (size_t)1 << 30;
static const size_t SCRATCH_LEAST_BYTES = (size_t)1 << 20;

struct scratch {
    void *data;
    size_t size_bytes;
    bool from_library;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gemmd *_Atomic connection; /* Set once, and left open: other threads may outlive exit(). */
static enum offload_device device;
static double rest_until_s;
static struct scratch spare;
static atomic_flag warned = ATOMIC_FLAG_INIT;

/* With no endpoint set, the library is probably preloaded on a host that has no daemon. */
static void warn_once(void)
{
    const char *endpoint = getenv("GEMMD_ENDPOINT");
    if (endpoint && *endpoint && !atomic_flag_test_and_set(&warned))
        fprintf(stderr, "gemmd_blas: using the local BLAS, since %s cannot be used: %s\n", endpoint,
                gemmd_error());
}

/* With the lock held. */
static void rest(double lost_s)
{
    warn_once();
    device = OFFLOAD_NONE;
    rest_until_s = host_now_s() + REST_S + REST_PER_LOST_S * lost_s;
}

static enum offload_device find_device(void)
{
    gemmd *opened = connection;
    if (!opened && gemmd_connect(NULL, &opened) != GEMMD_OK)
        return OFFLOAD_NONE;
    connection = opened;
    gemmd_info info = GEMMD_INFO_INIT;
    if (gemmd_ping(opened, &info) != GEMMD_OK)
        return OFFLOAD_NONE;
    return strcmp(info.device_name, "cpu") == 0 ? OFFLOAD_CPU : OFFLOAD_GPU;
}

enum offload_device offload_connect(void)
{
    pthread_mutex_lock(&lock);
    if (device == OFFLOAD_NONE && host_now_s() >= rest_until_s) {
        double start_s = host_now_s();
        device = find_device();
        if (device == OFFLOAD_NONE)
            rest(host_now_s() - start_s);
    }
    enum offload_device found = device;
    pthread_mutex_unlock(&lock);
    return found;
}

static void scratch_free(struct scratch scratch)
{
    if (scratch.from_library)
        gemmd_free(connection, scratch.data);
    else
        free(scratch.data);
}

static struct scratch scratch_swap_spare(struct scratch scratch)
{
    pthread_mutex_lock(&lock);
    struct scratch old = spare;
    spare = scratch;
    pthread_mutex_unlock(&lock);
    return old;
}

/* Its data is NULL if there is no memory. */
static struct scratch scratch_take(size_t size_bytes)
{
    struct scratch scratch = scratch_swap_spare((struct scratch){0});
    if (scratch.size_bytes >= size_bytes)
        return scratch;
    scratch_free(scratch);
    scratch.size_bytes = size_bytes > SCRATCH_LEAST_BYTES ? size_bytes : SCRATCH_LEAST_BYTES;
    scratch.from_library = scratch.size_bytes <= SCRATCH_KEPT_BYTES &&
                           gemmd_alloc(connection, scratch.size_bytes, &scratch.data) == GEMMD_OK;
    if (!scratch.from_library)
        scratch.data = malloc(scratch.size_bytes);
    return scratch;
}

static void scratch_give_back(struct scratch scratch)
{
    scratch_free(scratch.from_library ? scratch_swap_spare(scratch) : scratch);
}

static gemmd_view input_view(gemmd_type type, int64_t rows, int64_t cols, struct gemm_input input)
{
    gemmd_view view = gemmd_matrix(type, rows, cols, input.data);
    view.row_stride = input.transpose == BLAS_PLAIN ? input.ld : 1;
    view.col_stride = input.transpose == BLAS_PLAIN ? 1 : input.ld;
    return view;
}

static gemmd_status multiply(const struct gemm *gemm, void *result)
{
    gemmd_type type = gemm->element_bytes == sizeof(float) ? GEMMD_F32 : GEMMD_F64;
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = input_view(type, gemm->m, gemm->k, gemm->a);
    problem.b = input_view(type, gemm->k, gemm->n, gemm->b);
    problem.d = gemmd_matrix(type, gemm->m, gemm->n, result);
    problem.alpha = gemm->alpha;
    problem.beta = gemm->beta;
    if (gemm->beta != 0) {
        struct gemm_input c = {gemm->c, gemm->ldc, BLAS_PLAIN};
        problem.c = input_view(type, gemm->m, gemm->n, c);
    }
    return gemmd_matmul(connection, &problem, 1, NULL);
}

static void copy_to_c(const struct gemm *gemm, const char *result)
{
    size_t row_bytes = (size_t)gemm->n * gemm->element_bytes;
    size_t pitch_bytes = (size_t)gemm->ldc * gemm->element_bytes;
    for (size_t row = 0; row < (size_t)gemm->m; row++)
        memcpy((char *)gemm->c + row * pitch_bytes, result + row * row_bytes, row_bytes);
}

/* A refusal, as of a product that is too large, says nothing about the next call. */
static void note_failure(gemmd_status status, double start_s)
{
    warn_once();
    if (status != GEMMD_DISCONNECTED && status != GEMMD_DEVICE_LOST)
        return;
    pthread_mutex_lock(&lock);
    rest(host_now_s() - start_s);
    pthread_mutex_unlock(&lock);
}

bool offload_run(const struct gemm *gemm)
{
    double start_s = host_now_s();
    struct gemm rows = gemm_row_major(gemm);
    struct scratch scratch = scratch_take((size_t)rows.m * (size_t)rows.n * rows.element_bytes);
    if (!scratch.data)
        return false;
    gemmd_status status = multiply(&rows, scratch.data);
    if (status != GEMMD_OK) {
        note_failure(status, start_s);
        scratch_free(scratch); /* With the connection lost, it is no longer a region. */
        return false;
    }
    copy_to_c(&rows, scratch.data);
    scratch_give_back(scratch);
    return true;
}

/* The lock is made anew rather than taken around the fork: its holder may be waiting for a lock of
 * libgemmd's, which that library's own fork handler has taken. The spare is the parent's region. */
void offload_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    spare = (struct scratch){0};
}
