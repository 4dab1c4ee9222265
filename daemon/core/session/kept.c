#include "daemon/core/session/kept.h"

#include <stdlib.h>
#include <string.h>

struct kept {
    struct buffer buffer;
    uint32_t listed_count, encoded_bytes; /* What it adds to a request. */
    struct view view;
    struct quantized quantized;
    struct view listed[];
};

static void destroy(struct buffer *buffer)
{
    free(container_of(buffer, struct kept, buffer));
}

/* Moves the view's list to `to`, and gives the end of it there. */
static struct view *move_list(struct view *view, struct view *to)
{
    if (view->listed_count)
        view->list = memcpy(to, view->list, view->listed_count * sizeof *to);
    return to + view->listed_count;
}

static struct kept *create(const struct request *request)
{
    const struct compute_request *given = &request->compute;
    const size_t size_bytes = sizeof(struct kept) + given->listed_count * sizeof(struct view);
    struct kept *kept = malloc(size_bytes);
    if (!kept)
        return NULL;
    *kept = (struct kept){.buffer = {BUFFER_KEPT, 1, destroy, NULL, size_bytes},
                          .listed_count = given->listed_count,
                          .encoded_bytes = request->encoded_bytes,
                          .view = given->views[0]};
    struct view *next = move_list(&kept->view, kept->listed);
    if (!kept->view.quantized)
        return kept;
    kept->quantized = *kept->view.quantized;
    kept->view.quantized = &kept->quantized;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        next = move_list(&kept->quantized.planes[plane], next);
    return kept;
}

enum status kept_submit(struct session *session, const struct request *request, struct error *error)
{
    if (request->compute.has_kept)
        return failure(error, STATUS_INVALID, "a weight that is kept already cannot be kept again");
    struct kept *kept = create(request);
    if (!kept)
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory to keep a weight");
    struct job *job = job_create(session, request, NULL, sizeof *job, error);
    if (job)
        job_end_with_handle(job, &kept->buffer);
    buffer_drop(&kept->buffer);
    return job ? STATUS_OK : error->status;
}

static enum status expand(const struct session *session, struct request *request,
                          enum operand operand, struct error *error)
{
    struct view *view = compute_view(&request->compute, operand);
    const struct buffer *buffer = handles_find(&session->handles, view->place.handle);
    if (!buffer || buffer->kind != BUFFER_KEPT)
        return failure(error, STATUS_NOT_FOUND,
                       "%s has the handle %" PRIu64 ", which is not a kept weight's",
                       operand_name(operand), view->place.handle);
    const struct kept *kept = container_of(buffer, struct kept, buffer);
    if (kept->view.quantized && !operand_traits[operand].is_factor)
        return failure(error, STATUS_INVALID, "%s cannot be quantised", operand_name(operand));
    *view = kept->view;
    request->compute.listed_count += kept->listed_count;
    request->encoded_bytes += kept->encoded_bytes;
    return STATUS_OK;
}

enum status kept_expand(const struct session *session, struct request *request, struct error *error)
{
    for (enum operand operand = OPERAND_UP; operand <= OPERAND_DOWN_BIAS; operand++)
        if (compute_view(&request->compute, operand)->is_kept &&
            expand(session, request, operand, error))
            return error->status;
    return STATUS_OK;
}
