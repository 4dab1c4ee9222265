/* Opening and listing sets, and who may. */
#ifndef DAEMON_CORE_LOOKUP_H
#define DAEMON_CORE_LOOKUP_H

#include "daemon/core/session/session.h"
#include "daemon/core/sets/set.h"
#include "daemon/core/sets/sets.h"

enum status lookup_open(struct sets *sets, struct session *session, const struct request *request,
                        struct error *error);
enum status lookup_list(struct sets *sets, struct session *session, const struct request *request,
                        struct error *error);
enum status lookup_tensors(struct session *session, const struct request *request,
                           struct error *error);

/* The set that a request names, if the session may open it. */
enum status lookup_find(struct sets *sets, const struct session *session,
                        const struct request *request, struct set **found, struct error *error);

/* Makes room for sets in the job's result, ahead of need. */
enum status lookup_reserve_result(struct job *job, size_t count, struct error *error);

/* Parses a name, and fills in the session's own tenant where it names none. */
enum status lookup_parse_name(const struct session *session, struct text text,
                              struct set_name *name, struct error *error);

/* Ends the job with a handle to the set, and its description. Its `fini` must call the second. */
void lookup_end_with_set(struct job *job, struct set *set);
void lookup_drop_result(struct job *job);

#endif
