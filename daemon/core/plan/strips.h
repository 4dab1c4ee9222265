/* Cuts a pass into steps: some rows of its output, or some columns of one where rows are long. */
#ifndef DAEMON_CORE_PLAN_STRIPS_H
#define DAEMON_CORE_PLAN_STRIPS_H

#include "daemon/core/plan/step.h"

/* Describes the step at the cursor. */
void strips_peek(const struct placement *placement, const struct passage *passage,
                 const struct cursor *at, struct step *step);

/* Narrows step->pass, which is placed and whole, to that step. */
void strips_cut(const struct device *device, const struct cursor *at, struct step *step);

#endif
