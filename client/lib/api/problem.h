/* Turns one of the caller's problems into a request. The daemon judges whether a problem makes
 * sense; this checks only what the daemon cannot see. */
#ifndef CLIENT_LIB_API_PROBLEM_H
#define CLIENT_LIB_API_PROBLEM_H

#include "client/lib/api/encoder.h"
#include "client/lib/api/operands.h"

/* NULL, with `error` filled, when it is refused. */
struct request *problem_encode(gemmd *connection, const gemmd_problem *problem,
                               struct error *error);

/* The same in two steps, into an empty message of a request that the caller begins in between. */
size_t problem_count_views(const gemmd_problem *problem, struct positions *positions);
enum status problem_fill(struct encoder *encoder, const gemmd_problem *problem,
                         struct positions positions, Gemmd__Wire__Problem *body,
                         struct error *error);

#endif
