#include "daemon/core/precedence.h"

/* Marks the session's admitted jobs. True when one was marked already. */
static bool lingers(struct session *session)
{
    bool found = false;
    list_for_each(struct job, job, &session->jobs, in_session) {
        if (job->state == JOB_QUEUED || (job->state == JOB_ENDED && !job->output.size_bytes))
            continue;
        found |= job->swept_admitted;
        job->swept_admitted = true;
    }
    return found;
}

static struct job *choose(struct core *core)
{
    bool any_lingers = false;
    list_for_each(struct tenant, tenant, &core->tenants, link)
        tenant->lingers = false;
    list_for_each(struct session, session, &core->sessions, in_core)
        if (lingers(session))
            any_lingers = session->tenant->lingers = true;

    struct job *chosen = NULL;
    list_for_each(struct session, session, &core->admitting, in_admitting) {
        struct job *job = list_first(&session->admissions, struct job, in_queue);
        if (!job || !job->obstacle)
            continue;
        if (!chosen && job->swept_waiting &&
            !(job->obstacle == VERDICT_QUOTA_BUSY ? session->tenant->lingers : any_lingers))
            chosen = job;
        job->swept_waiting = true;
    }
    return chosen;
}

bool precedence_sweep(struct core *core)
{
    if (core->favoured) { /* It did not help, so the others have their turn. */
        precedence_end(core, core->favoured);
        return false;
    }
    if (list_is_empty(&core->admitting) || !(core->favoured = choose(core)))
        return false;
    struct list *turn = &core->favoured->session->in_admitting; /* The next turn is another's. */
    list_remove(turn);
    list_append(&core->admitting, turn);
    return true;
}

bool precedence_holds_back(const struct job *job, bool takes_memory)
{
    const struct job *favoured = job->session->core->favoured;
    if (job == favoured)
        return false;
    if (favoured->obstacle == VERDICT_QUOTA_BUSY)
        return takes_memory && job->session->tenant == favoured->session->tenant;
    return takes_memory || favoured->obstacle == VERDICT_REPLICA_BUSY;
}

void precedence_end(struct core *core, const struct job *job)
{
    if (core->favoured != job)
        return;
    core->favoured = NULL;
    core->room_changed = true;
}
