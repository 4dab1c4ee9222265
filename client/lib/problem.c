/* Turns the caller's problems into requests. The daemon judges whether a problem makes sense; this
 * checks only what it cannot see, and what must hold before the caller's memory is touched. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/lib/call.h"
#include "client/lib/set.h"
#include "client/lib/tensor.h"
#include "proto/overlap.h"

/* How a problem uses a view. */
enum use {
    USE_NONE, /* Only its shape is sent. */
    USE_READ,
    USE_C, /* Read, and it may be D. */
    USE_D
};

struct encoder {
    struct request *request;
    struct matrix d;        /* `data` is NULL unless D is in the caller's memory. */
    bool no_groups;         /* A ragged product of no groups, where 0 groups does not mean 1. */
    struct resident *stale; /* A tensor of an earlier session, which stopped the encoding. */
    struct overlap_search search;
};

static enum status place_in_tensor(struct encoder *encoder, struct operand *operand,
                                   const gemmd_view *view, const char *name, enum use use,
                                   struct error *error)
{
    struct gemmd *connection = encoder->request->connection;
    struct handle tensor;
    if (handle_find(connection, HANDLE_TENSOR, view->tensor, &tensor, error))
        return failure(error, STATUS_INVALID, "%s: %s", name, error->message);
    if (tensor.resident->generation != connection->generation) {
        encoder->stale = tensor.resident;
        return STATUS_STALE;
    }
    if (view->offset < 0)
        return failure(error, STATUS_INVALID, "%s starts %" PRId64 " elements before its tensor",
                       name, -view->offset);
    const uint64_t offset_bytes = (uint64_t)view->offset * element_size((enum element)view->type);
    tensor_place(encoder->request, operand, &tensor, offset_bytes,
                 use == USE_D ? ACCESS_WRITE : ACCESS_READ);
    return STATUS_OK;
}

static enum status check_overlap(struct encoder *encoder, const struct matrix *matrix,
                                 const char *name, enum use use, struct error *error)
{
    if (use == USE_D) {
        encoder->d = *matrix;
        if (overlap_within(&encoder->search, matrix))
            return failure(error, STATUS_INVALID,
                           "D overlaps itself: it is %" PRId64 "x%" PRId64 " with strides %" PRId64
                           " and %" PRId64 "%s",
                           matrix->rows, matrix->cols, matrix->row_stride, matrix->col_stride,
                           overlap_doubt(&encoder->search));
    } else if (encoder->d.data && !(use == USE_C && matrix_equals(matrix, &encoder->d)) &&
               overlap_between(&encoder->search, matrix, &encoder->d)) {
        return failure(error, STATUS_INVALID, "D overlaps %s%s%s", name,
                       use == USE_C ? " without being the same view" : "",
                       overlap_doubt(&encoder->search));
    }
    return STATUS_OK;
}

static enum status place_in_memory(struct encoder *encoder, struct operand *operand,
                                   const gemmd_view *view, struct matrix matrix, const char *name,
                                   enum use use, struct error *error)
{
    if (!view->data)
        return failure(error, STATUS_INVALID,
                       "%s is %" PRId64 "x%" PRId64 ", but has neither data nor a tensor", name,
                       view->rows, view->cols);
    matrix.data = (char *)view->data + view->offset * (int64_t)element_size(matrix.type);
    if (check_overlap(encoder, &matrix, name, use, error))
        return STATUS_INVALID;
    return memory_place(encoder->request, operand, &matrix,
                        use == USE_D ? ACCESS_WRITE : ACCESS_READ, name, error);
}

