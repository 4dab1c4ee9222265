#include "daemon/device/cuda/lane.h"

#include <string.h>

#include "daemon/device/cuda/engine.h"
#include "daemon/device/cuda/fault.h"
#include "kernels/common/dispatch/driver.h"
#include "proto/base/host.h"

enum {
    FLAGS_BYTES = 64, /* A cache line to themselves. */
    CHECK_INTERVAL_NS = 2000000,
};

static enum status find_write_value(struct cuda_lane *lane, struct error *error)
{
    void *function;
    if (driver_find("cuStreamWriteValue32", &function) != cudaSuccess)
        return failure(error, STATUS_NOT_FOUND, "the NVIDIA driver lacks cuStreamWriteValue32");
    lane->write_value = (PFN_cuStreamWriteValue32_v11070)function;
    return STATUS_OK;
}

static enum status track_init(struct track *track, const struct kernels_options *options,
                              struct error *error)
{
    int low, high;
    if (cuda_status(cudaDeviceGetStreamPriorityRange(&low, &high), "query the GPU", error) ||
        cuda_status(cudaStreamCreateWithPriority(&track->stream, cudaStreamNonBlocking,
                                                 options ? high : low),
                    "create a stream", error) ||
        copier_create(track->stream, &track->copier, error))
        return error->status;
    return options ? kernels_create(track->stream, options, &track->kernels, error) : STATUS_OK;
}

enum status cuda_lane_init(struct cuda_lane *lane, const struct kernels_options *options,
                           struct error *error)
{
    while (lane->track_count < (options ? COMPUTE_TRACKS : 1))
        if (track_init(&lane->tracks[lane->track_count++], options, error))
            return error->status;
    if (cuda_status(cudaEventCreateWithFlags(&lane->join, cudaEventDisableTiming),
                    "create an event", error) ||
        cuda_status(cudaHostAlloc((void **)&lane->flags, FLAGS_BYTES, cudaHostAllocMapped),
                    "allocate pinned memory", error))
        return error->status;
    memset(lane->flags, 0, FLAGS_BYTES);
    return find_write_value(lane, error);
}

void cuda_lane_settle(struct cuda_lane *lane)
{
    for (int i = 0; i < lane->track_count; i++)
        if (lane->tracks[i].stream)
            cudaStreamSynchronize(lane->tracks[i].stream);
}

void cuda_lane_fini(struct cuda_lane *lane)
{
    cuda_lane_settle(lane);
    for (struct track *track = lane->tracks; track < lane->tracks + lane->track_count; track++) {
        kernels_destroy(track->kernels);
        copier_destroy(track->copier);
        if (track->stream)
            cudaStreamDestroy(track->stream);
    }
    if (lane->join)
        cudaEventDestroy(lane->join);
    if (lane->flags)
        cudaFreeHost(lane->flags);
}

static struct copy_signal next_signal(const struct cuda_lane *lane)
{
    return (struct copy_signal){&lane->flags[lane->started % LANE_DEPTH],
                                (uint32_t)lane->started + 1};
}

/* The stream itself raises the flag. A kernel would have to wait for room beside another stream's
 * products, which take all of every multiprocessor's registers. */
static enum status signal_from_stream(struct cuda_lane *lane, struct error *error)
{
    const struct copy_signal signal = next_signal(lane);
    const CUresult result = lane->write_value(lane->tracks[lane->current].stream,
                                              (CUdeviceptr)signal.flag, signal.value, 0);
    /* The driver and the runtime number their errors alike. */
    return cuda_status((cudaError_t)result, "mark the end of a launch", error);
}

enum status cuda_lane_transfer(struct cuda_lane *lane, const struct launch *launch,
                               struct error *error)
{
    const struct stage *stage = launch->stages;
    if (engine_copy(lane->tracks->stream, lane->tracks->copier, stage->copies_in,
                    stage->copy_in_count, error) ||
        signal_from_stream(lane, error))
        return error->status;
    lane->started++;
    return STATUS_OK;
}

static enum status choose_track(struct cuda_lane *lane, enum launch_order order,
                                struct error *error)
{
    const int other = !lane->current;
    if (order == LAUNCH_OVERLAPS) {
        lane->current = other;
        lane->forked = true;
        return STATUS_OK;
    }
    const bool joins = lane->forked && order == LAUNCH_FOLLOWS;
    lane->forked = false;
    cudaError_t result = joins ? cudaEventRecord(lane->join, lane->tracks[other].stream) : 0;
    if (joins && !result)
        result = cudaStreamWaitEvent(lane->tracks[lane->current].stream, lane->join, 0);
    return cuda_status(result, "order two streams", error);
}

static enum status start_stage(const struct track *track, const struct stage *stage,
                               const struct copy_signal *signal, struct error *error)
{
    if (copier_run(track->copier, stage->copies_in, stage->copy_in_count, NULL, error) ||
        (stage->problem_count > 0 &&
         kernels_multiply(track->kernels, stage->problems, stage->problem_count, error)) ||
        (stage->pass_count > 0 &&
         kernels_pass(track->kernels, stage->passes, stage->pass_count, error)))
        return error->status;
    return copier_run(track->copier, stage->copies_out, stage->copy_out_count, signal, error);
}

enum status cuda_lane_compute(struct cuda_lane *lane, const struct launch *launch,
                              enum device_fault fault, struct error *error)
{
    const struct stage *last = &launch->stages[launch->stage_count - 1];
    const struct copy_signal signal = next_signal(lane);
    if (choose_track(lane, launch->order, error))
        return error->status;
    const struct track *track = &lane->tracks[lane->current];
    const bool kernel_signals = last->copy_out_count > 0 || !lane->forked;
    if (fault && cuda_status(cuda_fault_launch(track->stream, fault), "inject a fault", error))
        return error->status;
    for (const struct stage *stage = launch->stages; stage <= last; stage++)
        if (start_stage(track, stage, stage == last && kernel_signals ? &signal : NULL, error))
            return error->status;
    if (!kernel_signals && signal_from_stream(lane, error))
        return error->status;
    lane->started++;
    return STATUS_OK;
}

/* The GPU can be done before the launcher is, and the core reuses a launch that has ended. */
static bool has_ended(const struct cuda_lane *lane, uint64_t number)
{
    return __atomic_load_n(&lane->flags[number % LANE_DEPTH], __ATOMIC_ACQUIRE) ==
               (uint32_t)number + 1 &&
           number < lane->started;
}

/* After an error no flag rises, so a stream is asked too. That takes the driver's lock and a
 * microsecond or two, and is kept for a lane that has been silent for a while. */
enum status cuda_lane_poll(struct cuda_lane *lane, struct error *error)
{
    const uint64_t before = lane->ended;
    while (lane->ended < lane->submitted && has_ended(lane, lane->ended))
        lane->ended++;
    if (lane->ended > before || lane->ended == lane->submitted) {
        lane->check_at_ns = 0;
        return STATUS_OK;
    }
    const uint64_t time_ns = host_now_ns(), check_at_ns = lane->check_at_ns;
    if (time_ns < check_at_ns)
        return STATUS_OK;
    lane->check_at_ns = time_ns + CHECK_INTERVAL_NS;
    const cudaError_t result =
        check_at_ns == 0 ? cudaSuccess : cudaStreamQuery(lane->tracks->stream);
    return result == cudaErrorNotReady ? STATUS_OK : cuda_status(result, "finish a launch", error);
}
