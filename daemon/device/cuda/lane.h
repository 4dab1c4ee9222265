/* One of a GPU's lanes: its streams, and words of host memory in which the GPU marks the end of
 * each launch. Reading those is the quickest way to learn of an end.
 *
 * The compute lane has two tracks. A launch that may overlap those before it changes track, so that
 * it fills the multiprocessors, and the memory bus, as the last one leaves them. */
#ifndef DAEMON_DEVICE_CUDA_LANE_H
#define DAEMON_DEVICE_CUDA_LANE_H

#include <cudaTypedefs.h>

#include "daemon/device/cuda/gpu.h"
#include "daemon/device/device.h"
#include "kernels/copy/copy.h"
#include "kernels/kernels.h"

enum {
    COMPUTE_TRACKS = 2
};

struct track {
    cudaStream_t stream;
    struct copier *copier;
    struct kernels *kernels; /* In the compute lane. */
};

struct cuda_lane {
    struct track tracks[COMPUTE_TRACKS];
    int track_count;
    int current; /* The last launch's track. */
    bool forked; /* The other has work that this one has not been made to wait for. */
    cudaEvent_t join;

    PFN_cuStreamWriteValue32_v11070 write_value;
    uint32_t
        *flags; /* Launch n, counted from 0, sets flag n % LANE_DEPTH to the low bits of n + 1. */
    _Atomic uint64_t started; /* Those that the launcher has let go of. The rest is the core's. */
    uint64_t submitted, ended;
    uint64_t check_at_ns; /* When to look for an error if nothing has ended by then, or 0. */
};

/* All but cuda_lane_poll need the lane's GPU to be current. `lane` starts zeroed, and may be
 * finished after a failed start. Given `options` it is the compute lane, whose blocks run before
 * those of the others. */
enum status cuda_lane_init(struct cuda_lane *lane, const struct kernels_options *options,
                           struct error *error);
void cuda_lane_fini(struct cuda_lane *lane);

/* Waits for all that has been started. */
void cuda_lane_settle(struct cuda_lane *lane);

/* Starts a launch of copies, on the copy engines where the strides allow. */
enum status cuda_lane_transfer(struct cuda_lane *lane, const struct launch *launch,
                               struct error *error);

/* Starts each stage's gather, products and scatter, after the `fault`, if there is one. */
enum status cuda_lane_compute(struct cuda_lane *lane, const struct launch *launch,
                              enum device_fault fault, struct error *error);

/* Brings `ended` up to date. */
enum status cuda_lane_poll(struct cuda_lane *lane, struct error *error);

#endif