static enum status check_view(const gemmd_view *view, const struct matrix *matrix, const char *name,
                              struct error *error)
{
    if (view->type == GEMMD_NO_TYPE)
        return failure(error, STATUS_INVALID, "%s has no type", name);
    if (view->reserved)
        return failure(error, STATUS_UNSUPPORTED, "%s has `reserved` set to %u", name,
                       view->reserved);
    if (view->data && view->tensor)
        return failure(error, STATUS_INVALID, "%s has both data and a tensor", name);
    if (view->offset < -LIMIT_SPAN || view->offset > LIMIT_SPAN)
        return failure(error, STATUS_INVALID,
                       "%s has the offset %" PRId64 ", which is past any memory", name,
                       view->offset);
    return matrix_check(matrix, name, error);
}

/* `is_stack` says that it has a matrix for each group. */
static enum status add_view(struct encoder *encoder, const gemmd_view *view, const char *name,
                            enum use use, bool is_stack, Gemmd__Wire__View **field,
                            struct error *error)
{
    const struct matrix matrix = {
        .type = (enum element)view->type,
        .groups = view->groups || (is_stack && encoder->no_groups) ? view->groups : 1,
        .rows = view->rows,
        .cols = view->cols,
        .group_stride = view->group_stride,
        .row_stride = view->row_stride,
        .col_stride = view->col_stride,
    };
    if (check_view(view, &matrix, name, error))
        return error->status;
    struct operand *operand = request_add_operand(encoder->request);
    *field = &operand->view;
    operand_describe(operand, view);
    if (use == USE_NONE || (!view->tensor && matrix_is_empty(&matrix)))
        return STATUS_OK;
    operand->view.place = &operand->place;
    return view->tensor ? place_in_tensor(encoder, operand, view, name, use, error)
                        : place_in_memory(encoder, operand, view, matrix, name, use, error);
}

/* One that points somewhere has only lost its type, and must not be passed over in silence. */
static bool is_absent(const gemmd_view *view)
{
    return view->type == GEMMD_NO_TYPE && !view->reserved && !view->data && !view->tensor;
}

static enum status add_weights(struct encoder *encoder, const gemmd_problem *problem, enum use use,
                               struct error *error)
{
    Gemmd__Wire__Problem *body = &encoder->request->body.problem;
    if (problem->b_count == 0)
        return STATUS_OK;
    body->b_list = encoder->request->owned = calloc(problem->b_count, sizeof(Gemmd__Wire__View *));
    if (!body->b_list)
        return out_of_memory(error);
    body->n_b_list = problem->b_count;
    for (size_t i = 0; i < problem->b_count; i++) {
        const enum status status =
            add_view(encoder, &problem->b_list[i], "B", use, false, &body->b_list[i], error);
        if (status)
            return encoder->stale ? status
                                  : failure(error, status, "b_list[%zu]: %s", i, error->message);
    }
    return STATUS_OK;
}

static enum status add_views(struct encoder *encoder, const gemmd_problem *problem,
                             struct error *error)
{
    Gemmd__Wire__Problem *body = &encoder->request->body.problem;
    const bool ragged_m = problem->ragged == GEMMD_RAGGED_M;
    const bool ragged_k = problem->ragged == GEMMD_RAGGED_K;
    encoder->no_groups =
        (ragged_m || ragged_k) && (problem->sizes.rows == 0 || problem->sizes.cols == 0);
    const enum use factor = problem->alpha == 0 || problem->a.cols == 0 ? USE_NONE : USE_READ;
    const struct {
        const gemmd_view *view;
        const char *name;
        enum use use;
        bool is_stack;
        Gemmd__Wire__View **field;
    } parts[REQUEST_USUAL_OPERANDS] = {
        {&problem->d, "D", USE_D, ragged_k, &body->d}, /* First: the rest are checked against it. */
        {&problem->a, "A", factor, false, &body->a},
        {&problem->b, "B", factor, ragged_m, &body->b},
        {&problem->c, "C", problem->beta == 0 ? USE_NONE : USE_C, ragged_k, &body->c},
        {&problem->bias, "the bias", USE_READ, true, &body->bias},
        {&problem->scale_a, "scale_a", factor, false, &body->scale_a},
        {&problem->scale_b, "scale_b", factor, true, &body->scale_b},
        {&problem->sizes, "sizes", USE_READ, false, &body->sizes},
    };
    for (size_t i = 0; i < REQUEST_USUAL_OPERANDS; i++) {
        if (is_absent(parts[i].view))
            continue;
        const enum status status = add_view(encoder, parts[i].view, parts[i].name, parts[i].use,
                                            parts[i].is_stack, parts[i].field, error);
        if (status)
            return status;
    }
    return add_weights(encoder, problem, factor, error);
}

