#include "daemon/core/commit.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/core/lookup.h"

struct commit {
    struct job job;
    struct list in_commits;
    struct set_name name;
    char full_name[sizeof(struct set_name)];
    bool is_put, publish, if_absent;
    struct checkpoint content; /* Until `set` takes it. */
    struct set *set;

    bool working;
    struct work work;
    struct error outcome; /* The worker's. */
};

static void begin_next(struct core *core);

static void run_commit(struct work *work)
{
    struct commit *commit = container_of(work, struct commit, work);
    const struct keeper *keeper = &commit->job.session->core->keeper;
    struct error error;
    enum status status = STATUS_OK;
    if (commit->is_put)
        set_hash(commit->set);
    if (commit->is_put && keeper->save)
        status = keeper->save(keeper->context, &commit->name, commit->publish,
                              &commit->set->content, &error);
    if (!commit->is_put && keeper->remove)
        status = keeper->remove(keeper->context, &commit->name, &error);
    if (status)
        commit->outcome = error;
}

/* Workers that each put the same weights end up sharing one copy of them. */
static struct set *install(struct catalog *catalog, struct set *set)
{
    struct set *present = catalog_find(catalog, set->full_name);
    if (present && strcmp(present->version, set->version) == 0) {
        present->published = set->published;
        return present;
    }
    catalog_put(catalog, set);
    return set;
}

static void finish_commit(struct work *work)
{
    struct commit *commit = container_of(work, struct commit, work);
    struct core *core = commit->job.session->core;
    core_work_ended(core);
    list_remove(&commit->in_commits);
    commit->working = false;
    commit->job.error = commit->outcome;
    if (commit->is_put && !commit->outcome.status) {
        lookup_end_with_set(&commit->job, install(&core->catalog, commit->set));
    } else {
        if (!commit->outcome.status)
            catalog_remove(&core->catalog, commit->full_name);
        job_end(&commit->job);
    }
    begin_next(core);
}

/* Ends the job if the catalog, as it is now, leaves it nothing to do. */
static bool end_early(struct commit *commit)
{
    struct job *job = &commit->job;
    struct set *present = catalog_find(&job->session->core->catalog, commit->full_name);
    if (present && commit->if_absent) {
        lookup_end_with_set(job, present);
    } else if (!present && !commit->is_put) {
        error_format(&job->error, STATUS_NOT_FOUND, "there is no set %s", commit->full_name);
        job_end(job);
    }
    return job->state == JOB_ENDED;
}

static void begin_next(struct core *core)
{
    struct commit *commit;
    while ((commit = list_first(&core->commits, struct commit, in_commits)) && !commit->working) {
        if (!catalog_reserve(&core->catalog)) {
            error_format(&commit->job.error, STATUS_NO_MEMORY, "no memory for another set");
            job_end(&commit->job);
        } else if (!end_early(commit)) {
            commit->working = true;
            core_defer(core, &commit->work, run_commit, finish_commit);
            return;
        }
        list_remove(&commit->in_commits);
    }
}

static void run_map(struct work *work)
{
    struct commit *commit = container_of(work, struct commit, work);
    checkpoint_map(&commit->set->content, &commit->outcome);
}

static void finish_map(struct work *work)
{
    struct commit *commit = container_of(work, struct commit, work);
    core_work_ended(commit->job.session->core);
    commit->working = false;
    if (commit->job.error.status)
        job_end(&commit->job);
    else if (commit->outcome.status)
        job_fail(&commit->job, &commit->outcome);
}

static enum verdict create_set(struct commit *commit, struct error *error)
{
    struct core *core = commit->job.session->core;
    struct tenant *owner = tenant_get(core, commit->name.tenant);
    const struct charge charge = {owner, RESOURCE_SETS, false, set_charge_bytes(&commit->content)};
    const enum verdict verdict = owner ? charge_check(&charge, error) : VERDICT_GRANTED;
    if (verdict != VERDICT_GRANTED)
        return verdict;
    if (owner)
        commit->set = set_create(owner, &commit->name, commit->publish, &commit->content);
    if (!commit->set) {
        error_format(error, STATUS_NO_MEMORY, "no memory for another set");
        return VERDICT_REFUSED;
    }
    commit->working = true;
    core_defer(core, &commit->work, run_map, finish_map);
    return VERDICT_WAIT;
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct commit *commit = container_of(job, struct commit, job);
    if (!commit->is_put || (!commit->set && end_early(commit)))
        return VERDICT_GRANTED;
    if (!commit->set)
        return create_set(commit, error);
    if (commit->working)
        return VERDICT_WAIT;
    job->input.data = (char *)commit->set->content.data;
    return VERDICT_GRANTED;
}

static void start(struct job *job)
{
    struct core *core = job->session->core;
    list_append(&core->commits, &container_of(job, struct commit, job)->in_commits);
    begin_next(core);
}

static void abort_job(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    if (commit->working)
        return;
    list_remove(&commit->in_commits);
    job_end(job);
}

static void fini(struct job *job)
{
    struct commit *commit = container_of(job, struct commit, job);
    checkpoint_fini(&commit->content);
    if (commit->set)
        object_drop(&commit->set->object);
}

static enum status submit(struct session *session, const struct request *request,
                          struct error *error)
{
    static const struct job_ops ops = {admit, start, abort_job, fini};
    struct set_name name;
    if (lookup_parse_name(session, request->set.name, &name, error))
        return error->status;
    if (strcmp(name.tenant, TENANT_SYSTEM) == 0)
        return failure(error, STATUS_DENIED, "the sets of tenant %s are read-only", TENANT_SYSTEM);
    if (strcmp(name.tenant, session->identity.tenant) != 0 && !session->identity.admin)
        return failure(error, STATUS_DENIED, "tenant %s may not change the sets of tenant %s",
                       session->identity.tenant, name.tenant);

    struct commit *commit = job_create(session, request, &ops, sizeof *commit);
    if (!commit)
        return STATUS_OK;
    list_init(&commit->in_commits);
    commit->name = name;
    set_format_name(&name, commit->full_name);
    if (request->kind == REQUEST_SET_PUT) {
        commit->is_put = true;
        commit->publish = request->set.publish;
        commit->if_absent = request->set.if_absent;
        commit->content = *request->set.content;
        *request->set.content = (struct checkpoint){0};
    }
    job_submit(&commit->job, request);
    return STATUS_OK;
}

enum status commit_put(struct session *session, const struct request *request, struct error *error)
{
    if (request->input_bytes != request->set.content->size_bytes)
        return failure(error, STATUS_INVALID,
                       "the set's tensors have %" PRIu64 " bytes, but its input has %" PRIu64,
                       request->set.content->size_bytes, request->input_bytes);
    return submit(session, request, error);
}

enum status commit_remove(struct session *session, const struct request *request,
                          struct error *error)
{
    return submit(session, request, error);
}
