/* Putting a plan together. First add the slots, in the order in which they should be copied, with
 * the written ones last; then place them in that order; and then add the operations. */
#ifndef DAEMON_CORE_PLAN_DRAFT_H
#define DAEMON_CORE_PLAN_DRAFT_H

#include "daemon/core/plan/plan.h"
#include "proto/problem/validate.h"

/* An empty plan with room for a slot and a move for each form, in one block from malloc. NULL when
 * there is no memory. */
struct plan *draft_create(const struct device *device, const struct outline *outline,
                          uint32_t most_operations);

/* `view` has been checked. */
struct slot *draft_add_slot(struct plan *plan, const struct form *form, const struct matrix *view);
void draft_end_slots(struct plan *plan);

/* Both numbers are above 0. */
void draft_set_rounds(struct plan *plan, int64_t total_rows, int64_t most_rows);

/* Takes scratch for a layout from layout_repack. */
struct site draft_reserve(struct plan *plan, const struct matrix *layout);

/* A copy between two sites. `from` may be absent, for zeros. */
struct move draft_move(const struct plan *plan, const struct matrix *to, struct site to_site,
                       const struct matrix *from, struct site from_site);

/* Makes it an upload, or else a download. */
struct move *draft_add_move(struct plan *plan, struct move move, bool uploads);

/* Whether the device can use the slot where it lies, under the rule, or under none. If so, `placed`
 * has the strides that it will see. A set's tensor is repacked if that helps. */
bool draft_try_in_place(struct plan *plan, uint32_t index, const struct form *form,
                        const struct layout_rule *rule, struct matrix *placed);

/* Has the slot copied to `copy` in the scratch; or from there, if it is written. An axis along
 * which the slot repeats itself may have length 1 in `copy`. */
struct move *draft_add_copy(struct plan *plan, uint32_t index, const struct matrix *copy,
                            struct site site);

struct operation *draft_add_operation(struct plan *plan, enum operation_kind kind);

#endif
