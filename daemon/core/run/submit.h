/* The requests that become runs. Each fills `error`, and makes no job, when it refuses. */
#ifndef DAEMON_CORE_RUN_SUBMIT_H
#define DAEMON_CORE_RUN_SUBMIT_H

#include "daemon/core/run/queue.h"

enum status submit_compute(struct flow *flow, const struct request *request, struct error *error);
enum status submit_tensor_create(struct flow *flow, const struct request *request,
                                 struct error *error);

/* For a write or a read. */
enum status submit_transfer(struct flow *flow, const struct request *request, struct error *error);

/* Answers any request with the refusal. If it would have written a tensor, that counts as a failed
 * write. False when there is no memory for that. */
bool submit_refusal(struct flow *flow, const struct request *request, const struct error *refusal);

#endif
