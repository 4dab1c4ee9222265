/* Gather, scatter and repack: a list of strided copies in one kernel. One thread uses a
 * `struct copier` at a time, with its CUDA device current. */
#ifndef KERNELS_COPY_COPY_H
#define KERNELS_COPY_COPY_H

#include "proto/problem/problem.h"

struct CUstream_st;

struct copier;

/* A word of pinned host memory, set to `value` once the copies and all earlier work in the stream
 * have ended and their writes are visible to the host. */
struct copy_signal {
    uint32_t *flag;
    uint32_t value;
};

/* Loads the kernels, so that copier_run need not. */
enum status copier_create(struct CUstream_st *stream, struct copier **copier, struct error *error);
void copier_destroy(struct copier *copier);

/* Enqueues independent copies, and then `signal` unless it is NULL. The list may be empty, and may
 * be reused on return. Only the bytes of each `to` are written, but a read may take in the whole
 * aligned 16 bytes around an element. A failure is STATUS_DEVICE_LOST. */
enum status copier_run(struct copier *copier, const struct copy *copies, size_t count,
                       const struct copy_signal *signal, struct error *error);

#endif
