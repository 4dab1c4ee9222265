#include "daemon/device/cuda_lane.h"

#include <sys/param.h>

#include "kernels/copy/shape.h"
#include "proto/host.h"

enum {
    FLAG_BYTES = 64, /* A cache line to itself. */
    CHECK_INTERVAL_NS = 2000000,

    /* A copy engine pays for each line, and the host for each group. */
    ENGINE_SHORTEST_LINE_BYTES = 256,
    ENGINE_MOST_GROUPS = 16,
    ENGINE_MOST_RUNS = 64,
    ENGINE_LONGEST_PITCH_BYTES = INT32_MAX
};

static enum status find_write_value(struct cuda_lane *lane, struct error *error)
{
    void *function = NULL;
    const cudaError_t result = cudaGetDriverEntryPointByVersion("cuStreamWriteValue32", &function,
                                                                12000, cudaEnableDefault, NULL);
    if (result != cudaSuccess || !function)
        return failure(error, STATUS_NOT_FOUND, "the NVIDIA driver lacks cuStreamWriteValue32");
    lane->write_value = (PFN_cuStreamWriteValue32_v11070)function;
    return STATUS_OK;
}

enum status cuda_lane_init(struct cuda_lane *lane, bool urgent, struct error *error)
{
    int low, high;
    if (cuda_status(cudaDeviceGetStreamPriorityRange(&low, &high), "query the GPU", error) ||
        cuda_status(
            cudaStreamCreateWithPriority(&lane->stream, cudaStreamNonBlocking, urgent ? high : low),
            "create a stream", error) ||
        cuda_status(cudaHostAlloc((void **)&lane->flag, FLAG_BYTES, cudaHostAllocMapped),
                    "allocate pinned memory", error) ||
        find_write_value(lane, error))
        return error->status;
    *lane->flag = 0;
    return copier_create(lane->stream, &lane->copier, error);
}

void cuda_lane_fini(struct cuda_lane *lane)
{
    if (!lane->stream)
        return;
    cudaStreamSynchronize(lane->stream);
    copier_destroy(lane->copier);
    cudaFreeHost(lane->flag);
    cudaStreamDestroy(lane->stream);
}

static bool pitch_suits_engine(int64_t pitch_bytes, int64_t line_bytes)
{
    return pitch_bytes >= line_bytes && pitch_bytes <= ENGINE_LONGEST_PITCH_BYTES;
}

static bool suits_engine(const struct copy *copy, const struct copy_shape *shape)
{
    if (!copy->from.data || shape->method != COPY_LINES || copy->to.groups > ENGINE_MOST_GROUPS)
        return false;
    return shape->rows == 1 || (shape->cols >= ENGINE_SHORTEST_LINE_BYTES &&
                                pitch_suits_engine(shape->to.row_bytes, shape->cols) &&
                                pitch_suits_engine(shape->from.row_bytes, shape->cols));
}

static cudaError_t copy_lines(cudaStream_t stream, void *to, const void *from,
                              const struct copy_shape *shape)
{
    if (shape->rows == 1)
        return cudaMemcpyAsync(to, from, shape->cols, cudaMemcpyDefault, stream);
    return cudaMemcpy2DAsync(to, shape->to.row_bytes, from, shape->from.row_bytes, shape->cols,
                             shape->rows, cudaMemcpyDefault, stream);
}

/* Copies with no gaps, which one call to the driver starts together. */
struct runs {
    void *to[ENGINE_MOST_RUNS];
    const void *from[ENGINE_MOST_RUNS];
    size_t sizes_bytes[ENGINE_MOST_RUNS];
    size_t count;
};

static cudaError_t copy_runs(cudaStream_t stream, const struct runs *runs)
{
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream,
                                              .flags = cudaMemcpyFlagPreferOverlapWithCompute};
    size_t first = 0;
    if (runs->count == 0)
        return cudaSuccess;
    if (runs->count == 1)
        return cudaMemcpyAsync(runs->to[0], runs->from[0], runs->sizes_bytes[0], cudaMemcpyDefault,
                               stream);
    return cudaMemcpyBatchAsync(runs->to, runs->from, runs->sizes_bytes, runs->count, &attributes,
                                &first, 1, stream);
}

