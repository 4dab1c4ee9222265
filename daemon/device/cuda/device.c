/* The cuda device. It keeps no state for a thread: each call makes its GPU current. */
#include "daemon/device/cuda/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/device/cuda/lane.h"
#include "daemon/device/cuda/pager.h"
#include "daemon/device/launcher.h"
#include "daemon/system/capacity.h"

enum {
    QUANTUM_NS = 300000,
    BUS_BYTES_PER_NS = 40,
    COPY_BYTES_PER_NS = 1000,
    LAUNCHER_LINGER_NS = 200000,
    LAUNCHER_PROCESSORS = 4,          /* With fewer, its polling would take one from the clients. */
    ALLOCATION_UNIT_BYTES = 256,      /* The copy kernel reads whole vectors. */
    DRIVER_RESERVE_BYTES = 128 << 20, /* For page tables and the like. */
};

struct cuda_device {
    struct device base;
    int ordinal;
    struct cuda_lane lanes[LANE_COUNT];
    struct pager pager;
    struct launcher *launcher;
    enum device_fault fault;
    uint64_t launches_until_fault;
    struct error loss; /* Why the device was lost, once it has been. */
};

static struct cuda_device *cuda_of(const struct device *device)
{
    return (struct cuda_device *)device;
}

struct kernels *cuda_device_kernels(const struct device *device)
{
    return cuda_of(device)->lanes[LANE_COMPUTE].tracks->kernels;
}

static const struct gpu_model *gpu_of(const struct device *device)
{
    return kernels_gpu(cuda_device_kernels(device));
}

/* The runtime keeps a thread's last failure, and would report it again after a later launch. */
static bool succeeded(cudaError_t result)
{
    if (result != cudaSuccess)
        (void)cudaGetLastError();
    return result == cudaSuccess;
}

static bool enter(const struct device *device)
{
    return succeeded(cudaSetDevice(cuda_of(device)->ordinal));
}

static void destroy(struct device *device)
{
    struct cuda_device *cuda = cuda_of(device);
    launcher_destroy(cuda->launcher);
    enter(device);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        cuda_lane_fini(&cuda->lanes[lane]);
    free(cuda);
}

static struct layout_rule layout(const struct device *device, const struct problem *problem,
                                 enum operand operand)
{
    return planner_layout(gpu_of(device), problem, operand);
}

static uint32_t summation(const struct device *device, const struct problem *problem)
{
    return planner_summation(gpu_of(device), problem);
}

static struct slice_shape slice(const struct device *device, const struct problem *problem)
{
    return planner_slice(gpu_of(device), problem);
}

static uint64_t cost_ns(const struct device *device, const struct problem *problem)
{
    return planner_cost_ns(gpu_of(device), problem);
}

static bool gates(const struct device *device, const struct problem *problem)
{
    return planner_gates(gpu_of(device), problem);
}

static void *memory_create(struct device *device, enum memory kind, uint64_t size_bytes)
{
    if (size_bytes > INT64_MAX || !enter(device))
        return NULL;
    const uint64_t last_byte = size_bytes > 0 ? size_bytes - 1 : 0;
    const uint64_t whole_bytes = (last_byte | (ALLOCATION_UNIT_BYTES - 1)) + 1;
    if (kind == MEMORY_DEVICE)
        return pager_create_range(&cuda_of(device)->pager, whole_bytes);
    void *data;
    const unsigned flags = cudaHostAllocPortable | cudaHostAllocMapped;
    return succeeded(cudaHostAlloc(&data, whole_bytes, flags)) ? data : NULL;
}

static void memory_trim(struct device *device, void *data, uint64_t size_bytes)
{
    if (enter(device))
        pager_trim(&cuda_of(device)->pager, data, size_bytes);
}

static void memory_destroy(struct device *device, enum memory kind, void *data, uint64_t size_bytes)
{
    if (!enter(device))
        return;
    if (kind == MEMORY_DEVICE)
        pager_destroy_range(&cuda_of(device)->pager, data, size_bytes);
    else
        succeeded(cudaFreeHost(data));
}

static void unpin(struct device *device, void *data)
{
    if (enter(device))
        succeeded(cudaHostUnregister(data));
}

static bool pin(struct device *device, void *data, uint64_t size_bytes)
{
    const unsigned flags = cudaHostRegisterPortable | cudaHostRegisterMapped;
    if (!enter(device) || !succeeded(cudaHostRegister(data, size_bytes, flags)))
        return false;
    /* Some platforms give the GPU an address of its own for such pages. */
    void *seen = NULL;
    if (succeeded(cudaHostGetDevicePointer(&seen, data, 0)) && seen == data)
        return true;
    unpin(device, data);
    return false;
}

static bool write_memory(struct device *device, void *to, const void *from, uint64_t size_bytes)
{
    return enter(device) &&
           succeeded(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyHostToDevice,
                                     cudaStreamPerThread)) &&
           succeeded(cudaStreamSynchronize(cudaStreamPerThread));
}

/* A sticky error has stopped all work already. After any other, earlier launches must run out
 * before the core may give their memory back. */
static enum status lose(struct cuda_device *cuda, struct error *error)
{
    if (cuda->loss.status == STATUS_OK) {
        error_format(&cuda->loss, STATUS_DEVICE_LOST, "%s: %s", cuda->base.name, error->message);
        launcher_settle(cuda->launcher);
        for (int lane = 0; lane < LANE_COUNT; lane++)
            cuda_lane_settle(&cuda->lanes[lane]);
    }
    *error = cuda->loss;
    return STATUS_DEVICE_LOST;
}

