/* Reads an outline's forms as one problem, and checks it. */
#ifndef DAEMON_CORE_PLAN_STATEMENT_H
#define DAEMON_CORE_PLAN_STATEMENT_H

#include "daemon/core/plan/source.h"

struct statement {
    struct problem problem; /* As validate_problem leaves it. */
    struct source sources[OPERAND_TOTAL];
};

enum status statement_read(struct statement *statement, struct plan *plan, struct error *error);

/* The first half of that: each operand is checked by itself, and the problem is not validated. */
enum status statement_gather(struct statement *statement, struct plan *plan, struct error *error);

#endif
