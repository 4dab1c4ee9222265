#include "daemon/device/self_test/rig.h"

#include <assert.h>
#include <sched.h>
#include <string.h>
#include <time.h>

enum {
    GUARD_BYTES = 256,
    PATIENCE_S = 10
};

enum status rig_init(struct rig *rig, struct device *device, struct error *error)
{
    const struct device_ops *ops = device->ops;
    *rig = (struct rig){
        .device = device,
        .memory = ops->memory_create(device, MEMORY_DEVICE, RIG_ARENA_BYTES),
        .before = ops->memory_create(device, MEMORY_PINNED, RIG_ARENA_BYTES),
        .after = ops->memory_create(device, MEMORY_PINNED, RIG_ARENA_BYTES),
        .fault = ops->memory_create(device, MEMORY_PINNED, sizeof *rig->fault),
    };
    if (rig->memory && rig->before && rig->after && rig->fault)
        return STATUS_OK;
    rig_fini(rig);
    return failure(error, STATUS_NO_MEMORY,
                   "the self-test needs %d MiB on %s and twice that pinned", RIG_ARENA_BYTES >> 20,
                   device->name);
}

static void release(struct rig *rig, enum memory kind, void *data, uint64_t size_bytes)
{
    if (data && !rig->broken)
        device_free_memory(rig->device, kind, data, size_bytes);
}

void rig_fini(struct rig *rig)
{
    release(rig, MEMORY_PINNED, rig->fault, sizeof *rig->fault);
    release(rig, MEMORY_PINNED, rig->after, RIG_ARENA_BYTES);
    release(rig, MEMORY_PINNED, rig->before, RIG_ARENA_BYTES);
    release(rig, MEMORY_DEVICE, rig->memory, RIG_ARENA_BYTES);
}

void rig_clear(struct rig *rig)
{
    rig->used_bytes = GUARD_BYTES;
    memset(rig->before, POISON, GUARD_BYTES);
}

void rig_place(struct rig *rig, struct matrix *matrix, size_t skew_bytes)
{
    const struct extent extent = matrix_extent(matrix);
    const size_t span_bytes = skew_bytes + (size_t)(extent.end - extent.first);
    const size_t taken_bytes = (span_bytes / GUARD_BYTES + 2) * GUARD_BYTES;
    assert(rig->used_bytes + taken_bytes <= RIG_ARENA_BYTES);
    memset(rig->before + rig->used_bytes, POISON, taken_bytes);
    matrix->data = rig->memory + rig->used_bytes + skew_bytes - extent.first;
    rig->used_bytes += taken_bytes;
}

struct matrix rig_view(const struct rig *rig, char *image, const struct matrix *matrix)
{
    struct matrix view = *matrix;
    if (matrix->data)
        view.data = image + ((char *)matrix->data - rig->memory);
    return view;
}

static enum status await(struct rig *rig, enum lane lane, struct error *error)
{
    for (const time_t deadline = time(NULL) + PATIENCE_S;; sched_yield()) {
        const bool late = time(NULL) > deadline;
        uint64_t ended;
        if (rig->device->ops->poll(rig->device, lane, &ended, error) != STATUS_OK)
            return error->status;
        if (ended == rig->started[lane])
            return STATUS_OK;
        if (late)
            return failure(error, STATUS_DEVICE_LOST, "%s has hung for %d s", rig->device->name,
                           PATIENCE_S);
    }
}

enum status rig_run(struct rig *rig, enum lane lane, const struct stage *stage, struct error *error)
{
    const struct launch launch = {stage, 1, LAUNCH_ALONE};
    rig->started[lane]++;
    rig->broken = rig->device->ops->submit(rig->device, lane, &launch, error) != STATUS_OK ||
                  await(rig, lane, error) != STATUS_OK;
    return rig->broken ? error->status : STATUS_OK;
}

static enum status move_image(struct rig *rig, enum lane lane, char *to, char *from,
                              struct error *error)
{
    const struct matrix bytes = {NULL, ELEMENT_UINT8, 1, 1, (int64_t)rig->used_bytes, 0, 0, 1};
    struct copy copy = {bytes, bytes};
    copy.to.data = to;
    copy.from.data = from;
    return rig_run(rig, lane, &(struct stage){.copies_in = &copy, .copy_in_count = 1}, error);
}

enum status rig_upload(struct rig *rig, struct error *error)
{
    return move_image(rig, LANE_UPLOAD, rig->memory, rig->before, error);
}

enum status rig_download(struct rig *rig, struct error *error)
{
    return move_image(rig, LANE_DOWNLOAD, rig->after, rig->memory, error);
}

int64_t rig_difference(const struct rig *rig, const char *one, const char *other)
{
    if (memcmp(one, other, rig->used_bytes) == 0)
        return -1;
    int64_t offset = 0;
    while (one[offset] == other[offset])
        offset++;
    return offset;
}
