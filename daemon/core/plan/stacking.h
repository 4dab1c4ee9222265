/* Short problems on one resident B can run as one taller problem, which reads B once. The operands
 * that have a row for each of D's are laid one below the other, and the rest must be the same. */
#ifndef DAEMON_CORE_PLAN_STACKING_H
#define DAEMON_CORE_PLAN_STACKING_H

#include "daemon/core/plan/plan.h"

enum {
    STACK_MAX_ROWS = 256
};

static inline bool stacking_joins(enum operand operand)
{
    return operand_traits[operand].rows == AXIS_M;
}

/* How such an operand of a whole plan's product lies in a stack of `rows` rows. */
struct matrix stacking_layout(const struct plan *plan, enum operand operand, int64_t rows);

/* For plan->stack_bytes. */
uint64_t stacking_bytes(const struct plan *plan);

/* Whether two plans that can be stacked differ in their rows only. */
bool stacking_matches(const struct plan *a, const struct plan *b);

#endif
