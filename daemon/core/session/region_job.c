#include "daemon/core/session/region_job.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/core/memory/region.h"
#include "daemon/core/session/intake.h"
#include "daemon/core/session/ration.h"

enum {
    PAGE_BYTES = 4096
};

struct region_job {
    struct job job;
    struct charge charge;
    struct region *region;
    struct work work;
    int fd, error_number; /* The worker's results. */
    bool working;
};

static void run_map(struct work *work)
{
    struct region_job *self = container_of(work, struct region_job, work);
    self->fd = region_map(self->region);
    self->error_number = errno;
}

static void finish_map(struct work *work)
{
    struct region_job *self = container_of(work, struct region_job, work);
    self->working = false;
    self->job.result.fd = self->fd;
    if (self->fd < 0 && !self->job.error.status)
        error_format(&self->job.error, STATUS_NO_MEMORY,
                     "cannot make a pinned region of %" PRIu64 " bytes: %s",
                     self->charge.size_bytes, strerror(self->error_number));
    job_end_with_handle(&self->job, &self->region->buffer);
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct region_job *self = container_of(job, struct region_job, job);
    if (ration_check_region(job->session, error))
        return VERDICT_REFUSED;
    const enum verdict verdict = heaps_check_mapping(&self->charge, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    if (!session_take_worker(job->session))
        return VERDICT_WAIT;
    if ((self->region = region_create(job->session->vault->device, &self->charge)))
        return VERDICT_GRANTED;
    session_return_worker(job->session);
    error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for another region");
    return VERDICT_REFUSED;
}

static void start(struct job *job)
{
    struct region_job *self = container_of(job, struct region_job, job);
    self->working = true;
    host_defer(job->session->host, &self->work, run_map, finish_map);
}

static void abort_job(struct job *job)
{
    if (!container_of(job, struct region_job, job)->working)
        job_end(job);
}

static void fini(struct job *job)
{
    struct region_job *self = container_of(job, struct region_job, job);
    if (!self->region)
        return;
    session_return_worker(job->session);
    buffer_drop(&self->region->buffer);
}

enum status region_job_submit(struct session *session, const struct request *request,
                              struct error *error)
{
    static const struct job_ops ops = {admit, start, abort_job, fini};
    if (!session->local)
        return failure(error, STATUS_UNSUPPORTED, "regions need the local channel");
    if (request->size_bytes == 0 || request->size_bytes > (uint64_t)LIMIT_SPAN)
        return failure(error, STATUS_INVALID, "a region has from 1 to 2^48 bytes, not %" PRIu64,
                       request->size_bytes);
    struct region_job *self = job_create(session, request, &ops, sizeof *self, error);
    if (!self)
        return error->status;
    self->charge = (struct charge){session->tenant, RESOURCE_REGIONS, false,
                                   round_up(request->size_bytes, PAGE_BYTES)};
    intake_submit(&self->job, request);
    return STATUS_OK;
}
