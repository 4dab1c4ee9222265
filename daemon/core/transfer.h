/* Creating, writing and reading tensors. Each is a task that is one copy. */
#ifndef DAEMON_CORE_TRANSFER_H
#define DAEMON_CORE_TRANSFER_H

#include "daemon/core/task.h"

enum status transfer_create(struct session *session, const struct request *request,
                            struct error *error);

/* For a write or a read. */
enum status transfer_submit(struct session *session, const struct request *request,
                            struct error *error);

/* The bytes of the tensor that a write names, as a view. */
struct view transfer_target(const struct transfer_request *transfer);

#endif
