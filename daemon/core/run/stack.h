/* Runs as rows of a stack; see plan/stacking.h. Each has been admitted, and may be stacked. */
#ifndef DAEMON_CORE_RUN_STACK_H
#define DAEMON_CORE_RUN_STACK_H

#include "daemon/core/plan/stacking.h"
#include "daemon/core/run/run.h"

static inline const void *stack_weight(const struct run *run)
{
    return run->progress.placement.addresses[plan_product(run->plan)->sources[OPERAND_B]];
}

/* Whether two differ in their rows only. */
bool stack_matches(const struct run *a, const struct run *b);

/* Of the plan's product, if it had this many rows. */
uint64_t stack_cost_ns(const struct plan *plan, int64_t rows);

/* The problem of `rows` rows that is like the run's, laid out at *arena, which it moves on. */
void stack_lay_out(const struct run *first, int64_t rows, char **arena, struct problem *stack);

/* Adds the copies that put the run at `row` of the stack and take its result out, and gives its
 * number of rows. */
int64_t stack_add_copies(const struct run *run, const struct problem *stack, int64_t row,
                         struct stage *stage);

#endif