static enum status start(void *context, enum lane index, const struct launch *launch,
                         struct error *error)
{
    struct cuda_device *cuda = context;
    struct cuda_lane *lane = &cuda->lanes[index];
    if (cuda_status(cudaSetDevice(cuda->ordinal), "use the GPU", error))
        return error->status;
    if (index != LANE_COMPUTE)
        return cuda_lane_transfer(lane, launch, error);
    const bool strikes = cuda->fault != DEVICE_FAULT_NONE && launch_has_problems(launch) &&
                         cuda->launches_until_fault-- == 0;
    return cuda_lane_compute(lane, launch, strikes ? cuda->fault : DEVICE_FAULT_NONE, error);
}

static enum status poll_lane(struct device *device, enum lane lane, uint64_t *ended,
                             struct error *error)
{
    struct cuda_device *cuda = cuda_of(device);
    const struct error *unstarted = launcher_failure(cuda->launcher);
    if (unstarted)
        *error = *unstarted;
    const bool lost = cuda->loss.status || unstarted || cuda_lane_poll(&cuda->lanes[lane], error);
    *ended = cuda->lanes[lane].ended;
    return lost ? lose(cuda, error) : STATUS_OK;
}

/* A launch that cannot be started shows at the next poll. */
static enum status submit(struct device *device, enum lane lane, const struct launch *launch,
                          struct error *error)
{
    struct cuda_device *cuda = cuda_of(device);
    if (cuda->loss.status)
        return lose(cuda, error);
    cuda->lanes[lane].submitted++;
    launcher_submit(cuda->launcher, lane, launch);
    return STATUS_OK;
}

static bool variant(const struct device *device, int index, const char **name, uint64_t *launches)
{
    const struct track *tracks = cuda_of(device)->lanes[LANE_COMPUTE].tracks;
    for (int candidate = 0; candidate < kernels_variant_count(); candidate++) {
        if (!kernels_variant_usable(tracks->kernels, candidate) || index-- != 0)
            continue;
        *name = kernels_variant_name(candidate);
        *launches = 0;
        for (int i = 0; i < COMPUTE_TRACKS; i++)
            *launches += kernels_variant_grids(tracks[i].kernels, candidate);
        return true;
    }
    return false;
}

static const struct device_ops cuda_ops = {
    .destroy = destroy,
    .layout = layout,
    .summation = summation,
    .slice = slice,
    .cost_ns = cost_ns,
    .gates = gates,
    .memory_create = memory_create,
    .memory_trim = memory_trim,
    .memory_destroy = memory_destroy,
    .pin = pin,
    .unpin = unpin,
    .write = write_memory,
    .submit = submit,
    .poll = poll_lane,
    .variant = variant,
};

static enum status acquire(struct cuda_device *cuda, bool portable, struct error *error)
{
    const struct kernels_options options = {.portable = portable};
    for (int lane = 0; lane < LANE_COUNT; lane++)
        if (cuda_lane_init(&cuda->lanes[lane], lane == LANE_COMPUTE ? &options : NULL, error))
            return error->status;
    size_t free_bytes, total_bytes;
    if (pager_init(&cuda->pager, cuda->ordinal, error) ||
        cuda_status(cudaMemGetInfo(&free_bytes, &total_bytes), "query the GPU's memory", error))
        return error->status;
    const uint64_t linger_ns =
        capacity_read("").processors >= LAUNCHER_PROCESSORS ? LAUNCHER_LINGER_NS : 0;
    if (!(cuda->launcher = launcher_create(start, cuda, linger_ns)))
        return failure(error, STATUS_NO_MEMORY, "cannot start a thread for %s", cuda->base.name);
    cuda->base.memory_bytes =
        free_bytes > DRIVER_RESERVE_BYTES ? free_bytes - DRIVER_RESERVE_BYTES : 0;
    cuda->base.workspace_bytes =
        COMPUTE_TRACKS * kernels_workspace_bytes(cuda_device_kernels(&cuda->base));
    return STATUS_OK;
}

enum status cuda_device_create(int ordinal, const struct device_options *options,
                               struct device **device, struct error *error)
{
    struct cudaDeviceProp properties;
    if (cuda_gpu_select(ordinal, &properties, error) != STATUS_OK)
        return error->status;
    struct cuda_device *cuda = malloc(sizeof *cuda);
    if (!cuda)
        return failure(error, STATUS_NO_MEMORY, "no memory for cuda:%d", ordinal);
    *cuda = (struct cuda_device){
        .base = {.ops = &cuda_ops,
                 .page_bytes = PAGER_PAGE_BYTES,
                 .quantum_ns = QUANTUM_NS,
                 .bus_bytes_per_ns = BUS_BYTES_PER_NS,
                 .copy_bytes_per_ns = COPY_BYTES_PER_NS,
                 .stacks = true,
                 .sifts = true},
        .ordinal = ordinal,
        .fault = options->fault,
        .launches_until_fault = options->fault_after,
    };
    snprintf(cuda->base.name, sizeof cuda->base.name, "cuda:%hu", (unsigned short)ordinal);
    snprintf(cuda->base.model, sizeof cuda->base.model, "%.*s", (int)sizeof cuda->base.model - 1,
             properties.name);
    if (acquire(cuda, options->portable_kernels, error) != STATUS_OK) {
        destroy(&cuda->base);
        return error->status;
    }
    *device = &cuda->base;
    return STATUS_OK;
}
