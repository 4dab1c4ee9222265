#include "daemon/core/sets/lookup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PAGE_SETS = 1024,
    SMALL_SET_TENSORS = 64 /* Describing these costs less than being asked for one. */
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
    return set->published || set_owner(set) == session->tenant || session->identity.admin;
}

enum status lookup_reserve_result(struct job *job, size_t count, struct error *error)
{
    if (job->result.sets || (job->result.sets = malloc(count * sizeof(struct set *))))
        return STATUS_OK;
    return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for a list of sets");
}

static void add_to_result(struct job *job, struct set *set)
{
    job->result.sets[job->result.set_count++] = set_hold(set);
}

void lookup_drop_result(struct job *job)
{
    for (size_t i = 0; i < job->result.set_count; i++)
        set_drop(job->result.sets[i]);
    free(job->result.sets);
}

static const struct job_ops ops = {.fini = lookup_drop_result};

static void describe(struct job *job, struct set *set, size_t first, size_t count)
{
    if (!lookup_reserve_result(job, 1, &job->error))
        add_to_result(job, set);
    job->result.first_member = (uint32_t)first;
    job->result.member_count = (uint32_t)count;
}

/* Refuses a set that is too large for a client that wants all its tensors in one reply. */
static enum status check_size(const struct session *session, const char *full_name, size_t count,
                              struct error *error)
{
    if (session->takes_pages || count <= LIMIT_UNPAGED_TENSORS)
        return STATUS_OK;
    return failure(error, STATUS_UNSUPPORTED,
                   "set %s has %zu tensors, but this client can open at most %d: it needs "
                   "libgemmd 0.2 or later",
                   full_name, count, LIMIT_UNPAGED_TENSORS);
}

void lookup_end_with_set(struct job *job, struct set *set)
{
    const size_t count = members_index(&set->members)->count;
    if (!check_size(job->session, set->full_name, count, &job->error))
        describe(job, set, 0, job->session->takes_pages && count > SMALL_SET_TENSORS ? 0 : count);
    job_end_with_handle(job, &set->members.buffer);
}

static enum status find_first(const struct set *set, const struct page_request *page, size_t *first,
                              struct error *error)
{
    const struct checkpoint *content = members_index(&set->members);
    char name[LIMIT_TENSOR_NAME_BYTES + 1] = "";
    *first = page->set.member;
    if (page->count && *first >= content->count)
        return failure(error, STATUS_NOT_FOUND, "the set %s has %zu tensors, so none at index %zu",
                       set->full_name, content->count, *first);
    if (page->count)
        return STATUS_OK;
    if (name_check_tensor(page->name.data, page->name.length, error))
        return STATUS_INVALID;
    const struct array *array =
        checkpoint_find(content, memcpy(name, page->name.data, page->name.length));
    if (!array)
        return failure(error, STATUS_NOT_FOUND, "the set %s has no tensor '%s'", set->full_name,
                       name);
    *first = (size_t)(array - content->arrays);
    return STATUS_OK;
}

enum status lookup_tensors(struct session *session, const struct request *request,
                           struct error *error)
{
    const struct page_request *page = &request->page;
    struct buffer *buffer = handles_find(&session->handles, page->set.handle);
    if (!buffer || buffer->kind != BUFFER_MEMBER)
        return failure(error, STATUS_NOT_FOUND, "this session has no set with the handle %" PRIu64,
                       page->set.handle);
    struct set *set = container_of(buffer, struct set, members.buffer);
    size_t first;
    if (find_first(set, page, &first, error))
        return error->status;
    struct job *job = job_create(session, request, &ops, sizeof *job, error);
    if (!job)
        return error->status;
    const size_t most = MIN(members_index(&set->members)->count - first, LIMIT_PAGE_TENSORS);
    describe(job, set, first, page->count ? MIN(page->count, most) : 1);
    job_end(job);
    return STATUS_OK;
}

enum status lookup_find(struct sets *sets, const struct session *session,
                        const struct request *request, struct set **found, struct error *error)
{
    struct set_name name;
    char full_name[sizeof name];
    if (lookup_parse_name(session, request->set.name, &name, error))
        return error->status;
    set_format_name(&name, full_name);

    /* A private set looks like no set at all. */
    const struct text version = request->set.version;
    struct set *set = catalog_find(&sets->catalog, full_name);
    if (!set || !may_open(session, set))
        return failure(error, version.length ? STATUS_STALE : STATUS_NOT_FOUND,
                       "there is no set %s that tenant %s may open", full_name,
                       session->identity.tenant);
    if (version.length && (version.length != VERSION_DIGITS ||
                           memcmp(version.data, set->version, VERSION_DIGITS) != 0))
        return failure(error, STATUS_STALE, "set %s has other content now, of version %s",
                       full_name, set->version);
    *found = set;
    return STATUS_OK;
}

enum status lookup_open(struct sets *sets, struct session *session, const struct request *request,
                        struct error *error)
{
    struct set *set = NULL;
    const enum status status = lookup_find(sets, session, request, &set, error);
    if (status)
        return status;
    struct job *job = job_create(session, request, &ops, sizeof *job, error);
    if (!job)
        return error->status;
    lookup_end_with_set(job, set);
    return STATUS_OK;
}

enum status lookup_list(struct sets *sets, struct session *session, const struct request *request,
                        struct error *error)
{
    const struct catalog *catalog = &sets->catalog;
    struct set_name name;
    char after[sizeof name] = "";
    if (request->set.name.length) {
        if (lookup_parse_name(session, request->set.name, &name, error))
            return error->status;
        set_format_name(&name, after);
    }
    struct job *job = job_create(session, request, &ops, sizeof *job, error);
    if (!job)
        return error->status;
    size_t at = catalog_seek(catalog, after) + (catalog_find(catalog, after) != NULL);
    if (!lookup_reserve_result(job, PAGE_SETS, &job->error))
        for (; at < catalog->count && job->result.set_count < PAGE_SETS; at++)
            if (may_open(session, catalog->sets[at]))
                add_to_result(job, catalog->sets[at]);
    job_end(job);
    return STATUS_OK;
}
