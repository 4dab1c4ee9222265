/* The rules on a problem's types and shapes. They are checked here, once. */
#ifndef PROTO_PROBLEM_VALIDATE_H
#define PROTO_PROBLEM_VALIDATE_H

#include "proto/problem/problem.h"

/* Stands for the address of an operand that is present but has not been placed yet. */
#define UNPLACED ((void *)(uintptr_t)4096)

/* Takes a problem as a client states it: each operand has passed matrix_check, or is zeroed. Gives
 * it the form of problem.h, with UNPLACED as the `data` of each operand that it uses. Each is still
 * the same memory. When D is empty, no operand but `sizes` is used. */
enum status validate_problem(struct problem *problem, struct error *error);

#endif
