/* A source that may be quantised. Its planes are then sources of their own, and what an operation
 * uses is a view of the values that they stand for. Any other is treated as source.h says. */
#ifndef DAEMON_CORE_PLAN_WEIGHT_H
#define DAEMON_CORE_PLAN_WEIGHT_H

#include "daemon/core/plan/source.h"

/* After sources_read: checks those that are quantised, and gives them the type of `input`, the
 * operand that they multiply. */
enum status weights_read(struct plan *plan, struct source sources[OPERAND_TOTAL],
                         enum operand input, struct error *error);

void weight_add_slots(struct plan *plan, struct source *source);
struct placed weight_place(struct plan *plan, const struct source *source,
                           const struct layout_rule *rule);

#endif
