#include "daemon/core/run/run.h"

#include "daemon/core/run/admission.h"
#include "daemon/core/run/board.h"
#include "daemon/core/run/convoy.h"
#include "daemon/core/session/intake.h"

struct run *run_create(struct flow *flow, struct plan *plan)
{
    const size_t holds_bytes = plan->bound_count * sizeof(struct hold);
    struct run *run =
        job_allocate(flow->session->all, sizeof *run + holds_bytes + placement_bytes(plan));
    if (!run) {
        plan_drop(plan);
        return NULL;
    }
    run->flow = flow;
    run->all = flow->board->runs;
    run->plan = plan;
    placement_init(&run->progress.placement, plan, &run->holds[plan->bound_count]);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        list_init(&run->in_lane[lane]);
    list_init(&run->seat.in_under_way);
    return run;
}

static void release_holds(struct run *run)
{
    for (struct hold *hold = run->holds; hold < run->holds + run->plan->bound_count; hold++) {
        if (hold->replica)
            replica_unuse(hold->replica);
        binding_fini(&hold->binding);
    }
    plan_drop(run->plan);
}

void run_discard(struct run *run)
{
    release_holds(run);
    job_free(run->flow->session->all, &run->job);
}

/* Lets go of all but an output, which has to wait for the client. */
static void finish(struct run *run)
{
    struct job *job = &run->job;
    if (!job->error.status) {
        job->session->tenant->stats.problems += run->plan->counts;
        job->session->tenant->stats.flops += run->plan->flops;
        job->session->tenant->stats.moved_bytes += run->plan->moved_bytes;
    }
    list_remove(&run->seat.in_under_way);
    convoy_quit(run);
    admission_release_device(run);
    order_leave(run);
    if (job->error.status || job->output.size_bytes == 0)
        admission_release_streams(run);
    if (run->creates)
        job_end_with_handle(job, run->holds[0].binding.buffer);
    else
        job_end(job);
    release_holds(run);
}

static bool has_failed(const struct run *run)
{
    return run->job.error.status != STATUS_OK;
}

static bool is_done(const struct run *run)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        if (progress_has_steps(&run->progress, lane))
            return false;
    return run->running;
}

static void advance(struct run *run)
{
    if (!run->may_start)
        return;
    if (!has_failed(run))
        order_check_inputs(run, &run->job.error);
    if (!has_failed(run) && !run->running && order_try_start(run)) {
        run->running = true;
        run->ready_ns = run->job.session->host->now_ns;
        progress_begin(&run->progress);
    }
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        if (run->progress.counts[lane])
            queue_update(run, lane);
    if (run->steps_in_flight == 0 && (has_failed(run) || is_done(run)) && order_lets_end(run))
        finish(run);
}

static void start(struct job *job)
{
    struct run *run = container_of(job, struct run, job);
    run->may_start = true;
    advance(run);
}

static enum verdict admit(struct job *job, struct error *error)
{
    return admission_try(container_of(job, struct run, job), error);
}

static void fini(struct job *job)
{
    admission_release_streams(container_of(job, struct run, job));
}

void run_submit(struct run *run, const struct request *request, const struct error *refusal)
{
    static const struct job_ops ops = {admit, start, start, fini};
    job_init(&run->job, run->flow->session, request, &ops);
    run->job.output.size_bytes = run->plan->output_bytes;
    run->priority = request->priority;
    order_enter(run);
    if (refusal)
        job_fail(&run->job, refusal);
    else
        intake_submit(&run->job, request);
}

static void update_convoy(const struct convoy *convoy)
{
    list_for_each(struct run, member, &convoy->members, seat.in_convoy)
        queue_update(member, LANE_COMPUTE);
}

static void take_compute_step(struct run *run, struct step *step, uint64_t stage)
{
    if (run->seat.convoy)
        convoy_take(run, step);
    else
        progress_take(&run->progress, LANE_COMPUTE, step);
    order_note_stage(run, stage, step->follows, !progress_has_steps(&run->progress, LANE_COMPUTE));
    if (run->seat.convoy && step->kind != STEP_LEAVE)
        convoy_share_turn(run);
    if (run->plan->kin && !list_is_linked(&run->seat.in_under_way))
        list_append(&run->flow->board->under_way, &run->seat.in_under_way);
}

void run_take_step(struct run *run, enum lane lane, struct step *step, uint64_t stage)
{
    if (lane == LANE_COMPUTE)
        take_compute_step(run, step, stage);
    else
        progress_take(&run->progress, lane, step);
    run->steps_in_flight++;
    queue_charge(run, lane, step->cost_ns);
    queue_update(run, lane);
    if (step->is_shared)
        update_convoy(run->seat.convoy);
}

/* A convoy goes on even if this member has failed, and its faults are its members' to find. */
void run_end_step(struct run *run, enum lane lane, const struct step *step)
{
    run->steps_in_flight--;
    if (step->is_shared) {
        progress_end(&run->seat.convoy->progress, lane, step, &(struct error){0});
        update_convoy(run->seat.convoy);
    } else if (!has_failed(run)) {
        progress_end(&run->progress, lane, step, &run->job.error);
    }
    advance(run);
}

void runs_unblock(struct runs *all)
{
    struct run *run;
    while ((run = list_first(&all->unblocked, struct run, turn.in_unblocked))) {
        list_remove(&run->turn.in_unblocked);
        advance(run);
    }
}
