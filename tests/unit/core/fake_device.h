/* A device on a fake clock. A launch takes exactly its estimated time, and is carried out when it
 * is seen to have ended, or before the one that it may overlap. Like a GPU it stacks, wants aligned
 * rows, and slices long problems. */
#ifndef TESTS_UNIT_CORE_FAKE_DEVICE_H
#define TESTS_UNIT_CORE_FAKE_DEVICE_H

#include "daemon/device/device.h"

enum {
    FAKE_QUANTUM_NS = 300000,
    FAKE_PAGE_BYTES = 2 << 20,
    FAKE_SLICE_SIDE = 128,
    FAKE_SLICE_DEPTH = 256
};

struct fake_device {
    struct device device;
    const uint64_t *now_ns;
    struct fake_lane {
        const struct launch *launches[LANE_DEPTH];
        uint64_t end_ns[LANE_DEPTH];
        bool done[LANE_DEPTH];
        uint64_t submitted, ended, free_ns;
    } lanes[LANE_COUNT];

    /* For tests to set. */
    bool skips_products; /* Keeps time only. */
    bool skips_copies;   /* Nothing at all is carried out. */
    bool stopped;        /* No launch ends. */
    bool broken;
    int64_t slow_depth;  /* A problem with this k takes ten times its estimate. */
    uint64_t free_bytes; /* Of device memory. */

    uint64_t longest_ns, stages; /* Of the longest launch; and all compute stages. */
    uint64_t overlapping;        /* Launches with LAUNCH_OVERLAPS. */
    uint64_t writes, overlaps;   /* Overlaps: copy launches that started beside a compute launch. */
};

void fake_device_init(struct fake_device *fake, const uint64_t *now_ns);

/* When the next launch ends; UINT64_MAX for never. */
uint64_t fake_device_next_ns(const struct fake_device *fake);

#endif
