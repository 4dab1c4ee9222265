/* A device on a fake clock. A batch takes exactly its estimated time, and is carried out when it is
 * seen to have ended. Like a GPU it stacks, wants aligned rows, and slices long problems. */
#ifndef TESTS_UNIT_CORE_FAKE_DEVICE_H
#define TESTS_UNIT_CORE_FAKE_DEVICE_H

#include "daemon/device/device.h"

enum {
    FAKE_QUANTUM_NS = 300000,
    FAKE_SLICE_SIDE = 128,
    FAKE_SLICE_DEPTH = 256
};

struct fake_device {
    struct device device;
    const uint64_t *now_ns;
    struct fake_lane {
        const struct batch *batches[LANE_DEPTH];
        uint64_t end_ns[LANE_DEPTH];
        uint64_t submitted, ended, free_ns;
    } lanes[LANE_COUNT];

    /* For tests to set. */
    bool skips_products; /* Keeps time only. Of a ragged product it only checks the first size. */
    bool stopped;        /* No batch ends. */
    bool broken;
    uint64_t free_bytes; /* Of device memory. */

    uint64_t writes, overlaps; /* Overlaps: copy batches that started beside a compute batch. */
};

void fake_device_init(struct fake_device *fake, const uint64_t *now_ns);

/* When the next batch ends; UINT64_MAX for never. */
uint64_t fake_device_next_ns(const struct fake_device *fake);

#endif
