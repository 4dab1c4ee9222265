/* The small kernels that run round a product, for both families. Each function returns a
 * cudaError_t. */
#ifndef KERNELS_COMMON_HELPERS_H
#define KERNELS_COMMON_HELPERS_H

#include "kernels/task.h"

struct CUstream_st;

struct helper_stream {
    struct CUstream_st *stream;
    bool early; /* The GPU has programmatic dependent launch. */
};

/* Each readies a kernel on the current device. */
int scan_load(void);
int reduce_load(void);
int upload_load(void);

/* Turns the sizes of one ragged task into its segments. */
struct scan_job {
    const void *sizes;
    int64_t stride;
    struct segment *segments; /* Room for groups + 1. */
    struct ragged_fault *fault;
    int32_t groups, length; /* The length of the ragged dimension. */
    int32_t tile_rows;
    bool wide; /* The sizes are int64. */
    bool ragged_k;
};

int scan_start(struct helper_stream on, const struct scan_job *jobs, int32_t count);

/* Adds up the splits of the reductions that task_split made, in order, and runs the epilogue. */
int reduce_start(struct helper_stream on, const struct task *reductions, int32_t count);

/* Copies a table from pinned memory, in whole 16-byte words. Nothing earlier in the stream may
 * still use `to`. It is a kernel because a copy engine may be busy with a long transfer. */
int upload_start(struct helper_stream on, void *to, const void *from, size_t size_bytes);

#endif