static enum status transfer(struct cuda_lane *lane, const struct copy *copy, struct runs *runs,
                            struct error *error)
{
    if (matrix_is_empty(&copy->to))
        return STATUS_OK;
    const struct copy_shape shape = copy_shape_plan(copy);
    if (!suits_engine(copy, &shape))
        return copier_run(lane->copier, copy, 1, NULL, error);
    if (shape.rows == 1 && copy->to.groups == 1 && runs->count < ENGINE_MOST_RUNS) {
        runs->to[runs->count] = copy->to.data;
        runs->from[runs->count] = copy->from.data;
        runs->sizes_bytes[runs->count++] = shape.cols;
        return STATUS_OK;
    }
    for (int64_t group = 0; group < copy->to.groups; group++)
        if (cuda_status(copy_lines(lane->stream, matrix_group(&copy->to, group).data,
                                   matrix_group(&copy->from, group).data, &shape),
                        "start a copy", error))
            return error->status;
    return STATUS_OK;
}

/* The stream itself raises the flag. A kernel would have to wait for room beside the products,
 * which take all of every multiprocessor's registers. */
enum status cuda_lane_transfer(struct cuda_lane *lane, const struct batch *batch,
                               struct error *error)
{
    struct runs runs = {.count = 0};
    for (size_t i = 0; i < batch->copy_in_count; i++)
        if (transfer(lane, &batch->copies_in[i], &runs, error) != STATUS_OK)
            return error->status;
    if (cuda_status(copy_runs(lane->stream, &runs), "start copies", error))
        return error->status;
    const CUresult result =
        lane->write_value(lane->stream, (CUdeviceptr)lane->flag, (uint32_t)lane->started + 1, 0);
    lane->started++;
    /* The driver and the runtime number their errors alike. */
    return cuda_status((cudaError_t)result, "mark the end of a transfer", error);
}

enum status cuda_lane_compute(struct cuda_lane *lane, struct kernels *kernels,
                              const struct batch *batch, struct error *error)
{
    if (copier_run(lane->copier, batch->copies_in, batch->copy_in_count, NULL, error) ||
        (batch->problem_count > 0 &&
         kernels_multiply(kernels, batch->problems, batch->problem_count, error)))
        return error->status;
    const struct copy_signal signal = {lane->flag, (uint32_t)lane->started + 1};
    const enum status status =
        copier_run(lane->copier, batch->copies_out, batch->copy_out_count, &signal, error);
    lane->started++;
    return status;
}

/* After an error the flag never rises, so the stream is asked too. That takes the driver's lock and
 * a microsecond or two, and is kept for a lane that has been silent for a while. */
enum status cuda_lane_poll(struct cuda_lane *lane, struct error *error)
{
    if (lane->ended == lane->submitted)
        return STATUS_OK;
    const uint32_t news = __atomic_load_n(lane->flag, __ATOMIC_ACQUIRE) - (uint32_t)lane->ended;
    if (news > 0) {
        /* The GPU can be done before the launcher is, and the core reuses an ended batch. */
        const uint64_t started = lane->started;
        lane->ended = MIN(lane->ended + news, started);
        lane->check_at_ns = 0;
        return STATUS_OK;
    }
    const uint64_t time_ns = host_now_ns(), check_at_ns = lane->check_at_ns;
    if (time_ns < check_at_ns)
        return STATUS_OK;
    lane->check_at_ns = time_ns + CHECK_INTERVAL_NS;
    const cudaError_t result = check_at_ns == 0 ? cudaSuccess : cudaStreamQuery(lane->stream);
    return result == cudaErrorNotReady ? STATUS_OK : cuda_status(result, "finish a batch", error);
}
