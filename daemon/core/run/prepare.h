/* From a request's views to a run that can be submitted: finds the plan, binds its slots, and
 * checks what a plan cannot know, which is bounds and overlap. */
#ifndef DAEMON_CORE_RUN_PREPARE_H
#define DAEMON_CORE_RUN_PREPARE_H

#include "daemon/core/run/run.h"

/* NULL, with `error` set, when it refuses. `input_bytes` is the size of the input stream. */
struct run *prepare_run(struct flow *flow, const struct compute_request *views,
                        uint64_t input_bytes, struct error *error);

/* A run that fills all of a tensor, which needs no handle. */
struct run *prepare_fill(struct flow *flow, struct buffer *tensor, struct error *error);

#endif
