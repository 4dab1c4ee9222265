#include "daemon/core/sets/loading.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/session/intake.h"
#include "daemon/core/sets/change.h"

enum {
    PATH_BYTES = 4095
};

struct load {
    struct job job; /* Unused by one that follows the config. */
    bool is_asked;
    struct change change;
    uint64_t most_bytes;
    struct content *content;
    char path[]; /* Empty for an unload. */
};

static const char *path_of(const struct load *load)
{
    return load->path[0] ? load->path : NULL;
}

static void report(const struct load *load)
{
    const struct change *change = &load->change;
    change->sets->loader.report(change->full_name, path_of(load), &change->outcome);
}

static bool begin(struct change *change, struct set *present)
{
    struct load *load = container_of(change, struct load, change);
    const struct ledger *ledger = change->sets->ledger;
    const uint64_t limit_bytes = ledger->host->settings.host_bytes;
    load->most_bytes = MAX(limit_bytes - MIN(ledger->host_bytes, limit_bytes), 1);
    if (load->is_asked)
        return path_of(load) || change_finds(change, present);
    return (present ? present->origin : 0) != set_origin(path_of(load));
}

static enum status apply(struct change *change, struct error *error)
{
    struct load *load = container_of(change, struct load, change);
    if (path_of(load) &&
        change->sets->loader.read(load->path, load->most_bytes, &load->content, error))
        return error->status;
    change->changed = true;
    return STATUS_OK;
}

/* Others may have taken memory while it was read, so the room is judged again. A set is made either
 * way, since dropping one leaves its content to a worker. */
static enum status create_set(struct load *load, struct error *error)
{
    struct change *change = &load->change;
    struct tenant *owner = tenant_get(change->sets->ledger, change->name.tenant);
    const struct checkpoint *index = &load->content->index;
    const struct set_charge charge =
        set_charge_of(index, content_is_filed(load->content) ? index->size_bytes : 0);
    const bool fits = owner && set_check_charge(owner, charge, error) != VERDICT_REFUSED;
    if (!owner || !(change->set = set_create(owner, &change->name, true, load->content))) {
        content_drop(load->content);
        return failure(error, STATUS_NO_MEMORY, "no memory for another set");
    }
    set_settle(change->set);
    change->set->origin = set_origin(load->path);
    return fits ? STATUS_OK : error->status;
}

static void settle(struct change *change)
{
    struct load *load = container_of(change, struct load, change);
    struct error error;
    if (change->changed && path_of(load) && create_set(load, &error)) {
        change->outcome = error;
        change->changed = false;
    }
}

static void end(struct change *change, struct set *present)
{
    struct load *load = container_of(change, struct load, change);
    (void)present;
    if (change->changed || change->outcome.status)
        report(load);
    if (change->set)
        set_drop(change->set);
    if (!load->is_asked) {
        free(load);
        return;
    }
    load->job.error = change->outcome;
    job_end(&load->job);
}

static const struct change_ops change_ops = {begin, apply, settle, end};

void loading_follow(struct sets *sets, const struct set_name *name, const char *path)
{
    static const struct error no_memory = {STATUS_NO_MEMORY, "no memory"};
    const size_t length = path ? strlen(path) : 0;
    struct load *load = calloc(1, sizeof *load + length + 1);
    if (!load) {
        sets->loader.report(name->set, path, &no_memory);
        return;
    }
    memcpy(load->path, path ? path : "", length + 1);
    change_init(&load->change, &change_ops, sets, name);
    change_submit(&load->change);
}

static enum verdict admit(struct job *job, struct error *error)
{
    (void)job, (void)error;
    return VERDICT_GRANTED;
}

static void start(struct job *job)
{
    change_submit(&container_of(job, struct load, job)->change);
}

static void abort_job(struct job *job)
{
    struct change *change = &container_of(job, struct load, job)->change;
    if (change->working)
        return;
    list_remove(&change->link);
    job_end(job);
}

static enum status check_request(const struct sets *sets, const struct session *session,
                                 const struct request *request, struct set_name *name,
                                 struct error *error)
{
    const struct text path = request->set.path;
    if (!session->identity.admin || !sets->loader.read)
        return failure(error, STATUS_DENIED, "only an administrator may load or unload a set");
    if (name_parse_loaded(request->set.name.data, request->set.name.length, name, error))
        return error->status;
    if (request->kind == REQUEST_SET_LOAD &&
        (path.length == 0 || path.length > PATH_BYTES || path.data[0] != '/' ||
         memchr(path.data, '\0', path.length)))
        return failure(error, STATUS_INVALID,
                       "a path to load must be absolute, with at most %d bytes and no NUL",
                       PATH_BYTES);
    return STATUS_OK;
}

enum status loading_submit(struct sets *sets, struct session *session,
                           const struct request *request, struct error *error)
{
    static const struct job_ops ops = {.admit = admit, .start = start, .abort = abort_job};
    const struct text path =
        request->kind == REQUEST_SET_LOAD ? request->set.path : (struct text){"", 0};
    struct set_name name;
    if (check_request(sets, session, request, &name, error))
        return error->status;
    struct load *load = job_create(session, request, &ops, sizeof *load + path.length + 1, error);
    if (!load)
        return error->status;
    load->is_asked = true;
    memcpy(load->path, path.data, path.length);
    change_init(&load->change, &change_ops, sets, &name);
    intake_submit(&load->job, request);
    return STATUS_OK;
}
