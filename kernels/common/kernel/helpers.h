/* The small kernels that run round a product, for every family. Each function returns a
 * cudaError_t. */
#ifndef KERNELS_COMMON_KERNEL_HELPERS_H
#define KERNELS_COMMON_KERNEL_HELPERS_H

#include "kernels/common/task.h"
#include "proto/problem/pass.h"

struct CUstream_st;

struct helper_stream {
    struct CUstream_st *stream;
    bool early; /* The GPU has programmatic dependent launch. */
};

/* Each readies a kernel on the current device. */
int scan_load(void);
int reduce_load(void);
int upload_load(void);
int route_load(void);
int select_load(void);
int strips_load(void);

/* Turns the sizes of one ragged task into its stretches. */
struct scan_item {
    const void *sizes; /* NULL for one group that takes the whole length. */
    int64_t stride;
    struct stretch *stretches; /* Room for groups + 1. */
    struct ragged_fault *fault;
    int32_t groups;
    int32_t lead, length; /* What the groups may take of the ragged dimension. */
    int32_t tile_rows;
    bool wide; /* The sizes are int64. */
    bool ragged_k;
};

int scan_start(struct helper_stream on, const struct scan_item *items, int32_t count);

/* Adds up the splits of the reductions that task_split made, in order, and runs the epilogue. */
int reduce_start(struct helper_stream on, const struct task *reductions, int32_t count);

/* One pass: a route, a select, and any other. */
int route_start(struct helper_stream on, const struct pass *pass);
int select_start(struct helper_stream on, const struct pass *pass);
int strips_start(struct helper_stream on, const struct pass *pass);

/* Copies a table from pinned memory, in whole 16-byte words. Nothing earlier in the stream may
 * still use `to`. It is a kernel because a copy engine may be busy with a long transfer. */
int upload_start(struct helper_stream on, void *to, const void *from, size_t size_bytes);

#endif
