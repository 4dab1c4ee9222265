#include "daemon/core/core.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/core/precedence.h"
#include "daemon/core/scheduler.h"

#define SWEEP_INTERVAL_NS (250 * NS_PER_MS)

static void init_lists(struct core *core)
{
    struct list *const lists[] = {&core->tenants,  &core->sessions,  &core->closed,
                                  &core->replying, &core->admitting, &core->unblocked,
                                  &core->commits,  &core->timed};
    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++)
        list_init(lists[i]);
}

enum status core_create(const struct core_options *options, const struct core_host *host,
                        struct core **created, struct error *error)
{
    assert(options->device_count >= 1 && options->device_count <= LIMIT_DEVICES);
    struct core *core = malloc(sizeof *core);
    struct unit *units = calloc(options->device_count, sizeof *units);
    if (!core || !units) {
        free(core);
        free(units);
        return failure(error, STATUS_NO_MEMORY, "no memory for the core");
    }
    const uint64_t now_ns = host->now_ns(host->context);
    *core = (struct core){.host = *host,
                          .keeper = options->keeper,
                          .start_ns = now_ns,
                          .now_ns = now_ns,
                          .units = units,
                          /* So that the handles of an earlier run mean nothing in this one. */
                          .handle_serial = now_ns / 1000 % (UINT64_C(1) << 46),
                          .deadline_ns = NEVER,
                          .sweep_ns = NEVER};
    init_lists(core);
    enum status status = core_configure(core, options->settings, error);
    for (size_t i = 0; i < options->device_count && !status; i++)
        status = unit_init(&units[core->unit_count++], core, options->devices[i], i, error);
    if (status)
        core_destroy(core);
    else
        *created = core;
    return status;
}

static void run_at_once(void *context, struct work *work)
{
    (void)context;
    work->run(work);
    work->finish(work);
}

void core_destroy(struct core *core)
{
    assert(core->session_count == 0 && core_is_idle(core));
    core->host.defer = run_at_once;
    catalog_fini(&core->catalog);
    for (size_t i = 0; i < core->unit_count; i++)
        unit_fini(&core->units[i]);
    list_for_each(struct tenant, tenant, &core->tenants, link)
        free(tenant);
    free(core->settings.tenants);
    free(core->units);
    free(core);
}

enum status core_configure(struct core *core, const struct settings *settings, struct error *error)
{
    struct tenant_settings *tenants = calloc(settings->tenant_count + 1, sizeof *tenants);
    if (!tenants)
        return failure(error, STATUS_NO_MEMORY, "no memory for the settings");
    for (size_t i = 0; i < settings->tenant_count; i++)
        tenants[i] = settings->tenants[i];
    free(core->settings.tenants);
    core->settings = *settings;
    core->settings.tenants = tenants;
    list_for_each(struct tenant, tenant, &core->tenants, link)
        tenant_configure(tenant);
    core->room_changed = true;
    return STATUS_OK;
}

enum status core_load_set(struct core *core, const struct set_name *name, bool published,
                          struct checkpoint *content, struct error *error)
{
    struct tenant *tenant = catalog_reserve(&core->catalog) ? tenant_get(core, name->tenant) : NULL;
    struct set *set = tenant ? set_create(tenant, name, published, content) : NULL;
    if (!set) {
        checkpoint_fini(content);
        return failure(error, STATUS_NO_MEMORY, "no memory for set %s", name->set);
    }
    set_hash(set);
    catalog_put(&core->catalog, set);
    object_drop(&set->object);
    return STATUS_OK;
}

void core_defer(struct core *core, struct work *work, void (*run)(struct work *work),
                void (*finish)(struct work *work))
{
    work->run = run;
    work->finish = finish;
    core->work_count++;
    core->host.defer(core->host.context, work);
}

void core_work_ended(struct core *core)
{
    core->now_ns = core->host.now_ns(core->host.context);
    core->work_count--;
    core->room_changed = true;
}

void core_expect_sweep(struct core *core)
{
    if (core->sweep_ns == NEVER)
        core->sweep_ns = core->now_ns + SWEEP_INTERVAL_NS;
}

static void sweep(struct core *core)
{
    core->sweep_ns = NEVER;
    bool again = precedence_sweep(core);
    list_for_each(struct session, session, &core->sessions, in_core)
        again |= session_sweep(session);
    for (size_t i = 0; i < core->unit_count; i++)
        for (int kind = 0; kind < MEMORY_COUNT; kind++)
            again |= heap_sweep(&core->units[i].heaps[kind]);
    if (again)
        core_expect_sweep(core);
}

/* A sticky error cannot be cleared within a process, so every session ends, on any device. */
static void lose_device(struct core *core, const struct unit *unit, const struct error *cause)
{
    error_format(&core->failure, STATUS_DEVICE_LOST, "device %s was lost: %s", unit->device->name,
                 cause->message);
    list_for_each(struct session, session, &core->sessions, in_core)
        session_end(session, STATUS_DEVICE_LOST, "%s", core->failure.message);
    for (size_t i = 0; i < core->unit_count; i++)
        unit_abandon(&core->units[i]);
}

static void for_each_unit(struct core *core,
                          enum status (*action)(struct unit *unit, struct error *error))
{
    struct error error;
    for (size_t i = 0; i < core->unit_count && !core->failure.status; i++)
        if (action(&core->units[i], &error))
            lose_device(core, &core->units[i], &error);
}

struct core_wait core_step(struct core *core)
{
    core->now_ns = core->host.now_ns(core->host.context);
    for_each_unit(core, unit_collect);
    if (core->now_ns >= core->deadline_ns)
        jobs_expire(core);
    if (core->now_ns >= core->sweep_ns)
        sweep(core);
    do {
        tasks_unblock(core);
        list_for_each(struct session, session, &core->closed, in_core)
            session_reap(session);
        if (core->room_changed)
            jobs_admit(core);
    } while (core->room_changed || !list_is_empty(&core->unblocked));
    for_each_unit(core, scheduler_launch);

    struct core_wait wait = {.deadline_ns = core->deadline_ns < core->sweep_ns ? core->deadline_ns
                                                                               : core->sweep_ns};
    for (size_t i = 0; i < core->unit_count; i++)
        unit_limit_wait(&core->units[i], &wait);
    return wait;
}

void core_drain(struct core *core)
{
    core->draining = true;
}

bool core_is_idle(const struct core *core)
{
    return core->job_count == 0 && core->work_count == 0;
}

bool core_has_delivered(const struct core *core)
{
    list_for_each(struct session, session, &core->sessions, in_core)
        if (!session->local && session->outbox.acknowledged_bytes < session->outbox.sent_bytes)
            return false;
    return true;
}

const struct error *core_failure(const struct core *core)
{
    return core->failure.status ? &core->failure : NULL;
}
