#include "daemon/core/core.h"

#include <assert.h>
#include <sys/param.h>

#include "daemon/core/run/scheduler.h"
#include "daemon/core/session/intake.h"
#include "daemon/core/session/precedence.h"
#include "daemon/core/sets/loading.h"
#include "daemon/core/sets/set.h"
#include "daemon/core/state.h"

static void init_parts(struct core *core, const struct core_options *options,
                       const struct host_hooks *hooks)
{
    core->host = (struct host){.hooks = *hooks, .sweep_ns = NEVER};
    core->start_ns = host_read_clock(&core->host);
    ledger_init(&core->ledger, &core->host);
    sessions_init(&core->sessions, &core->host);
    core->sets = (struct sets){
        .ledger = &core->ledger, .keeper = options->keeper, .loader = options->loader};
    list_init(&core->sets.uploads);
    list_init(&core->sets.changes);
    list_init(&core->runs.unblocked);
}

enum status core_create(const struct core_options *options, const struct host_hooks *hooks,
                        struct core **created, struct error *error)
{
    assert(options->device_count >= 1 && options->device_count <= LIMIT_DEVICES);
    struct core *core = calloc(1, sizeof *core);
    if (!core || !(core->boards = calloc(options->device_count, sizeof *core->boards))) {
        free(core);
        return failure(error, STATUS_NO_MEMORY, "no memory for the core");
    }
    init_parts(core, options, hooks);
    enum status status = core_configure(core, options->settings, error);
    for (size_t i = 0; i < options->device_count && !status; i++)
        status = board_init(&core->boards[core->board_count++], &core->runs, &core->ledger,
                            options->devices[i], i, error);
    for (size_t i = 0; i < core->board_count; i++)
        core->sets.vaults[core->sets.vault_count++] = &core->boards[i].vault;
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
    assert(core->sessions.count == 0 && core_is_idle(core));
    core->host.hooks.defer = run_at_once;
    catalog_fini(&core->sets.catalog);
    for (size_t i = 0; i < core->board_count; i++)
        board_fini(&core->boards[i]);
    spares_fini(&core->sessions.spares);
    ledger_fini(&core->ledger);
    free(core->host.settings.tenants);
    free(core->boards);
    free(core);
}

enum status core_configure(struct core *core, const struct settings *settings, struct error *error)
{
    struct tenant_settings *tenants = calloc(settings->tenant_count + 1, sizeof *tenants);
    if (!tenants)
        return failure(error, STATUS_NO_MEMORY, "no memory for the settings");
    for (size_t i = 0; i < settings->tenant_count; i++)
        tenants[i] = settings->tenants[i];
    free(core->host.settings.tenants);
    core->host.settings = *settings;
    core->host.settings.tenants = tenants;
    ledger_configure(&core->ledger);
    core->host.room_changed = true;
    return STATUS_OK;
}

enum status core_load_set(struct core *core, const struct set_name *name, bool published,
                          const char *path, struct content *content, struct error *error)
{
    struct catalog *catalog = &core->sets.catalog;
    struct tenant *tenant =
        catalog_reserve(catalog, 1) ? tenant_get(&core->ledger, name->tenant) : NULL;
    struct set *set = tenant ? set_create(tenant, name, published, content) : NULL;
    if (!set) {
        content_drop(content);
        return failure(error, STATUS_NO_MEMORY, "no memory for set %s", name->set);
    }
    set_settle(set);
    set->origin = set_origin(path);
    catalog_put(catalog, set);
    set_drop(set);
    return STATUS_OK;
}

void core_follow_path(struct core *core, const struct set_name *name, const char *path)
{
    loading_follow(&core->sets, name, path);
}

static void sweep(struct core *core)
{
    core->host.sweep_ns = NEVER;
    bool again = precedence_sweep(&core->sessions);
    list_for_each(struct session, session, &core->sessions.open, in_all)
        again |= session_sweep(session);
    for (size_t i = 0; i < core->board_count; i++)
        again |= vault_sweep(&core->boards[i].vault);
    if (again)
        host_expect_sweep(&core->host);
}

/* A sticky error cannot be cleared within a process, so every session ends, on any device. */
static void lose_device(struct core *core, const struct board *board, const struct error *cause)
{
    error_format(&core->failure, STATUS_DEVICE_LOST, "device %s was lost: %s", board->device->name,
                 cause->message);
    list_for_each(struct session, session, &core->sessions.open, in_all)
        session_end(session, STATUS_DEVICE_LOST, "%s", core->failure.message);
    for (size_t i = 0; i < core->board_count; i++)
        board_abandon(&core->boards[i]);
}

static void for_each_board(struct core *core,
                           enum status (*action)(struct board *board, struct error *error))
{
    struct error error;
    for (size_t i = 0; i < core->board_count && !core->failure.status; i++)
        if (action(&core->boards[i], &error))
            lose_device(core, &core->boards[i], &error);
}

static bool is_settled(const struct core *core)
{
    return !core->host.room_changed && list_is_empty(&core->runs.unblocked);
}

static void settle(struct core *core)
{
    core->host.room_changed |= core->host.put_off;
    core->host.put_off = false;
    do {
        runs_unblock(&core->runs);
        list_for_each(struct session, session, &core->sessions.closed, in_all)
            if (session_reap(session))
                free(client_of(session));
        if (core->host.room_changed && !core->host.put_off)
            intake_admit_waiting(&core->sessions);
    } while (!is_settled(core) && !core->host.put_off);
}

static struct core_wait choose_wait(const struct core *core, uint64_t paused_ns)
{
    struct core_wait wait = {core->host.put_off || !is_settled(core), core->host.sweep_ns};
    if (core->sessions.deadline_ns != NEVER)
        wait.deadline_ns = MIN(wait.deadline_ns, core->sessions.deadline_ns - paused_ns);
    for (size_t i = 0; i < core->board_count; i++) {
        const uint64_t look_ns = board_next_look_ns(&core->boards[i]);
        wait.poll |= look_ns == 0;
        wait.deadline_ns = MIN(wait.deadline_ns, MAX(look_ns, core->host.now_ns));
    }
    return wait;
}

struct core_wait core_step(struct core *core)
{
    const uint64_t now_ns = host_read_clock(&core->host), paused_ns = host_paused_ns(&core->host);
    for_each_board(core, board_collect);
    if (now_ns + paused_ns >= core->sessions.deadline_ns)
        jobs_expire(&core->sessions);
    if (now_ns >= core->host.sweep_ns)
        sweep(core);
    settle(core);
    for_each_board(core, scheduler_launch);
    return choose_wait(core, paused_ns);
}

void core_drain(struct core *core)
{
    core->draining = true;
}

bool core_is_idle(const struct core *core)
{
    return core->sessions.job_count == 0 && core->host.work_count == 0;
}

bool core_has_delivered(const struct core *core)
{
    list_for_each(struct session, session, &core->sessions.open, in_all)
        if (!session->local && session->outbox.acknowledged_bytes < session->outbox.sent_bytes)
            return false;
    return true;
}

const struct error *core_failure(const struct core *core)
{
    return core->failure.status ? &core->failure : NULL;
}
