/* One of a GPU's lanes: a stream, and a word of host memory in which the GPU counts the batches
 * that have ended. Reading that word is the quickest way to learn of an end. */
#ifndef DAEMON_DEVICE_CUDA_LANE_H
#define DAEMON_DEVICE_CUDA_LANE_H

#include <cudaTypedefs.h>

#include "daemon/device/cuda_gpu.h"
#include "daemon/device/device.h"
#include "kernels/copy/copy.h"
#include "kernels/kernels.h"

struct cuda_lane {
    cudaStream_t stream;
    struct copier *copier;
    PFN_cuStreamWriteValue32_v11070 write_value;
    uint32_t *flag;           /* The low bits of the count. */
    _Atomic uint64_t started; /* Those that the launcher has let go of. The rest is the core's. */
    uint64_t submitted, ended;
    uint64_t check_at_ns; /* When to look for an error if nothing has ended by then, or 0. */
};

/* All but cuda_lane_poll need the lane's GPU to be current. `lane` starts zeroed, and may be
 * finished after a failed start. An urgent lane's blocks run before those of the others. */
enum status cuda_lane_init(struct cuda_lane *lane, bool urgent, struct error *error);
void cuda_lane_fini(struct cuda_lane *lane);

/* Starts a batch of copies, on the copy engines where the strides allow. */
enum status cuda_lane_transfer(struct cuda_lane *lane, const struct batch *batch,
                               struct error *error);

/* Starts a batch's gather, products and scatter. `kernels` is on the lane's stream. */
enum status cuda_lane_compute(struct cuda_lane *lane, struct kernels *kernels,
                              const struct batch *batch, struct error *error);

/* Brings `ended` up to date. */
enum status cuda_lane_poll(struct cuda_lane *lane, struct error *error);

#endif
