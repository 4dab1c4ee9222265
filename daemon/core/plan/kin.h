/* Plans of several operations are kin when they differ only in their number of rows. Runs of such
 * plans on the same resident weights can go as one run of a taller plan, which reads the weights
 * once. Each must be row invariant, so that this changes no bit.
 *
 * A plan's cargo is the operands that have a row for each of the result's.
 */
#ifndef DAEMON_CORE_PLAN_KIN_H
#define DAEMON_CORE_PLAN_KIN_H

#include "daemon/core/plan/placement.h"

/* For a drafter whose plan is complete, and has `rows` rows. Sets `kin` if it may have any. */
void kin_prepare(struct plan *plan, int64_t rows);

/* Whether two are kin, and have the same weights. */
bool kin_match(const struct placement *a, const struct placement *b);

/* The outline of its kin with `rows` rows, whose cargo is on the device already. */
void kin_outline(const struct plan *plan, int64_t rows, struct outline *taller);

#endif
