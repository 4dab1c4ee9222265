/* A case's operands on the device. They come in several sets, used in turn, so that no call finds
 * its inputs in the L2 cache. */
#ifndef TESTS_BENCH_KERNELS_WORKLOAD_H
#define TESTS_BENCH_KERNELS_WORKLOAD_H

#include "proto/problem/problem.h"
#include "tests/bench/gpu/gpu.h"
#include "tests/bench/kernels/cases.h"

enum {
    WORKLOAD_MOST = 256 /* Problems, or groups. */
};

struct workload {
    cudaStream_t stream;
    int64_t l2_bytes;
    struct gpu_buffer inputs, outputs, device_sizes, verdict;
    struct ragged_fault *fault;

    const struct kernel_case *source;
    struct problem problems[WORKLOAD_MOST]; /* Until workload_problem, `data` holds offsets. */
    size_t count;
    int32_t sizes[WORKLOAD_MOST];
    size_t input_bytes, output_bytes; /* Of one set. */
    int sets, last_set;
    double flops, moved_bytes; /* The least that one call must do. */
};

/* It lasts as long as the process, and keeps its memory from case to case. */
struct workload *workload_open(cudaStream_t stream, int64_t l2_bytes);

/* Lays the case out, and fills its inputs. */
void workload_load(struct workload *workload, const struct kernel_case *c);

/* The set that has rested longest. */
int workload_next_set(struct workload *workload);

struct problem workload_problem(const struct workload *workload, int set, size_t index);

/* Fills a set's outputs with NaN. */
void workload_poison(struct workload *workload, int set);

/* Waits for the stream and checks a set's outputs, allowing `slack` times the usual error of a sum.
 * A failure is described in the row. */
bool workload_check(struct workload *workload, int set, double slack, const char *who,
                    struct row *row);

#endif
