/* Opening and listing sets, and who may. */
#ifndef DAEMON_CORE_LOOKUP_H
#define DAEMON_CORE_LOOKUP_H

#include "daemon/core/session.h"
#include "daemon/core/set.h"

enum status lookup_open(struct session *session, const struct request *request,
                        struct error *error);
enum status lookup_list(struct session *session, const struct request *request,
                        struct error *error);

/* Parses a name, and fills in the session's own tenant where it names none. */
enum status lookup_parse_name(const struct session *session, struct text text,
                              struct set_name *name, struct error *error);

/* Ends the job with a handle to the set, and its description. */
void lookup_end_with_set(struct job *job, struct set *set);

#endif
