/* A core with a fake clock and device, and workers that run when they are told to. */
#ifndef TESTS_UNIT_CORE_RIG_H
#define TESTS_UNIT_CORE_RIG_H

#include "daemon/core/core.h"
#include "tests/unit/core/fake_device.h"

struct rig {
    uint64_t now_ns, paused_ns;
    struct settings settings;
    struct fake_device fake;
    struct core *core;
    struct work *first_work, *last_work;
};

/* The struct must not move. */
void rig_init(struct rig *rig);

/* Part of rig_init, for a test that has destroyed the core to change its device. */
void rig_create_core(struct rig *rig);

/* Its sessions must have been closed. */
void rig_fini(struct rig *rig);

/* Has the core take up rig->settings. */
void rig_configure(struct rig *rig);

/* Runs the workers and steps the core, with the clock standing still. */
void rig_step(struct rig *rig);

/* Moves the clock on, but no further than the end of the next launch, and steps. */
void rig_advance(struct rig *rig, uint64_t most_ns);

/* Advances until the device has nothing more that could end. */
void rig_settle(struct rig *rig);

#endif
