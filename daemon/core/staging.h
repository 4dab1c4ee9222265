/* Where the device finds a product's operands. Those in host memory, and those in a layout that it
 * cannot read, are staged: copied to or from scratch. */
#ifndef DAEMON_CORE_STAGING_H
#define DAEMON_CORE_STAGING_H

#include "daemon/core/task.h"

/* Decides what is staged and how much scratch that takes, and asks for replicas of the sets. */
enum status staging_plan(struct task *task, struct error *error);

/* These give the problem its addresses: of what is not staged, at admission; and of the rest. */
void staging_place_resident(struct task *task);
void staging_place_copies(struct task *task, char *scratch);

/* The raw sums of a task whose k is cut, for one slice. Its `data` is NULL. */
struct matrix staging_carry(const struct task *task);

#endif
