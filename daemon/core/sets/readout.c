#include "daemon/core/sets/readout.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/core/content/read.h"
#include "daemon/core/session/binding.h"
#include "daemon/core/session/intake.h"

/* A region is filled in steps too, so that a long read can be stopped. */
enum {
    WINDOW_BYTES = 1 << 20,
    REGION_STEP_BYTES = 16 << 20
};

struct readout {
    struct job job;
    struct binding from, to;
    struct charge window; /* Of the output stream. */
    uint64_t size_bytes, read_bytes;
    bool has_worker, is_working;

    struct content *content; /* These are the worker's. */
    char *target;
    uint64_t step_bytes;
    struct error outcome;
    struct work work;
};

static void run_read(struct work *work)
{
    struct readout *readout = container_of(work, struct readout, work);
    content_read(readout->content, readout->from.member,
                 readout->from.offset_bytes + readout->read_bytes, readout->target,
                 readout->step_bytes, &readout->outcome);
    content_drop(readout->content);
}

static void end(struct job *job)
{
    struct readout *readout = container_of(job, struct readout, job);
    if (readout->is_working)
        return;
    if (readout->has_worker)
        session_return_worker(job->session);
    job_end(job);
}

static void start(struct job *job);

static void finish_read(struct work *work)
{
    struct readout *readout = container_of(work, struct readout, work);
    struct job *job = &readout->job;
    readout->is_working = false;
    job->output.first_bytes = readout->read_bytes;
    readout->read_bytes += readout->step_bytes;
    if (readout->outcome.status && !job->error.status)
        error_format(&job->error, readout->outcome.status, "set %s could not be read: %s",
                     members_of(readout->from.buffer)->volume->name, readout->outcome.message);
    if (job->error.status || readout->read_bytes == readout->size_bytes)
        end(job);
    else if (readout->to.buffer)
        start(job);
    else
        outbox_add(job);
}

static void start(struct job *job)
{
    struct readout *readout = container_of(job, struct readout, job);
    const bool is_streamed = !readout->to.buffer;
    readout->content = content_hold(members_of(readout->from.buffer)->volume->content);
    readout->target =
        is_streamed ? job->output.data : binding_data(&readout->to) + readout->read_bytes;
    readout->step_bytes = MIN(readout->size_bytes - readout->read_bytes,
                              is_streamed ? readout->window.size_bytes : REGION_STEP_BYTES);
    readout->is_working = true;
    host_defer(job->session->host, &readout->work, run_read, finish_read);
}

static enum verdict open_window(struct readout *readout, struct error *error)
{
    struct tenant *tenant = readout->job.session->tenant;
    const uint64_t most_bytes =
        MIN(WINDOW_BYTES, tenant->settings.quota_bytes[RESOURCE_FLIGHT] / 4 + 1);
    const struct charge window = {tenant, RESOURCE_FLIGHT, true,
                                  MIN(readout->size_bytes, most_bytes)};
    const enum verdict verdict = charge_check(&window, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    readout->job.output = (struct stream){.data = malloc(window.size_bytes + 1),
                                          .size_bytes = readout->size_bytes,
                                          .window_bytes = window.size_bytes};
    if (!readout->job.output.data) {
        error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for an output");
        return VERDICT_REFUSED;
    }
    readout->window = window;
    charge_add(&window);
    return VERDICT_GRANTED;
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct readout *readout = container_of(job, struct readout, job);
    if (!readout->has_worker && !(readout->has_worker = session_take_worker(job->session)))
        return VERDICT_WAIT;
    return readout->to.buffer ? VERDICT_GRANTED : open_window(readout, error);
}

static void fini(struct job *job)
{
    struct readout *readout = container_of(job, struct readout, job);
    if (readout->window.tenant)
        charge_remove(&readout->window);
    free(job->output.data);
    binding_fini(&readout->from);
    binding_fini(&readout->to);
}

enum status readout_submit(struct session *session, const struct request *request,
                           struct error *error)
{
    static const struct job_ops ops = {admit, start, end, fini};
    const struct transfer_request *transfer = &request->transfer;
    const struct matrix range = matrix_of_bytes(transfer->size_bytes);
    const struct claim source = {"the range", &range, false, 0};
    const struct claim target = {"the range", &range, true, transfer->size_bytes};
    struct readout *readout = job_create(session, request, &ops, sizeof *readout, error);
    if (!readout)
        return error->status;
    readout->size_bytes = transfer->size_bytes;
    if (binding_init(&readout->from, session, &transfer->tensor, &source, error) ||
        binding_init(&readout->to, session, &transfer->host, &target, error))
        job_fail(&readout->job, error);
    else
        intake_submit(&readout->job, request);
    return STATUS_OK;
}
