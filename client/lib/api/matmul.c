/* A call of any number of problems. */
#include <stdlib.h>

#include "client/lib/api/operands.h"
#include "client/lib/api/problem.h"
#include "client/lib/api/sharing.h"
#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"
#include "client/lib/api/transfer.h"

/* The first few are sent at once, so that the device need not wait for the rest to be encoded. */
enum {
    EARLY_PROBLEMS = 4
};

static void add_problem(gemmd_call *call, const gemmd_problem *problems, size_t index,
                        const struct clash *clash)
{
    gemmd *connection = connection_of(call);
    gemmd_problem spare;
    const gemmd_problem *problem;
    struct request *request;
    struct error error;
    if (!operands_read_problem(problems, index, &spare, &problem, &error) &&
        !sharing_check(clash, &error) && !submit_make_room(call, &error) &&
        (request = problem_encode(connection, problem, &error))) {
        submit_add(call, index, request);
        return;
    }
    call_fail(call, index, &error);
    transfer_fail_write(connection, &problem->d);
}

static enum status multiply(gemmd *connection, const gemmd_problem *problems, size_t count,
                            const struct clash *clashes, gemmd_call **given, struct error *error)
{
    gemmd_call *call = submit_begin(connection, count, given);
    if (!call)
        return out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (i == EARLY_PROBLEMS)
            wait_send(connection_gate(connection));
        add_problem(call, problems, i, clashes ? &clashes[i] : NULL);
    }
    return submit_finish(call, given, error);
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
    struct clash *clashes = NULL;
    if (count > 0 && sized_check_size(&sized_problem, problems, &error))
        return report(STATUS_INVALID, &error);
    if (count > 1 && sharing_is_possible(problems, count) &&
        !(clashes = sharing_find(problems, count)))
        return report(out_of_memory(&error), &error);
    connection_enter(connection);
    const enum status status = multiply(connection, problems, count, clashes, call, &error);
    free(clashes);
    return connection_leave(connection, status, &error);
}
