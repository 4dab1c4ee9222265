#include "client/lib/session/queue.h"

#include "client/lib/memory/sizes.h"

void queue_init(struct queue *queue)
{
    *queue = (struct queue){.generation = 1};
    list_init(&queue->requests);
    spares_init(&queue->spares);
}

void queue_fini(struct queue *queue)
{
    spares_fini(&queue->spares);
}

static void insert(struct queue *queue, struct request *request, struct list *before)
{
    request_measure(request);
    list_append(before, &request->node);
    queue->count++;
}

void queue_add(struct queue *queue, struct request *request, enum queue_turn turn)
{
    insert(queue, request, turn == QUEUE_FIRST ? queue->requests.next : &queue->requests);
}

void queue_remove(struct queue *queue, struct request *request)
{
    list_remove(&request->node);
    queue->count--;
}

void queue_end(struct queue *queue, struct request *request, const struct error *error)
{
    queue_remove(queue, request);
    request_end(request, error);
}

/* The generation comes first, so that what the requests let go of adds no Close. */
void queue_reset(struct queue *queue, const struct error *reason)
{
    queue->generation++;
    for (struct request *request; (request = queue_first(queue));)
        queue_end(queue, request, reason);
    queue->failure.status = STATUS_OK;
}

/* The daemon's view of the session would be wrong from here on, were this request left out. */
static struct request *create_essential(struct queue *queue)
{
    struct request *request = request_create(&queue->spares, 1);
    if (!request)
        (void)out_of_memory(&queue->failure);
    return request;
}

static void insert_failed_write(struct queue *queue, const struct binding *written,
                                struct list *before)
{
    struct request *request = create_essential(queue);
    if (!request)
        return;
    struct binding *d = request_add_binding(request);
    d->view = written->view;
    d->place = written->place;
    d->view.place = &d->place;
    Gemmd__Wire__Problem *problem = request_set_body(request, problem, PROBLEM);
    problem->d = &d->view;
    problem->withdrawn = true;
    insert(queue, request, before);
}

void queue_withdraw(struct queue *queue, struct request *request, const struct error *error)
{
    for (size_t i = 0; i < request->binding_count; i++)
        if (request->bindings[i].writes_tensor)
            insert_failed_write(queue, &request->bindings[i], &request->node);
    queue_end(queue, request, error);
}

void queue_fail_write(struct queue *queue, const struct binding *written)
{
    insert_failed_write(queue, written, &queue->requests);
}

void queue_close_handle(struct queue *queue, uint64_t handle, enum queue_turn turn)
{
    struct request *request = create_essential(queue);
    if (!request)
        return;
    request_set_body(request, close, CLOSE)->handle = handle;
    queue_add(queue, request, turn);
}
