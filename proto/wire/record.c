#include "proto/wire/record.h"

#include <string.h>

#include "proto/base/limits.h"
#include "proto/problem/problem.h"

_Static_assert(OPERAND_COUNT < 32, "an operand is a bit");
_Static_assert(LIMIT_DIMENSION <= INT32_MAX && LIMIT_GROUPS <= UINT16_MAX, "a valid view fits");

bool record_marks(const struct incoming *incoming)
{
    static const uint64_t mark;
    return incoming->envelope_bytes >= sizeof(struct record_head) &&
           memcmp(incoming->envelope, &mark, sizeof mark) == 0;
}

bool record_fits(const Gemmd__Wire__Request *request)
{
    if (request->body_case != GEMMD__WIRE__REQUEST__BODY_PROBLEM)
        return false;
    const Gemmd__Wire__Problem *problem = request->problem;
    const unsigned choices =
        (unsigned)request->priority | (unsigned)problem->activation | (unsigned)problem->ragged;
    return choices <= UINT8_MAX && problem->n_b_list == 0 && !problem->withdrawn &&
           !problem->b_quantized && !problem->scale_block;
}

static void pack_view(const Gemmd__Wire__View *view, struct record_view *to)
{
    static const Gemmd__Wire__Place nowhere = GEMMD__WIRE__PLACE__INIT;
    const Gemmd__Wire__Place *place = view->place ? view->place : &nowhere;
    if (place->base_case == GEMMD__WIRE__PLACE__BASE_HANDLE)
        to->handle = place->handle;
    else
        to->handle = place->base_case && place->stream ? RECORD_STREAM : RECORD_NO_PLACE;
    to->offset_bytes = place->offset_bytes;
    to->member = place->member;
    to->type = (uint16_t)view->type;
    to->groups = (uint16_t)view->groups;
    to->rows = (int32_t)view->rows;
    to->cols = (int32_t)view->cols;
    to->group_stride = view->group_stride;
    to->row_stride = view->row_stride;
    to->col_stride = view->col_stride;
}

/* Gives its end. */
static void *pack_problem(const Gemmd__Wire__Request *request, struct record_problem *to)
{
    const Gemmd__Wire__Problem *problem = request->problem;
    struct record_view *next = (struct record_view *)(to + 1);
    uint32_t operands = 0;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const Gemmd__Wire__View *view = views_get(problem, operand);
        if (!view)
            continue;
        operands |= 1U << operand;
        pack_view(view, next++);
    }
    *to = (struct record_problem){.id = request->id,
                                  .input_bytes = request->input_bytes,
                                  .alpha = problem->optional_alpha_case ? problem->alpha : 1,
                                  .beta = problem->beta,
                                  .payload_bytes = request->payload_bytes,
                                  .deadline_ms = request->deadline_ms,
                                  .operands = operands,
                                  .priority = (uint8_t)request->priority,
                                  .activation = (uint8_t)problem->activation,
                                  .ragged = (uint8_t)problem->ragged,
                                  .flags = (problem->tf32 ? RECORD_TF32 : 0) |
                                           (problem->row_invariant ? RECORD_ROW_INVARIANT : 0)};
    return next;
}

size_t record_pack(Gemmd__Wire__Request *const *requests, size_t count, uint64_t received_bytes,
                   void *to)
{
    struct record_head *head = to;
    void *end = head + 1;
    *head = (struct record_head){.received_bytes = received_bytes};
    for (size_t i = 0; i < count; i++)
        end = pack_problem(requests[i], end);
    return (size_t)((char *)end - (char *)to);
}
