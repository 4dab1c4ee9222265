#include "daemon/core/sets/upload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/session/intake.h"
#include "proto/problem/listing.h"

enum {
    WINDOW_BYTES = 16 << 20
};

uint64_t upload_filed_bytes(const struct keeper *keeper, const struct checkpoint *index)
{
    return keeper->draft ? index->size_bytes - MIN(index->size_bytes, WINDOW_BYTES) : 0;
}

static enum status lack_memory(struct error *error)
{
    return failure(error, STATUS_NO_MEMORY, "no memory for another set");
}

static void run_open(struct work *work)
{
    struct upload *upload = container_of(work, struct upload, work);
    const struct keeper *keeper = upload->keeper;
    struct checkpoint *index = &upload->deed.given->index;
    if (upload_filed_bytes(keeper, index) == 0)
        checkpoint_map(index, &upload->outcome);
    else if (!(upload->window = malloc(WINDOW_BYTES)))
        lack_memory(&upload->outcome);
    else /* The core's thread must not be the first to touch it. */
        explicit_bzero(upload->window, WINDOW_BYTES);
    if (upload->window)
        keeper->draft(keeper->context, &upload->deed, upload->appends, &upload->draft,
                      &upload->outcome);
}

static void defer(struct upload *upload, void (*run)(struct work *), void (*finish)(struct work *))
{
    upload->is_working = true;
    host_defer(upload->job->session->host, &upload->work, run, finish);
}

/* False when the job is over, and perhaps gone. */
static bool end_work(struct upload *upload)
{
    struct job *job = upload->job;
    upload->is_working = false;
    if (job->error.status)
        job->ops->abort(job);
    else if (upload->outcome.status)
        job_fail(job, &upload->outcome);
    else
        return true;
    return false;
}

static void finish_open(struct work *work)
{
    struct upload *upload = container_of(work, struct upload, work);
    struct stream *input = &upload->job->input;
    if (!end_work(upload))
        return;
    input->data = upload->window ? upload->window : (char *)upload->deed.given->index.data;
    input->window_bytes = upload->window ? WINDOW_BYTES : 0;
    upload->is_whole = !upload->window;
}

void upload_open(struct upload *upload)
{
    defer(upload, run_open, finish_open);
}

static void run_write(struct work *work)
{
    struct upload *upload = container_of(work, struct upload, work);
    const struct stream *input = &upload->job->input;
    upload->keeper->write(upload->draft.source, upload->draft.base_bytes + input->first_bytes,
                          upload->window, input->done_bytes - input->first_bytes, &upload->outcome);
    upload->is_whole = input->done_bytes == input->size_bytes;
    if (upload->is_whole)
        upload_fini(upload);
}

static void finish_write(struct work *work)
{
    struct upload *upload = container_of(work, struct upload, work);
    if (!end_work(upload))
        return;
    if (upload->is_whole)
        upload->job->ops->start(upload->job);
    else
        intake_move_window(upload->job);
}

bool upload_take(struct upload *upload)
{
    if (upload->is_whole)
        return true;
    defer(upload, run_write, finish_write);
    return false;
}

static enum status read_listing(const struct draft *draft, struct checkpoint *index,
                                struct error *error)
{
    if (!draft->source)
        return listing_read(index, (char *)index->data + index->size_bytes, error);
    char *listing = malloc(index->listing_bytes);
    if (!listing)
        return lack_memory(error);
    enum status status = draft->source->ops->read(
        draft->source, draft->base_bytes + index->size_bytes, listing, index->listing_bytes, error);
    if (!status)
        status = listing_read(index, listing, error);
    free(listing);
    return status;
}

enum status upload_place(struct upload *upload, struct error *error)
{
    struct content *content = upload->deed.given;
    const struct draft *draft = &upload->draft;
    if (content->index.listing_bytes && read_listing(draft, &content->index, error))
        return error->status;
    return draft->source ? content_place(content, &draft->source, draft->base_bytes, error)
                         : content_place_in_memory(content, error);
}

void upload_fini(struct upload *upload)
{
    free(upload->window);
    upload->window = NULL;
}
