/* The job that makes a region. */
#ifndef DAEMON_CORE_SESSION_REGION_JOB_H
#define DAEMON_CORE_SESSION_REGION_JOB_H

#include "daemon/core/session/session.h"

enum status region_job_submit(struct session *session, const struct request *request,
                              struct error *error);

#endif
