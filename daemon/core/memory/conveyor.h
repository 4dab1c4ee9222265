/* A worker's copy from a set's tensor to a device. It takes a bounded amount of host memory,
 * whatever the tensor's size. */
#ifndef DAEMON_CORE_MEMORY_CONVEYOR_H
#define DAEMON_CORE_MEMORY_CONVEYOR_H

#include "daemon/core/content/content.h"
#include "daemon/device/device.h"

struct conveyor {
    struct content *content;
    size_t member;
    struct device *device;
};

/* A range of the tensor, as it is. */
enum status conveyor_copy(const struct conveyor *conveyor, char *to, uint64_t offset_bytes,
                          uint64_t size_bytes, struct error *error);

/* The view `copy->from`, which has no address and starts `offset_bytes` into the tensor, into the
 * layout `copy->to` on the device. That has no negative stride, and its gaps may be written too. */
enum status conveyor_repack(const struct conveyor *conveyor, const struct copy *copy,
                            int64_t offset_bytes, struct error *error);

#endif
