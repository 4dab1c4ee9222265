/* Cuts a product into slices: blocks of D, row by row, each in one or more pieces of k. They follow
 * from the problem alone, so that the load cannot change its bits. */
#ifndef DAEMON_CORE_PLAN_SLICES_H
#define DAEMON_CORE_PLAN_SLICES_H

#include "daemon/core/plan/parts.h"
#include "daemon/core/plan/step.h"

/* The time of the product, or of a slice of it. */
uint64_t slices_cost_ns(const struct product *product, const struct device *device,
                        const struct problem *slice);

/* Describes the slice at the cursor; of `part`, if the product is cut by groups. */
void slices_peek(const struct placement *placement, const struct product *product,
                 const struct part *part, const struct cursor *at, struct step *step);

/* Narrows step->slice, which is the placed product or a part of it, to the slice at the cursor. */
void slices_cut(const struct placement *placement, const struct product *product,
                struct slice_shape most, const struct cursor *at, struct step *step);

#endif
