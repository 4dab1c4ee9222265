/* The GPU kernels, behind a C interface. One thread uses a `struct kernels` at a time, with its
 * CUDA device current; but any thread may ask about its variants. */
#ifndef KERNELS_KERNELS_H
#define KERNELS_KERNELS_H

#include "kernels/planner.h"
#include "proto/problem/pass.h"

struct CUstream_st;

/* A stream, with the tables and scratch that its grids need. */
struct kernels;

struct kernels_options {
    bool portable; /* Leave the sm90 kernels unused, even on Hopper. */
};

/* Loads every kernel and makes every allocation, so that kernels_multiply does neither. */
enum status kernels_create(struct CUstream_st *stream, const struct kernels_options *options,
                           struct kernels **kernels, struct error *error);
void kernels_destroy(struct kernels *kernels);

const struct gpu_model *kernels_gpu(const struct kernels *kernels);

/* The device memory that it holds. */
uint64_t kernels_workspace_bytes(const struct kernels *kernels);

/* Enqueues any number of independent problems, of any mix of kinds, in as few grids as it can.
 * They follow all earlier work in the stream. The array may be reused on return. It waits for the
 * device only when earlier calls still hold all of its tables. A failure is STATUS_DEVICE_LOST. */
enum status kernels_multiply(struct kernels *kernels, const struct problem *problems, size_t count,
                             struct error *error);

/* Likewise for passes, with a grid for each. */
enum status kernels_pass(struct kernels *kernels, const struct pass *passes, size_t count,
                         struct error *error);

/* The variants are numbered from 0. Each is a product kernel with one shape of tile. */
int kernels_variant_count(void);
const char *kernels_variant_name(int variant);

/* Whether this GPU, with these options, ever runs the variant; and in how many grids so far. */
bool kernels_variant_usable(const struct kernels *kernels, int variant);
uint64_t kernels_variant_grids(const struct kernels *kernels, int variant);

/* Whether it may run this problem here. All variants that take a problem give the same bits. */
bool kernels_variant_takes(const struct kernels *kernels, int variant,
                           const struct problem *problem);

/* For tests and sweeps: uses `variant`, with its tallest tile, for each problem that it can take
 * and that has no sieve. -1 gives the choice back to the planner. */
void kernels_force_variant(struct kernels *kernels, int variant);

/* Loads a tile by TMA, and checks that each byte lands where wgmma looks for it. It waits for the
 * device. STATUS_UNSUPPORTED where the sm90 kernels are not in use. */
enum status kernels_check_tile_layout(struct kernels *kernels, struct error *error);

#endif
