#include "daemon/core/sets/commit.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/core/session/intake.h"
#include "daemon/core/sets/amendment.h"
#include "daemon/core/sets/lookup.h"

struct commit {
    struct job job;
    struct amendment amendment;
    bool has_reserved;
    struct checkpoint index; /* Until the change's set takes it. */
};

/* Before the answer has been read, since a put that waits for this one may need the memory. */
static void release(struct commit *commit)
{
    struct change *change = &commit->amendment.change;
    upload_fini(&commit->amendment.upload);
    if (change->set)
        set_drop(change->set);
    change->set = NULL;
    if (commit->has_reserved)
        handles_unreserve(&commit->job.session->handles);
    commit->has_reserved = false;
}

/* A cancel or a deadline that came while the worker had it came too late. */
static void end_commit(struct change *change, struct set *present)
{
    struct commit *commit = container_of(change, struct commit, amendment.change);
    release(commit);
    commit->job.error = change->outcome;
    if (commit->amendment.kind != REQUEST_SET_REMOVE && !change->outcome.status)
        lookup_end_with_set(&commit->job, present);
    else
        job_end(&commit->job);
}

static void abort_job(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    if (commit->amendment.upload.is_working || commit->amendment.change.working)
        return;
    release(commit);
    list_remove(&commit->amendment.change.link);
    job_end(job);
}

static enum status reserve_answer(struct commit *commit, struct error *error)
{
    struct job *job = &commit->job;
    if (handles_reserve(&job->session->handles, error))
        return error->status;
    commit->has_reserved = true;
    return lookup_reserve_result(job, 1, error);
}

static enum verdict begin_upload(struct commit *commit, struct error *error)
{
    struct change *change = &commit->amendment.change;
    struct deed *deed = &commit->amendment.upload.deed;
    struct sets *sets = change->sets;
    struct tenant *owner = tenant_get(sets->ledger, change->name.tenant);
    const struct set_charge charge =
        set_charge_of(&commit->index, upload_filed_bytes(&sets->keeper, &commit->index));
    const enum verdict verdict = owner ? set_check_charge(owner, charge, error) : VERDICT_GRANTED;
    if (verdict != VERDICT_GRANTED)
        return verdict;
    if (reserve_answer(commit, error))
        return VERDICT_REFUSED;
    if (!owner || !(deed->given = content_create(&commit->index)) ||
        !(change->set = set_create(owner, &change->name, deed->published, deed->given))) {
        content_drop(deed->given);
        error_format(error, STATUS_NO_MEMORY, "no memory for another set");
        return VERDICT_REFUSED;
    }
    set_charge_change(owner, &change->set->members.volume->charge, charge);
    list_append(&sets->uploads, &change->link);
    upload_open(&commit->amendment.upload);
    return VERDICT_WAIT;
}

static bool has_put(struct list *changes, const char *full_name)
{
    list_for_each(struct change, change, changes, link)
        if (change->set && strcmp(change->full_name, full_name) == 0)
            return true;
    return false;
}

/* Of several `if_absent` puts of one name, one takes memory. The rest wait to see how it ends. */
static enum verdict admit_if_absent(struct commit *commit, struct error *error)
{
    struct sets *sets = commit->amendment.change.sets;
    const char *full_name = commit->amendment.change.full_name;
    struct set *present = catalog_find(&sets->catalog, full_name);
    if (present) {
        lookup_end_with_set(&commit->job, present);
        return VERDICT_GRANTED;
    }
    if (has_put(&sets->uploads, full_name) || has_put(&sets->changes, full_name))
        return VERDICT_WAIT;
    return begin_upload(commit, error);
}

/* A session's rows land in the order sent, so a short upload must not pass a long one. */
static bool would_overtake(const struct commit *commit)
{
    const struct amendment *own = &commit->amendment;
    list_for_each(struct amendment, other, &own->change.sets->uploads, change.link)
        if (other->upload.job->session == commit->job.session &&
            (own->upload.appends || other->upload.appends) &&
            strcmp(other->change.full_name, own->change.full_name) == 0)
            return true;
    return false;
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct commit *commit = container_of(job, struct commit, job);
    const struct amendment *amendment = &commit->amendment;
    if (amendment->change.set)
        return amendment->upload.is_working ? VERDICT_WAIT : VERDICT_GRANTED;
    if (would_overtake(commit))
        return VERDICT_WAIT;
    if (amendment->kind == REQUEST_SET_REMOVE)
        return VERDICT_GRANTED;
    return amendment->if_absent ? admit_if_absent(commit, error) : begin_upload(commit, error);
}

