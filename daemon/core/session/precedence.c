#include "daemon/core/session/precedence.h"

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

static struct job *choose(struct sessions *all)
{
    bool any_lingers = false;
    list_for_each(struct session, session, &all->open, in_all)
        session->tenant->lingers = false;
    list_for_each(struct session, session, &all->open, in_all)
        if (lingers(session))
            any_lingers = session->tenant->lingers = true;

    struct job *chosen = NULL;
    list_for_each(struct session, session, &all->admitting, in_admitting) {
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

bool precedence_sweep(struct sessions *all)
{
    if (all->favoured) { /* It did not help, so the others have their turn. */
        precedence_end(all, all->favoured);
        return false;
    }
    if (list_is_empty(&all->admitting) || !(all->favoured = choose(all)))
        return false;
    struct list *turn = &all->favoured->session->in_admitting; /* The next turn is another's. */
    list_remove(turn);
    list_append(&all->admitting, turn);
    return true;
}

bool precedence_holds_back(const struct job *job, bool takes_memory)
{
    const struct job *favoured = job->session->all->favoured;
    if (job == favoured)
        return false;
    if (favoured->obstacle == VERDICT_QUOTA_BUSY)
        return takes_memory && job->session->tenant == favoured->session->tenant;
    return takes_memory || favoured->obstacle == VERDICT_REPLICA_BUSY;
}

void precedence_end(struct sessions *all, const struct job *job)
{
    if (all->favoured != job)
        return;
    all->favoured = NULL;
    all->host->room_changed = true;
}
