#include "daemon/core/region.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/core/unit.h"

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

void *region_map_sealed(uint64_t size_bytes, int *fd)
{
    void *data = MAP_FAILED;
    *fd = memfd_create("gemmd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    if (ftruncate(*fd, (off_t)size_bytes) == 0 &&
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, *fd, 0);
    if (data != MAP_FAILED)
        return data;
    const int error_number = errno;
    close(*fd);
    *fd = -1;
    errno = error_number;
    return NULL;
}

static void run_destroy(struct work *work)
{
    struct region *region = container_of(work, struct region, work);
    if (!region->data)
        return;
    region->device->ops->unpin(region->device, region->data);
    munmap(region->data, region->charge.size_bytes);
}

static void finish_destroy(struct work *work)
{
    struct region *region = container_of(work, struct region, work);
    charge_remove(&region->charge);
    core_work_ended(region->charge.tenant->core);
    free(region);
}

static void destroy(struct object *object)
{
    struct region *region = container_of(object, struct region, object);
    /* Until it has been unmapped it is in the way, but worth waiting for. */
    charge_remove(&region->charge);
    region->charge.passing = true;
    charge_add(&region->charge);
    core_defer(region->charge.tenant->core, &region->work, run_destroy, finish_destroy);
}

static void run_create(struct work *work)
{
    struct region_job *self = container_of(work, struct region_job, work);
    struct region *region = self->region;
    const uint64_t size_bytes = region->charge.size_bytes;
    region->data = region_map_sealed(size_bytes, &self->fd);
    self->error_number = errno;
    if (region->data && !region->device->ops->pin(region->device, region->data, size_bytes)) {
        munmap(region->data, size_bytes);
        region->data = NULL;
        self->error_number = ENOMEM;
    }
}

static void finish_create(struct work *work)
{
    struct region_job *self = container_of(work, struct region_job, work);
    core_work_ended(self->job.session->core);
    self->working = false;
    self->job.result.fd = self->fd;
    if (!self->region->data && !self->job.error.status)
        error_format(&self->job.error, STATUS_NO_MEMORY,
                     "cannot make a pinned region of %" PRIu64 " bytes: %s",
                     self->charge.size_bytes, strerror(self->error_number));
    job_end_with_handle(&self->job, &self->region->object);
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct region_job *self = container_of(job, struct region_job, job);
    const enum verdict verdict = charge_check(&self->charge, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    if (!session_take_worker(job->session))
        return VERDICT_WAIT;
    if (!(self->region = malloc(sizeof *self->region))) {
        session_return_worker(job->session);
        error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for another region");
        return VERDICT_REFUSED;
    }
    *self->region = (struct region){.object = {OBJECT_REGION, 1, destroy},
                                    .device = job->session->unit->device,
                                    .charge = self->charge};
    charge_add(&self->charge);
    return VERDICT_GRANTED;
}

static void start(struct job *job)
{
    struct region_job *self = container_of(job, struct region_job, job);
    self->working = true;
    core_defer(job->session->core, &self->work, run_create, finish_create);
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
    object_drop(&self->region->object);
}

enum status region_create(struct session *session, const struct request *request,
                          struct error *error)
{
    static const struct job_ops ops = {admit, start, abort_job, fini};
    if (!session->local)
        return failure(error, STATUS_UNSUPPORTED, "regions need the local channel");
    if (request->size_bytes == 0 || request->size_bytes > (uint64_t)LIMIT_SPAN)
        return failure(error, STATUS_INVALID, "a region has from 1 to 2^48 bytes, not %" PRIu64,
                       request->size_bytes);
    struct region_job *self = job_create(session, request, &ops, sizeof *self);
    if (self) {
        self->charge = (struct charge){session->tenant, RESOURCE_REGIONS, false,
                                       round_up(request->size_bytes, PAGE_BYTES)};
        job_submit(&self->job, request);
    }
    return STATUS_OK;
}
