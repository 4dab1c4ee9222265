/* The rules on a problem's types and shapes. They are checked here, once. */
#ifndef DAEMON_CORE_VALIDATE_H
#define DAEMON_CORE_VALIDATE_H

#include "daemon/core/request.h"

/* Stands for the address of an operand that is present but has not been placed yet. */
#define UNPLACED ((void *)(uintptr_t)4096)

/* Gives the problem in the form of kernels/problem.h, with UNPLACED as the `data` of each operand
 * that it uses. Each is the same memory as its view in the request. When D is empty, no operand
 * but `sizes` is used. */
enum status validate_problem(const struct problem_request *request, struct problem *problem,
                             struct error *error);

/* Such as "A" or "bias". */
const char *operand_name(enum operand operand);

#endif
