/* The cpu device's threads, which serve its three lanes in turn and sleep when there is no chore.
 */
#ifndef DAEMON_DEVICE_CPU_POOL_H
#define DAEMON_DEVICE_CPU_POOL_H

#include "daemon/device/device.h"

struct cpu_pool;

/* Takes the fault and the wake function from `options`. */
enum status cpu_pool_create(const struct device_options *options, int thread_count,
                            struct cpu_pool **pool, struct error *error);

/* Waits for the chores that are running, and drops the rest. */
void cpu_pool_destroy(struct cpu_pool *pool);

/* As in struct device_ops. */
void cpu_pool_submit(struct cpu_pool *pool, enum lane lane, const struct launch *launch);
enum status cpu_pool_poll(struct cpu_pool *pool, enum lane lane, uint64_t *ended,
                          struct error *error);

#endif
