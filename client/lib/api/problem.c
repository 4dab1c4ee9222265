#include "client/lib/api/problem.h"

#include <stdlib.h>

#include "client/lib/api/quantized.h"
#include "client/lib/session/request.h"
#include "proto/wire/views.h"

static enum status add_view(struct encoder *encoder, const gemmd_problem *problem, size_t position,
                            Gemmd__Wire__Problem *body, struct error *error)
{
    struct given given;
    if (operands_read(problem, position, &given, error))
        return error->status;
    Gemmd__Wire__View **field = position < OPERAND_COUNT ? views_field(body, given.operand)
                                                         : &body->b_list[body->n_b_list++];
    return encoder_add(encoder, &given, field, error);
}

static enum status add_views(struct encoder *encoder, const gemmd_problem *problem,
                             struct positions positions, Gemmd__Wire__Problem *body,
                             struct error *error)
{
    struct request *request = encoder->request;
    if (positions.weight_count > 0 &&
        !(body->b_list = request->owned = calloc(problem->b_count, sizeof(Gemmd__Wire__View *))))
        return out_of_memory(error);
    for (size_t position; positions_take(&positions, &position);)
        if (add_view(encoder, problem, position, body, error))
            return position < OPERAND_COUNT
                       ? error->status
                       : encoder_blame_listed(OPERAND_B, position - OPERAND_COUNT, error);
    return STATUS_OK;
}

static void set_scalars(const gemmd_problem *problem, Gemmd__Wire__Problem *body)
{
    if (problem->alpha != 1) {
        body->optional_alpha_case = GEMMD__WIRE__PROBLEM__OPTIONAL_ALPHA_ALPHA;
        body->alpha = problem->alpha;
    }
    body->beta = problem->beta;
    body->activation = (Gemmd__Wire__Activation)problem->activation;
    body->tf32 = (problem->flags & GEMMD_TF32) != 0;
    body->row_invariant = (problem->flags & GEMMD_ROW_INVARIANT) != 0;
    body->ragged = (Gemmd__Wire__Ragged)problem->ragged;
    body->scale_block = problem->scale_block;
}

static bool has_quantized_b(const gemmd_problem *problem)
{
    return view_is_quantized(problem->b_count ? problem->b_list : &problem->b);
}

static gemmd_weight b_of(const gemmd_problem *problem)
{
    return (gemmd_weight){problem->b, problem->b_list, problem->b_count};
}

size_t problem_count_views(const gemmd_problem *problem, struct positions *positions)
{
    *positions = operands_positions(problem);
    if (!has_quantized_b(problem))
        return positions_count(positions);
    const gemmd_weight b = b_of(problem);
    positions_drop_b(positions);
    return positions_count(positions) + quantized_count_views(&b);
}

enum status problem_fill(struct encoder *encoder, const gemmd_problem *problem,
                         struct positions positions, Gemmd__Wire__Problem *body,
                         struct error *error)
{
    set_scalars(problem, body);
    if (problem->scale_block)
        encoder->request->needs = NEEDS_QUANTIZED;
    if (add_views(encoder, problem, positions, body, error))
        return error->status;
    if (!has_quantized_b(problem))
        return STATUS_OK;
    const gemmd_weight b = b_of(problem);
    return quantized_encode(encoder, OPERAND_B, &b, operands_use_b(problem), &body->b_quantized,
                            error);
}

static enum status encode(struct encoder *encoder, const gemmd_problem *problem,
                          struct error *error)
{
    struct positions positions;
    if (encoder_begin(encoder, problem_count_views(problem, &positions), problem->priority,
                      problem->deadline_ms, error))
        return error->status;
    if (problem->ragged == GEMMD_DENSE && problem->d.groups > 1)
        encoder->request->needs = NEEDS_BATCHES;
    Gemmd__Wire__Problem *body = request_set_body(encoder->request, problem, PROBLEM);
    return problem_fill(encoder, problem, positions, body, error);
}

struct request *problem_encode(gemmd *connection, const gemmd_problem *problem, struct error *error)
{
    struct encoder encoder = {.connection = connection};
    if (!encode(&encoder, problem, error))
        return encoder.request;
    if (encoder.request)
        request_end(encoder.request, error);
    return NULL;
}