static void start(struct job *job)
{
    struct amendment *amendment = &container_of(job, struct commit, job)->amendment;
    if (amendment->change.set && !upload_take(&amendment->upload))
        return;
    job->session->host->room_changed = true; /* For one that would have overtaken it. */
    change_submit(&amendment->change);
}

static void fini(struct job *job)
{
    lookup_drop_result(job);
    checkpoint_fini(&container_of(job, struct commit, job)->index);
}

static enum status check_rows(const struct checkpoint *rows, struct error *error)
{
    if (rows->count == 0)
        return failure(error, STATUS_INVALID, "an append needs the rows of at least one tensor");
    for (size_t i = 0; i < rows->count; i++)
        if (rows->arrays[i].shape.rank == 0)
            return failure(error, STATUS_INVALID, "tensor '%s' has no dimensions, and so no rows",
                           rows->arrays[i].name);
    return STATUS_OK;
}

static enum status check_tensors(const struct session *session, const struct request *request,
                                 struct error *error)
{
    const struct checkpoint *index = request->set.content;
    const struct text version = request->set.version;
    if (index->listed_count && !session->takes_pages)
        return failure(error, STATUS_INVALID, "a put with a listing needs the feature set_pages");
    if (request->input_bytes != index->size_bytes + index->listing_bytes)
        return failure(error, STATUS_INVALID,
                       "the set's tensors have %" PRIu64 " bytes, but its input has %" PRIu64,
                       index->size_bytes, request->input_bytes);
    if (version.length && request->set.if_absent)
        return failure(error, STATUS_INVALID, "a put cannot expect both a version and no set");
    if (version.length && (version.length != VERSION_DIGITS || !version.data[0]))
        return failure(error, STATUS_STALE,
                       "no set has the expected version, since a version is %d hexadecimal digits",
                       VERSION_DIGITS);
    return request->kind == REQUEST_SET_APPEND ? check_rows(index, error) : STATUS_OK;
}

static enum status check_name(const struct session *session, struct text text,
                              struct set_name *name, struct error *error)
{
    if (lookup_parse_name(session, text, name, error))
        return error->status;
    if (strcmp(name->tenant, TENANT_SYSTEM) == 0)
        return failure(error, STATUS_DENIED,
                       "the sets of tenant %s are read-only: they are loaded from files",
                       TENANT_SYSTEM);
    if (strcmp(name->tenant, session->identity.tenant) != 0 && !session->identity.admin)
        return failure(error, STATUS_DENIED, "tenant %s may not change the sets of tenant %s",
                       session->identity.tenant, name->tenant);
    return STATUS_OK;
}

enum status commit_submit(struct sets *sets, struct session *session, const struct request *request,
                          struct error *error)
{
    static const struct job_ops ops = {admit, start, abort_job, fini};
    static const struct change_ops change_ops = {amendment_begin, amendment_apply, amendment_settle,
                                                 end_commit};
    const struct set_request *asked = &request->set;
    const bool has_tensors = request->kind != REQUEST_SET_REMOVE;
    struct set_name name;
    struct commit *commit;
    if ((has_tensors && check_tensors(session, request, error)) ||
        check_name(session, asked->name, &name, error) ||
        !(commit = job_create(session, request, &ops, sizeof *commit, error)))
        return error->status;
    struct amendment *amendment = &commit->amendment;
    change_init(&amendment->change, &change_ops, sets, &name);
    amendment->kind = request->kind;
    amendment->if_absent = asked->if_absent;
    amendment->upload =
        (struct upload){.job = &commit->job,
                        .keeper = &sets->keeper,
                        .deed = {.name = &amendment->change.name, .published = asked->publish},
                        .appends = request->kind == REQUEST_SET_APPEND};
    if (has_tensors) {
        memcpy(amendment->expected, asked->version.length ? asked->version.data : "",
               asked->version.length);
        commit->index = *asked->content;
        *asked->content = (struct checkpoint){0};
    }
    intake_submit(&commit->job, request);
    return STATUS_OK;
}
