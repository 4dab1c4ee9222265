/* Cuts a move into pieces that each take two thirds of the device's quantum. */
#ifndef DAEMON_CORE_PLAN_PIECES_H
#define DAEMON_CORE_PLAN_PIECES_H

#include "daemon/core/plan/step.h"

/* The copy's size, as the memory takes it: a short line costs as much as a cache line. */
uint64_t pieces_weigh_bytes(const struct copy *copy);

/* For move->element_ns. */
double pieces_element_ns(const struct copy *copy, uint64_t bytes_per_ns);

/* Describes the piece at the cursor. */
void pieces_peek(const struct placement *placement, const struct move *move,
                 const struct cursor *at, struct step *step);

#endif
