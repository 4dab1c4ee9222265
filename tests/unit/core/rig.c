#include "tests/unit/core/rig.h"

#include <stdlib.h>

static uint64_t now_ns(void *context)
{
    return ((struct rig *)context)->now_ns;
}

static uint64_t paused_ns(void *context)
{
    return ((struct rig *)context)->paused_ns;
}

static void defer(void *context, struct work *work)
{
    struct rig *rig = context;
    work->host_data[0] = NULL;
    if (rig->first_work)
        rig->last_work->host_data[0] = work;
    else
        rig->first_work = work;
    rig->last_work = work;
}

void rig_create_core(struct rig *rig)
{
    struct error error;
    struct device *device = &rig->fake.device;
    const struct core_options options = {
        .settings = &rig->settings, .devices = &device, .device_count = 1};
    if (core_create(&options, &(struct host_hooks){rig, now_ns, defer, paused_ns}, &rig->core,
                    &error))
        abort();
}

void rig_init(struct rig *rig)
{
    *rig = (struct rig){.now_ns = 1000 * NS_PER_MS};
    settings_init(&rig->settings, UINT64_C(16) << 30);
    rig->settings.host_bytes = 256 << 20;
    fake_device_init(&rig->fake, &rig->now_ns);
    rig_create_core(rig);
}

void rig_fini(struct rig *rig)
{
    rig->fake.stopped = false;
    rig_settle(rig);
    core_destroy(rig->core);
}

void rig_configure(struct rig *rig)
{
    struct error error;
    if (core_configure(rig->core, &rig->settings, &error))
        abort();
}

void rig_step(struct rig *rig)
{
    for (core_step(rig->core); rig->first_work; core_step(rig->core)) {
        struct work *work = rig->first_work;
        rig->first_work = work->host_data[0];
        work->run(work);
        work_finish(work);
    }
}

void rig_advance(struct rig *rig, uint64_t most_ns)
{
    const uint64_t next_ns = rig->fake.broken ? NEVER : fake_device_next_ns(&rig->fake);
    if (next_ns > rig->now_ns)
        rig->now_ns = next_ns - rig->now_ns < most_ns ? next_ns : rig->now_ns + most_ns;
    rig_step(rig);
}

void rig_settle(struct rig *rig)
{
    rig_step(rig);
    while (!core_failure(rig->core) && fake_device_next_ns(&rig->fake) != NEVER)
        rig_advance(rig, NS_PER_MS);
}
