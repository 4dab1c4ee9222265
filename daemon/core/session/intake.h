/* Admits a session's jobs in the order sent, and then takes their input against credit. */
#ifndef DAEMON_CORE_SESSION_INTAKE_H
#define DAEMON_CORE_SESSION_INTAKE_H

#include "daemon/core/session/session.h"

/* Admits the job, or queues it for that. */
void intake_submit(struct job *job, const struct request *request);

/* Admits what now has room. */
void intake_admit_waiting(struct sessions *all);

/* For a started job that has emptied its input's window, and has more to come. */
void intake_move_window(struct job *job);

/* Takes the next bytes of the input. False when they were not credited. */
bool intake_receive(struct job *job, const void *data, uint64_t size_bytes);

#endif
