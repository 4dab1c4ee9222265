#include "client/lib/request.h"

#include "client/lib/call.h"
#include "client/lib/session.h"

enum {
    MAX_SPARES = 64,

    /* Upper bounds on encoded sizes, with every number at its longest. */
    HEADER_BYTES = 64,
    PROBLEM_BYTES = 64,
    VIEW_BYTES = 112
};

struct request *request_create(struct gemmd *connection, size_t operand_capacity)
{
    struct request *request = NULL;
    if (operand_capacity <= REQUEST_USUAL_OPERANDS) {
        operand_capacity = REQUEST_USUAL_OPERANDS;
        request = list_first(&connection->spare_requests, struct request, node);
    }
    if (request) {
        list_remove(&request->node);
        connection->spare_count--;
    } else if (!(request = malloc(sizeof *request + operand_capacity * sizeof(struct operand)))) {
        return NULL;
    }
    *request = (struct request){.connection = connection,
                                .message = GEMMD__WIRE__REQUEST__INIT,
                                .operand_capacity = operand_capacity};
    list_init(&request->node);
    return request;
}

void request_destroy(struct request *request)
{
    struct gemmd *connection = request->connection;
    list_remove(&request->node);
    for (size_t i = 0; i < request->operand_count; i++)
        if (request->operands[i].block)
            request->operands[i].block->users--;
    if (request->stage)
        staging_return(request->stage);
    free(request->owned);
    if (request->operand_capacity > REQUEST_USUAL_OPERANDS ||
        connection->spare_count == MAX_SPARES) {
        free(request);
        return;
    }
    list_append(connection->spare_requests.next, &request->node); /* First, while it is cached. */
    connection->spare_count++;
}

void request_free_spares(struct gemmd *connection)
{
    list_for_each(struct request, request, &connection->spare_requests, node)
        free(request);
    list_init(&connection->spare_requests);
    connection->spare_count = 0;
}

struct operand *request_add_operand(struct request *request)
{
    struct operand *operand = &request->operands[request->operand_count++];
    *operand = (struct operand){.view = GEMMD__WIRE__VIEW__INIT, .place = GEMMD__WIRE__PLACE__INIT};
    return operand;
}

void operand_describe(struct operand *operand, const gemmd_view *view)
{
    operand->view.type = (Gemmd__Wire__Type)view->type;
    operand->view.groups = view->groups;
    operand->view.rows = view->rows;
    operand->view.cols = view->cols;
    operand->view.group_stride = view->group_stride;
    operand->view.row_stride = view->row_stride;
    operand->view.col_stride = view->col_stride;
}

/* Measuring costs as much as packing, which matters for a problem. Staging may move any place. */
void request_measure(struct request *request)
{
    const Gemmd__Wire__Request__BodyCase body = request->message.body_case;
    request->envelope_bytes = HEADER_BYTES;
    request->envelope_bytes += body == GEMMD__WIRE__REQUEST__BODY_PROBLEM
                                   ? PROBLEM_BYTES
                                   : gemmd__wire__request__get_packed_size(&request->message);
    if (body != GEMMD__WIRE__REQUEST__BODY_SET_PUT)
        request->envelope_bytes += request->operand_count * VIEW_BYTES;
}

void request_end(struct request *request, const struct error *error)
{
    if (request->call)
        call_remove(request, error);
    request_destroy(request);
}

/* The daemon's view of the session would be wrong from here on, were this request left out. */
static struct request *create_essential(struct gemmd *connection)
{
    struct request *request = request_create(connection, 1);
    if (!request)
        (void)out_of_memory(&connection->session->failure);
    return request;
}

void request_close_handle(struct gemmd *connection, uint64_t handle, enum request_turn turn)
{
    struct request *request = create_essential(connection);
    if (!request)
        return;
    request_set_body(request, close, CLOSE)->handle = handle;
    session_submit(connection->session, request, turn);
}

struct request *request_failed_write(struct gemmd *connection, const struct operand *written)
{
    struct request *request = create_essential(connection);
    if (!request)
        return NULL;
    struct operand *d = request_add_operand(request);
    d->view = written->view;
    d->place = written->place;
    d->view.place = &d->place;
    Gemmd__Wire__Problem *problem = request_set_body(request, problem, PROBLEM);
    problem->d = &d->view;
    problem->withdrawn = true;
    return request;
}
