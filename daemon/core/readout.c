#include "daemon/core/readout.h"

struct readout {
    struct job job;
    struct binding from, to;
    bool working;
    struct work work;
};

static void run_copy(struct work *work)
{
    const struct readout *readout = container_of(work, struct readout, work);
    matrix_copy(&readout->to.matrix, &readout->from.matrix);
}

static void finish_copy(struct work *work)
{
    struct readout *readout = container_of(work, struct readout, work);
    core_work_ended(readout->job.session->core);
    job_end(&readout->job);
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct readout *readout = container_of(job, struct readout, job);
    (void)error;
    if (readout->to.home == HOME_REGION && !(readout->working = session_take_worker(job->session)))
        return VERDICT_WAIT;
    return VERDICT_GRANTED;
}

static void start(struct job *job)
{
    struct readout *readout = container_of(job, struct readout, job);
    if (readout->working) {
        core_defer(job->session->core, &readout->work, run_copy, finish_copy);
        return;
    }
    job->output.data = readout->from.matrix.data;
    job->output.size_bytes = matrix_bytes(&readout->from.matrix);
    job_end(job);
}

static void abort_job(struct job *job)
{
    if (!container_of(job, struct readout, job)->working)
        job_end(job);
}

static void fini(struct job *job)
{
    struct readout *readout = container_of(job, struct readout, job);
    if (readout->working)
        session_return_worker(job->session);
    binding_fini(&readout->from);
    binding_fini(&readout->to);
}

void readout_submit(struct session *session, const struct request *request,
                    struct binding bindings[2])
{
    static const struct job_ops ops = {admit, start, abort_job, fini};
    struct readout *readout = job_create(session, request, &ops, sizeof *readout);
    if (!readout) {
        binding_fini(&bindings[0]);
        binding_fini(&bindings[1]);
        return;
    }
    readout->from = bindings[0];
    readout->to = bindings[1];
    job_submit(&readout->job, request);
}
