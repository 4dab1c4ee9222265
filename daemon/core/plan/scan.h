/* Cuts a scan into steps: for each block of its columns, the product's slices and then a select. */
#ifndef DAEMON_CORE_PLAN_SCAN_H
#define DAEMON_CORE_PLAN_SCAN_H

#include "daemon/core/plan/step.h"

/* Describes the step at the cursor. */
void scan_peek(const struct placement *placement, const struct scan *scan, const struct cursor *at,
               struct step *step);

#endif
