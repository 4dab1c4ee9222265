/* A top-k: a problem, and a second output. */
#include "client/lib/api/problem.h"
#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"
#include "proto/base/limits.h"

_Static_assert(GEMMD_TOPK_LIMIT == LIMIT_TOPK, "the header states the limit");

static enum status check_flags(uint64_t flags, struct error *error)
{
    if (flags & (GEMMD_TF32 | GEMMD_ROW_INVARIANT))
        return failure(error, STATUS_INVALID,
                       "GEMMD_TF32 and GEMMD_ROW_INVARIANT go in the problem's flags");
    return sized_check_flags(flags, GEMMD_SMALLEST, error);
}

/* The ids come before the values in the output stream. */
static enum status encode(struct encoder *encoder, const gemmd_problem *problem,
                          const gemmd_view *ids, uint64_t flags, struct error *error)
{
    struct positions positions;
    if (check_flags(flags, error) ||
        encoder_begin(encoder, problem_count_views(problem, &positions) + 1, problem->priority,
                      problem->deadline_ms, error))
        return error->status;
    struct request *request = encoder->request;
    Gemmd__Wire__Topk *body = request->message.topk = &request->body.topk.message;
    request->message.body_case = GEMMD__WIRE__REQUEST__BODY_TOPK;
    request->needs = NEEDS_TOPK;
    gemmd__wire__topk__init(body);
    gemmd__wire__problem__init(body->problem = &request->body.topk.problem);
    body->smallest_first = (flags & GEMMD_SMALLEST) != 0;
    if (encoder_add_view(encoder, OPERAND_BEST, ids, &body->ids, error))
        return error->status;
    return problem_fill(encoder, problem, positions, body->problem, error);
}

gemmd_status gemmd_topk(gemmd *connection, const gemmd_problem *problem, const gemmd_view *ids,
                        uint64_t flags, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    API_REQUIRE(problem);
    API_REQUIRE(ids);
    struct error error;
    if (sized_check_size(&sized_problem, problem, &error))
        return report(error.status, &error);
    gemmd_problem spare;
    struct encoder encoder = {.connection = connection};
    connection_enter(connection);
    enum status status = operands_read_problem(problem, 0, &spare, &problem, &error);
    if (status == STATUS_OK)
        status = encode(&encoder, problem, ids, flags, &error);
    return encoder_finish(&encoder, status, OUTPUTS(ids, &problem->d), call, &error);
}
