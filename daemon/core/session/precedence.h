/* Keeps small requests from overtaking for ever a large one that waits for their memory.
 *
 * A job that has waited from one sweep to the next is favoured: until it is admitted, or the next
 * sweep comes, its rivals are not. That is done only while all their admitted jobs are younger
 * than a sweep, and so likely to end soon. No one waits behind a long job or a stalled client.
 */
#ifndef DAEMON_CORE_PRECEDENCE_H
#define DAEMON_CORE_PRECEDENCE_H

#include "daemon/core/session/session.h"

/* True while a job is favoured, which takes another sweep to end. */
bool precedence_sweep(struct sessions *all);

/* Whether the job must let the favoured one, which there must be, go first. */
bool precedence_holds_back(const struct job *job, bool takes_memory);

/* For a job that has stopped waiting. */
void precedence_end(struct sessions *all, const struct job *job);

#endif
