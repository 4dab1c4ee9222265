#include "daemon/core/lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SETS = 1024
};

enum status lookup_parse_name(const struct session *session, struct text text,
                              struct set_name *name, struct error *error)
{
    if (name_parse_set(text.data, text.length, name, error))
        return error->status;
    if (!name->tenant[0])
        memcpy(name->tenant, session->identity.tenant, sizeof name->tenant);
    return STATUS_OK;
}

static bool may_open(const struct session *session, const struct set *set)
{
    return set->published || set->charge.tenant == session->tenant || session->identity.admin;
}

static bool reserve_result(struct job *job, size_t count)
{
    if (!(job->result.sets = malloc(count * sizeof(struct set *))))
        error_format(&job->error, STATUS_NO_MEMORY, "the daemon has no memory for a list of sets");
    return job->result.sets != NULL;
}

static void add_to_result(struct job *job, struct set *set)
{
    job->result.sets[job->result.set_count++] = set;
    object_hold(&set->object);
}

void lookup_end_with_set(struct job *job, struct set *set)
{
    if (reserve_result(job, 1))
        add_to_result(job, set);
    job->result.with_tensors = true;
    job_end_with_handle(job, &set->object);
}

enum status lookup_open(struct session *session, const struct request *request, struct error *error)
{
    struct set_name name;
    char full_name[sizeof name];
    if (lookup_parse_name(session, request->set.name, &name, error))
        return error->status;
    set_format_name(&name, full_name);

    /* A private set looks like no set at all. */
    const struct text version = request->set.version;
    struct set *set = catalog_find(&session->core->catalog, full_name);
    if (!set || !may_open(session, set))
        return failure(error, version.length ? STATUS_STALE : STATUS_NOT_FOUND,
                       "there is no set %s that tenant %s may open", full_name,
                       session->identity.tenant);
    if (version.length && (version.length != VERSION_DIGITS ||
                           memcmp(version.data, set->version, VERSION_DIGITS) != 0))
        return failure(error, STATUS_STALE, "set %s has other content now, of version %s",
                       full_name, set->version);
    struct job *job = job_create(session, request, NULL, sizeof *job);
    if (job)
        lookup_end_with_set(job, set);
    return STATUS_OK;
}

enum status lookup_list(struct session *session, const struct request *request, struct error *error)
{
    const struct catalog *catalog = &session->core->catalog;
    struct set_name name;
    char after[sizeof name] = "";
    if (request->set.name.length) {
        if (lookup_parse_name(session, request->set.name, &name, error))
            return error->status;
        set_format_name(&name, after);
    }
    struct job *job = job_create(session, request, NULL, sizeof *job);
    if (!job)
        return STATUS_OK;
    size_t at = catalog_seek(catalog, after) + (catalog_find(catalog, after) != NULL);
    if (reserve_result(job, PAGE_SETS))
        for (; at < catalog->count && job->result.set_count < PAGE_SETS; at++)
            if (may_open(session, catalog->sets[at]))
                add_to_result(job, catalog->sets[at]);
    job_end(job);
    return STATUS_OK;
}
