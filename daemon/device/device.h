/* A device: memory, and three lanes that each run launches.
 *
 * The core plans every copy and product, so a device only executes. Functions run on the core's
 * thread and return at once, except those marked as blocking, which workers call at any time and
 * several at once.
 */
#ifndef DAEMON_DEVICE_DEVICE_H
#define DAEMON_DEVICE_DEVICE_H

#include "kernels/layout.h"
#include "proto/problem/pass.h"

/* Lanes run side by side, with no order between them. */
enum lane {
    LANE_UPLOAD,
    LANE_COMPUTE,
    LANE_DOWNLOAD,
    LANE_COUNT
};

/* The most launches that the core has in one lane. */
enum {
    LANE_DEPTH = 3
};

/* Three phases, one after the other: copies in, then problems and passes, then copies out. The
 * entries within a phase are independent. */
struct stage {
    struct copy *copies_in, *copies_out;
    struct problem *problems;
    struct pass *passes;
    size_t copy_in_count, problem_count, pass_count, copy_out_count;
};

/* How a launch stands to the earlier ones in its lane. They are counted as ended in order anyway.
 */
enum launch_order {
    LAUNCH_FOLLOWS,  /* It sees all that they wrote. */
    LAUNCH_OVERLAPS, /* It has nothing to do with those in flight, and may run beside them. */
    LAUNCH_ALONE     /* They have all ended. */
};

/* One or more stages, each of which sees all that those before it wrote. The upload and download
 * lanes get one stage, of `copies_in` only: transfers from or to pinned host memory, repacks within
 * the device, and fills with zeros. All of it stays valid until the launch has ended. */
struct launch {
    const struct stage *stages;
    size_t stage_count;
    enum launch_order order;
};

static inline bool launch_has_problems(const struct launch *launch)
{
    for (size_t i = 0; i < launch->stage_count; i++)
        if (launch->stages[i].problem_count > 0)
            return true;
    return false;
}

enum memory {
    MEMORY_DEVICE,
    MEMORY_PINNED,
    MEMORY_COUNT
};

struct device;

struct device_ops {
    void (*destroy)(struct device *device);

    /* Planning, as kernels/planner.h describes it. */
    struct layout_rule (*layout)(const struct device *device, const struct problem *problem,
                                 enum operand operand);
    uint32_t (*summation)(const struct device *device, const struct problem *problem);
    struct slice_shape (*slice)(const struct device *device, const struct problem *problem);
    uint64_t (*cost_ns)(const struct device *device, const struct problem *problem);
    bool (*gates)(const struct device *device, const struct problem *problem); /* NULL for none. */

    /* Blocking. Memory is aligned to 256 bytes, has any contents, and is NULL when there is none.
     * Pinned memory has one address for the host and every device. */
    void *(*memory_create)(struct device *device, enum memory kind, uint64_t size_bytes);

    /* Blocking. Gives back whole pages of device memory. Their addresses stay reserved until
     * memory_destroy, by when every page of device memory must have been trimmed. */
    void (*memory_trim)(struct device *device, void *data, uint64_t size_bytes);
    void (*memory_destroy)(struct device *device, enum memory kind, void *data,
                           uint64_t size_bytes);

    /* Blocking. Makes mapped pages usable as pinned memory, on every device. */
    bool (*pin)(struct device *device, void *data, uint64_t size_bytes);
    void (*unpin)(struct device *device, void *data);

    /* Blocking. Copies ordinary host memory to the device. */
    bool (*write)(struct device *device, void *to, const void *from, uint64_t size_bytes);

    /* Starts a launch; and counts the lane's launches that have ended since the start, with all
     * their writes visible to the host and the other lanes. A failure of either means that the
     * device is lost, and will touch no memory again. `poll` is called in a tight loop. */
    enum status (*submit)(struct device *device, enum lane lane, const struct launch *launch,
                          struct error *error);
    enum status (*poll)(struct device *device, enum lane lane, uint64_t *ended,
                        struct error *error);

    /* The kernel variants in use, by index from 0. False past the last. */
    bool (*variant)(const struct device *device, int index, const char **name, uint64_t *launches);
};

enum {
    DEVICE_MODEL_BYTES = 64
};

struct device {
    const struct device_ops *ops;
    char name[16];                  /* "cpu" or "cuda:0" */
    char model[DEVICE_MODEL_BYTES]; /* "NVIDIA H100 80GB HBM3" */
    uint64_t memory_bytes;          /* What memory_create could give at the start. */
    uint64_t page_bytes;            /* Of device memory: a power of two, at most 2 MiB. */
    uint64_t workspace_bytes;       /* Device memory that it holds for itself. */
    uint64_t quantum_ns;            /* How far to queue ahead while sessions compete. */
    uint64_t bus_bytes_per_ns;      /* Of copies to or from the host... */
    uint64_t copy_bytes_per_ns;     /* ...and within the device. */
    bool is_host;                   /* Its memory is the host's own. */
    bool stacks; /* A row's bits do not depend on m, so problems may be stacked. */
    bool sifts;  /* Its products and selects take a sieve. */
    bool wakes;  /* It calls options.wake when a launch ends, so none need poll. */
};

/* Blocking. Undoes a memory_create of which nothing has been trimmed. */
static inline void device_free_memory(struct device *device, enum memory kind, void *data,
                                      uint64_t size_bytes)
{
    if (kind == MEMORY_DEVICE)
        device->ops->memory_trim(device, data, size_bytes);
    device->ops->memory_destroy(device, kind, data, size_bytes);
}

/* For testing the daemon's response to a broken device. */
enum device_fault {
    DEVICE_FAULT_NONE,
    DEVICE_FAULT_ERROR,
    DEVICE_FAULT_HANG
};

struct device_options {
    bool portable_kernels;
    int cpu_threads; /* 0: one for each processor. */

    /* Strikes the first launch with problems after `fault_after` of them. On a GPU the error is a
     * real sticky one, and the hang is a kernel that spins. */
    enum device_fault fault;
    uint64_t fault_after;

    void (*wake)(void *context); /* May be called from any thread. */
    void *wake_context;
};

enum status cpu_device_create(const struct device_options *options, struct device **device,
                              struct error *error);

/* STATUS_NOT_FOUND, with the reason, when the build has no CUDA or the host has no driver or no
 * such GPU. STATUS_UNSUPPORTED when the GPU is too old. Any other failure is of a driver or a GPU
 * that is there, but does not work. cuda_device_model does not open the GPU. */
enum status cuda_device_count(int *count, struct error *error);
enum status cuda_device_model(int ordinal, char model[DEVICE_MODEL_BYTES], struct error *error);
enum status cuda_device_create(int ordinal, const struct device_options *options,
                               struct device **device, struct error *error);

#endif
