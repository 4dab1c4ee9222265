/* From a Problem request to a task. */
#ifndef DAEMON_CORE_PRODUCT_H
#define DAEMON_CORE_PRODUCT_H

#include "daemon/core/task.h"

enum status product_submit(struct session *session, const struct request *request,
                           struct error *error);

#endif
