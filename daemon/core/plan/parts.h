/* Cuts a long ragged product along its groups, once the host knows their sizes.
 *
 * A part is some whole groups that are short together, or one group, or the rows after the last. It
 * is a problem of its own, which is cut into slices like any other. Whether a group's k is cut
 * depends on that group's size alone, so its bits do too.
 */
#ifndef DAEMON_CORE_PLAN_PARTS_H
#define DAEMON_CORE_PLAN_PARTS_H

#include "daemon/core/plan/plan.h"

struct part {
    int64_t group, count;  /* The count is 0 for the rows after the last group. */
    int64_t start, length; /* In the ragged dimension. */
};

/* `sizes` is in host memory. Fills `fault` for the first that is bad. */
void parts_check_sizes(const struct matrix *sizes, int64_t limit, struct ragged_fault *fault);

/* Moves on to the next part; from a zeroed one, to the first. False when there is none. */
bool parts_advance(const struct product *product, const struct device *device,
                   const struct matrix *sizes, struct part *part);

/* Cuts the problem down to the part, and makes `slice` the shape of the part's slices. */
void parts_narrow(const struct part *part, struct problem *problem, struct slice_shape *slice);

#endif