static enum status encode(struct encoder *encoder, const gemmd_problem *problem,
                          struct error *error)
{
    struct request *request = encoder->request;
    request->message.priority = (Gemmd__Wire__Priority)problem->priority;
    request->message.deadline_ms = problem->deadline_ms;
    Gemmd__Wire__Problem *body = request_set_body(request, problem, PROBLEM);
    if (problem->alpha != 1) {
        body->optional_alpha_case = GEMMD__WIRE__PROBLEM__OPTIONAL_ALPHA_ALPHA;
        body->alpha = problem->alpha;
    }
    body->beta = problem->beta;
    body->activation = (Gemmd__Wire__Activation)problem->activation;
    body->tf32 = (problem->flags & GEMMD_TF32) != 0;
    body->ragged = (Gemmd__Wire__Ragged)problem->ragged;
    return add_views(encoder, problem, error);
}

static enum status check_problem(const gemmd_problem *problems, size_t index, struct error *error)
{
    const gemmd_problem *problem = api_element(problems, index);
    if (api_check_element(problems, index, sizeof *problem, "gemmd_problem", error) ||
        api_check_flags(problem->flags, GEMMD_TF32, error))
        return error->status;
    if (problem->b_count > LIMIT_GROUPS)
        return failure(error, STATUS_INVALID, "b_list has %zu weights, but the limit is %d",
                       problem->b_count, LIMIT_GROUPS);
    if (problem->b_count > 0 && !problem->b_list)
        return failure(error, STATUS_INVALID, "b_count is %zu, but b_list is NULL",
                       problem->b_count);
    return STATUS_OK;
}

/* Reopening a set waits, and anything may change meanwhile, so the encoding then starts again. */
static enum status make_request(struct gemmd *connection, uint64_t generation,
                                const gemmd_problem *problem, struct request **request,
                                struct error *error)
{
    for (;;) {
        if (call_make_room(connection, generation, error))
            return error->status;
        struct encoder encoder = {
            .request = request_create(connection, REQUEST_USUAL_OPERANDS + problem->b_count)};
        if (!encoder.request)
            return out_of_memory(error);
        const enum status status = encode(&encoder, problem, error);
        if (!status) {
            *request = encoder.request;
            return STATUS_OK;
        }
        request_destroy(encoder.request);
        if (!encoder.stale || set_reopen(connection, encoder.stale, error))
            return error->status;
    }
}

static enum status multiply(struct gemmd *connection, const gemmd_problem *problems, size_t count,
                            gemmd_call **handle, struct error *error)
{
    if (count > 0 && api_check_size(problems->size, sizeof *problems, "gemmd_problem", error))
        return STATUS_INVALID;
    const uint64_t generation = connection->generation;
    struct gemmd_call *call = call_create(connection, count);
    if (!call)
        return out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const gemmd_problem *problem = api_element(problems, i);
        struct request *request = NULL;
        if (check_problem(problems, i, error) ||
            make_request(connection, generation, problem, &request, error)) {
            call_fail(call, i, error);
            tensor_fail_write(connection, &problem->d);
        } else {
            call_add(call, i, request);
        }
    }
    return call_finish(call, handle, error);
}

gemmd_status gemmd_matmul(gemmd *connection, const gemmd_problem *problems, size_t count,
                          gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    if (count > 0)
        API_REQUIRE(problems);
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = multiply(connection, problems, count, call, &error);
    return connection_leave(connection, status, &error);
}
