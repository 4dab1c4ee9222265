/* Brings runs of kin plans together.
 *
 * No timer holds a run back. But when its turn comes while kin are under way on the same weights,
 * it gives the turn to them. So they end sooner, and all that have come meanwhile start as one
 * convoy.
 */
#ifndef DAEMON_CORE_RUN_RALLY_H
#define DAEMON_CORE_RUN_RALLY_H

#include "daemon/core/run/board.h"

/* The run whose compute step is to be taken, now that it is this one's turn. */
struct run *rally_choose(struct board *board, struct run *run);

#endif
